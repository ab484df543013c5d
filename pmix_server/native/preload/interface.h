// The interface between the preloaded library and the native client, which it opens at PMIx_Init.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// No PMIx function takes more than eight arguments, and all are integers or pointers. So this one
// signature passes any call on unchanged, whichever PMIx version declared it.
typedef uintptr_t Word;
typedef Word AnyFunction(Word, Word, Word, Word, Word, Word, Word, Word);

// The libpmix that the program would use without us.
struct OwnLibpmix {
    // Searches the libpmix and its dependencies. Null if none has the symbol.
    void* (*find)(const char* name);
    // Call this before initialising the libpmix. From then on, its calls to itself are not
    // redirected.
    void (*will_start)(void);
};

// The client exports this as jobshell_client_start, and each call as jobshell_PMIx_NAME.
// Returns whether the process is a task of jobshell's, and not of a launcher that a task started.
typedef bool StartClient(struct OwnLibpmix own);

#define EXPORTED __attribute__((visibility("default")))
