// As much of an MPI as the stand-ins need: one job, and a sum over it.
#pragma once

void small_mpi_init(int* rank, int* size);
int small_mpi_sum(int value);
void small_mpi_finalize(void);
