// A one-rank MPI under Open MPI's soname, which prints the installation that it belongs to.

#include "small_mpi.h"

#include <stdio.h>

void small_mpi_init(int* rank, int* size) {
    puts(NAME);
    *rank = 0;
    *size = 1;
}

int small_mpi_sum(int value) {
    return value;
}

void small_mpi_finalize(void) {}
