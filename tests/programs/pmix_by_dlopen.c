// Finds PMIx as PAMI does, with dlopen and dlsym alone: pmix_by_dlopen LIBRARY

#include "probe.h"

#include <dlfcn.h>
#include <pmix.h>

static void* library;

static void* find(const char* name) {
    void* symbol = dlsym(library, name);
    expect(symbol != NULL, name, __FILE__, __LINE__);
    return symbol;
}

#define CALL(function) ((__typeof__(&(function)))find(#function))

int main(int argc, char** argv) {
    EXPECT(argc == 2);
    library = dlopen(argv[1], RTLD_NOW);
    EXPECT(library != NULL);

    pmix_proc_t self;
    EXPECT(CALL(PMIx_Init)(&self, NULL, 0) == PMIX_SUCCESS);
    pmix_proc_t peer = self;
    peer.rank = PMIX_RANK_WILDCARD;
    pmix_value_t* found = NULL;
    EXPECT(CALL(PMIx_Get)(&peer, PMIX_JOB_SIZE, NULL, 0, &found) == PMIX_SUCCESS);
    const uint32_t size = found->data.uint32;

    pmix_value_t address;
    EXPECT(CALL(PMIx_Value_load)(&address, &self.rank, PMIX_UINT32) == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Put)(PMIX_GLOBAL, "address", &address) == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Commit)() == PMIX_SUCCESS);
    EXPECT(CALL(PMIx_Fence)(NULL, 0, NULL, 0) == PMIX_SUCCESS);
    for (peer.rank = 0; peer.rank < size; ++peer.rank) {
        EXPECT(CALL(PMIx_Get)(&peer, "address", NULL, 0, &found) == PMIX_SUCCESS);
        EXPECT(found->data.uint32 == peer.rank);
    }
    EXPECT(CALL(PMIx_Fence)(NULL, 0, NULL, 0) == PMIX_SUCCESS);
    printf("rank %u of %u%s\n", self.rank, size, maps_native_memory() ? " on native" : "");
    EXPECT(CALL(PMIx_Finalize)(NULL, 0) == PMIX_SUCCESS);
    return 0;
}
