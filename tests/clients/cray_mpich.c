// Stands in for Cray MPICH's start, as Flux's developers describe it: Gets with no job's name, and
// node attributes.

#include "../programs/probe.h"

#include <slurm/pmi2.h>

// The stand-in for Cray's own PMI has only PMI2_Init.
#pragma weak PMI2_KVS_Put
#pragma weak PMI2_KVS_Fence
#pragma weak PMI2_KVS_Get
#pragma weak PMI2_Info_PutNodeAttr
#pragma weak PMI2_Info_GetNodeAttr
#pragma weak PMI2_Finalize

void describe_job(void) {
    int spawned = 0;
    int size = 0;
    int rank = 0;
    int app = 0;
    EXPECT(PMI2_Init(&spawned, &size, &rank, &app) == PMI2_SUCCESS);
    printf("rank %d of %d\n", rank, size);
    if (size == 1)
        return;
    char value[PMI2_MAX_VALLEN];
    int found = 0;
    if (rank == 0)
        EXPECT(PMI2_KVS_Put("address", "first") == PMI2_SUCCESS);
    EXPECT(PMI2_Info_PutNodeAttr("segment", own_host()) == PMI2_SUCCESS);
    EXPECT(PMI2_KVS_Fence() == PMI2_SUCCESS);
    EXPECT(PMI2_KVS_Get(NULL, 0, "address", value, sizeof value, &found) == PMI2_SUCCESS);
    EXPECT(strcmp(value, "first") == 0);
    EXPECT(PMI2_Info_GetNodeAttr("segment", value, sizeof value, &found, 1) == PMI2_SUCCESS);
    EXPECT(found && strcmp(value, own_host()) == 0);
    EXPECT(PMI2_Finalize() == PMI2_SUCCESS);
}
