// Defines the calls of the API table, and routes each to the native client or the program's own
// libpmix.

#include "preload.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum CallIndex {
#define ANY_CALL(name) call_##name,
#include "../api_table.inc"
    call_count
};

struct Call {
    const char* name;
    AnyFunction* ours;
    _Atomic(AnyFunction*) clients;
    _Atomic(AnyFunction*) own;
};

#define ANY_CALL(name) EXPORTED AnyFunction PMIx_##name;
#include "../api_table.inc"

static struct Call calls[call_count] = {
#define ANY_CALL(name) {"PMIx_" #name, PMIx_##name},
#include "../api_table.inc"
};

static _Atomic(void*) client; // set while the native client serves the calls
static atomic_bool is_launcher;
static atomic_bool own_is_running;

// If an MPI embeds PMIx, its calls look like that PMIx's internal ones, so they all still go to the
// client.
static void own_will_start(void) {
    own_is_running = is_libpmix(own_libpmix(NULL));
}

static void* open_client(const struct dl_phdr_info* own) {
    // PMIx 2 to 6 share a soname, but pmix_value_t grew in version 3. PMIx_IOF_pull marks 3 and
    // later.
    if (dlopen == NULL || (own != NULL && original_function(own, "PMIx_IOF_pull") == NULL))
        return NULL;
    const char* preload = our_path();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibjobshell-client.so", (int)(file_name(preload) - preload),
             preload);
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) { // as with an older C library; the openpmix front end takes over
        dlerror();
        return NULL;
    }
    StartClient* start = (StartClient*)dlsym(library, "jobshell_client_start");
    return start((struct OwnLibpmix){find_own_symbol, own_will_start}) ? library : NULL;
}

static AnyFunction* function_of_client(struct Call* call, void* library) {
    AnyFunction* function = atomic_load_explicit(&call->clients, memory_order_acquire);
    if (function == NULL) {
        char name[64];
        snprintf(name, sizeof name, "jobshell_%s", call->name);
        call->clients = function = (AnyFunction*)dlsym(library, name);
    }
    return function;
}

// Programs look these calls up to learn whether they have a PMIx at all, and find our definitions.
static Word answer_no(void) {
    return 0;
}

static Word answer_empty_text(void) {
    return (Word) "";
}

static Word answer_not_initialised(void) {
    const int pmix_err_init = -31;
    return (Word)pmix_err_init;
}

typedef void Answer(void); // the type that may be cast to any other

static Answer* answer_without_libpmix(const struct Call* call) {
    if (call == &calls[call_Initialized] || call == &calls[call_Data_compress] ||
        call == &calls[call_Data_decompress])
        return (Answer*)answer_no;
    const bool returns_text = call == &calls[call_Get_version] ||
                              call == &calls[call_Get_attribute_name] ||
                              call == &calls[call_Get_attribute_string];
    if (returns_text)
        return (Answer*)answer_empty_text;
    // These return text that the caller frees.
    if (call == &calls[call_App_string] || call == &calls[call_Info_string] ||
        call == &calls[call_Value_string])
        return (Answer*)answer_no;
    return (Answer*)answer_not_initialised;
}

static AnyFunction* function_of_own_libpmix(struct Call* call, const void* caller) {
    AnyFunction* function = atomic_load_explicit(&call->own, memory_order_acquire);
    if (function == NULL && own_libpmix(caller) == NULL)
        return (AnyFunction*)answer_without_libpmix(call);
    if (function == NULL)
        call->own = function = (AnyFunction*)find_own_symbol(call->name);
    if (function == NULL) {
        fprintf(stderr, "jobshell: the program called %s, which its libpmix does not have\n",
                call->name);
        _exit(127);
    }
    return function;
}

static AnyFunction* route(struct Call* call, const void* caller) {
    if (call == &calls[call_Init] && client == NULL && !is_launcher)
        client = open_client(own_libpmix(caller));
    void* library = atomic_load_explicit(&client, memory_order_acquire);
    if (library == NULL || (own_is_running && has_address(own_libpmix(caller), caller)))
        return function_of_own_libpmix(call, caller);
    return function_of_client(call, library);
}

static AnyFunction* route_launcher(struct Call* call, const void* caller) {
    if (client == NULL || (int)PMIx_Initialized(0, 0, 0, 0, 0, 0, 0, 0) == 0) {
        is_launcher = true;
        client = NULL;
    }
    return function_of_own_libpmix(call, caller);
}

#define DEFINE(name, router)                                                                       \
    Word PMIx_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) {             \
        return router(&calls[call_##name], __builtin_return_address(0))(a, b, c, d, e, f, g, h);   \
    }
#define ANY_CALL(name) DEFINE(name, route)
#define BECOMES_LAUNCHER(name) DEFINE(name, route_launcher)
#include "../api_table.inc"

AnyFunction* our_function(const char* name) {
    for (int index = 0; index < call_count; ++index)
        if (strcmp(calls[index].name, name) == 0)
            return calls[index].ours;
    return NULL;
}

void visit_our_functions(void (*visit)(const char* name, AnyFunction* function, void* context),
                         void* context) {
    for (int index = 0; index < call_count; ++index)
        visit(calls[index].name, calls[index].ours, context);
}
