// Makes this library an MPI that hands every call to the one that open_backend() loads.
#pragma once

#include "../programs/probe.h"
#include "small_mpi.h"

#include <dlfcn.h>

static void* open_backend(void);
static void* backend;

static void* open_or_exit(const char* name, int flags) {
    void* library = dlopen(name, flags);
    if (library == NULL)
        fprintf(stderr, "%s\n", dlerror());
    EXPECT(library != NULL);
    return library;
}

#define BACKEND(call) ((__typeof__(small_mpi_##call)*)dlsym(backend, "backend_" #call))

void small_mpi_init(int* rank, int* size) {
    backend = open_backend();
    BACKEND(init)(rank, size);
}

int small_mpi_sum(int value) {
    return BACKEND(sum)(value);
}

void small_mpi_finalize(void) {
    BACKEND(finalize)();
}
