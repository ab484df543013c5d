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
// Points one of an object's relocated references at another function.
void rebind_slot(const struct dl_phdr_info* object, ElfW(Addr) * slot, ElfW(Addr) function);
struct LoadedObject loaded_object(const struct dl_phdr_info* object);
bool has_address(const struct dl_phdr_info* object, const void* address);
bool is_libpmix(const struct dl_phdr_info* object);
// The object's own definition, also after it was redirected. Null if it has none.
void* original_function(const struct dl_phdr_info* object, const char* name);
// Sends calls of the MPI's own PMPI_X, and of its alias MPI_X, to `function`, so a profiler's MPI_X
// still comes first. Returns the original, or null if there is none.
void* redirect_mpi_call(const struct dl_phdr_info* mpi, const char* profiling_name, Word function);

// own_libpmix.c: the object whose PMIx the program would use without us. The first call that finds
// one fixes the answer. `caller` is an address in the calling object.
const struct dl_phdr_info* own_libpmix(const void* caller);
void* find_own_symbol(const char* name);
const char* our_path(void);

// bystanders.c: whether this process is mpirun, srun or the like.
bool is_launcher_program(void);

// find_mpich.c
bool is_libmpich(const struct dl_phdr_info* object);
// False if no MPICH is loaded.
typedef void VisitLibrary(const struct dl_phdr_info* library);
bool visit_libmpich(VisitLibrary* visit);
// From the last library loaded whose file name starts with `library`, or null.
void* library_function(const char* library, const char* name);

// tuning.c, ucx_finalize.c, yield.c and yield_in_init.c: to be called when libraries have been
// loaded, before their code runs.
void tune_loaded_mpi(void);
void keep_ucx_answering_in_finalize(void);
void make_mpich_yield(void);
void make_init_yield(const struct dl_phdr_info* libmpich);
