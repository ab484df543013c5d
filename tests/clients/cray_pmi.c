// Stands in for Cray's libpmi2 with none of Cray's launchers: every process is a job of its own.

#include <slurm/pmi2.h>

int PMI2_Init(int* spawned, int* size, int* rank, int* appnum) {
    *spawned = *rank = *appnum = 0;
    *size = 1;
    return PMI2_SUCCESS;
}
