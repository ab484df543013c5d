// In MPI_Finalize, MPICH before 4.2 closes its UCX endpoints and then blocks in a PMI barrier. A
// peer whose own endpoints are still closing needs an answer from UCX here, as over TCP, and would
// wait for ever. So we poll UCX until the barrier's reply has come.

#include "preload.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { most_workers = 64, poll_period_ms = 1 }; // MPICH has a worker for each of up to 64 channels

static int (*create_worker)(void* context, const void* parameters, void** worker);
static unsigned (*progress_worker)(void* worker);
static void (*destroy_worker)(void* worker);
static void* (*disconnect_endpoint)(void* endpoint);

static void* workers[most_workers];
static size_t worker_count;
static bool is_finalizing;

static int create_and_note_worker(void* context, const void* parameters, void** worker) {
    const int status = create_worker(context, parameters, worker);
    if ((int8_t)status == 0 && worker_count < most_workers) // UCX's status is one byte
        workers[worker_count++] = *worker;
    return status;
}

static void* note_disconnect(void* endpoint) {
    is_finalizing = true;
    return disconnect_endpoint(endpoint);
}

static void forget_workers(void* worker) {
    is_finalizing = false;
    worker_count = 0;
    destroy_worker(worker);
}

static ssize_t read_with_progress(int fd, void* buffer, size_t size) {
    struct pollfd reply = {.fd = fd, .events = POLLIN};
    for (unsigned events = 1;
         is_finalizing && poll(&reply, 1, events > 0 ? 0 : poll_period_ms) <= 0;) {
        events = 0;
        for (size_t index = 0; index < worker_count; ++index)
            events += progress_worker(workers[index]);
    }
    return read(fd, buffer, size);
}

static void rebind_ending(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot,
                          void* mpi) {
    if (symbol->st_shndx != SHN_UNDEF)
        return;
    if (strcmp(name, "ucp_worker_create") == 0)
        rebind_slot(mpi, slot, (ElfW(Addr))create_and_note_worker);
    else if (strcmp(name, "ucp_disconnect_nb") == 0)
        rebind_slot(mpi, slot, (ElfW(Addr))note_disconnect);
    else if (strcmp(name, "ucp_worker_destroy") == 0)
        rebind_slot(mpi, slot, (ElfW(Addr))forget_workers);
    else if (strcmp(name, "read") == 0)
        rebind_slot(mpi, slot, (ElfW(Addr))read_with_progress);
}

// MPI_Buffer_flush came with MPICH 4.2.
static void rebind_if_old(const struct dl_phdr_info* libmpich) {
    if (!needs_library(loaded_object(libmpich), "libucp") ||
        find_definition(loaded_object(libmpich), "MPI_Buffer_flush") != NULL)
        return;
    *(void**)&create_worker = library_function("libucp", "ucp_worker_create");
    *(void**)&progress_worker = library_function("libucp", "ucp_worker_progress");
    *(void**)&destroy_worker = library_function("libucp", "ucp_worker_destroy");
    *(void**)&disconnect_endpoint = library_function("libucp", "ucp_disconnect_nb");
    if (create_worker != NULL)
        visit_references(loaded_object(libmpich), rebind_ending, (void*)libmpich);
}

void keep_ucx_answering_in_finalize(void) {
    static bool is_done;
    is_done = is_done || visit_libmpich(rebind_if_old);
}
