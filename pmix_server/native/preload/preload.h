// The library that tasks get through LD_PRELOAD. It defines the calls of the API table, and passes
// each to the program's own libpmix until PMIx_Init has shown that the native client can serve.
#pragma once

#include "interface.h"
#include "loaded_object.h"

#include <dlfcn.h>

// Before glibc 2.34, a process that opens no library may lack these.
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlerror

// preload.c: our definition of a call in the API table, or null.
AnyFunction* our_function(const char* name);
void visit_our_functions(void (*visit)(const char* name, AnyFunction* function, void* context),
                         void* context);

// redirect.c
struct LoadedObject loaded_object(const struct dl_phdr_info* object);
bool has_address(const struct dl_phdr_info* object, const void* address);
bool is_libpmix(const struct dl_phdr_info* object);
// The object's own definition, also after it was redirected. Null if it has none.
void* original_function(const struct dl_phdr_info* object, const char* name);

// own_libpmix.c: the object whose PMIx the program would use without us. It is settled at the
// first call at which there is one. `caller` is an address in the calling object.
const struct dl_phdr_info* own_libpmix(const void* caller);
void* find_own_symbol(const char* name);
const char* our_path(void);
