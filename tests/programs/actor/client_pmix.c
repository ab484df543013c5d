#include "actor.h"

#include <pmix.h>

static pmix_proc_t self;

int client_init(void) {
    return PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS;
}

void client_finalize(void) {
    EXPECT(PMIx_Finalize(NULL, 0) == PMIX_SUCCESS);
}

void client_fence(int collect) {
    const pmix_info_t info = {.key = PMIX_COLLECT_DATA, .value = {PMIX_BOOL, .data.flag = collect}};
    EXPECT(PMIx_Fence(NULL, 0, &info, 1) == PMIX_SUCCESS);
}

void client_put(const char* key, const char* value) {
    pmix_value_t text = {PMIX_STRING, .data.string = (char*)value};
    EXPECT(PMIx_Put(PMIX_GLOBAL, key, &text) == PMIX_SUCCESS);
    EXPECT(PMIx_Commit() == PMIX_SUCCESS);
}

void client_expect(int owner, const char* key, const char* value) {
    pmix_proc_t peer = self;
    peer.rank = owner;
    pmix_value_t* found = NULL;
    EXPECT(PMIx_Get(&peer, key, NULL, 0, &found) == PMIX_SUCCESS);
    EXPECT(strcmp(found->data.string, value) == 0);
    free(found->data.string);
    free(found);
}

void client_abort(int code) {
    PMIx_Abort(code, "the actor gives up", NULL, 0);
}
