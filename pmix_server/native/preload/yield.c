// MPICH and its derivatives spin while they wait. Where ranks outnumber CPUs, each message then
// waits for a time slice. Their progress loop always polls UCX or libfabric, so we make an idle
// poll yield.

#include "preload.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { idle_polls_per_yield = 2 };

// Threads share the count without a lock. A lost update only delays a yield.
static void note_poll(bool is_idle) {
    static _Atomic unsigned idle_polls;
    idle_polls = is_idle ? idle_polls + 1 : 0;
    if (idle_polls >= idle_polls_per_yield) {
        idle_polls = 0;
        sched_yield();
    }
}

static unsigned (*real_ucp_worker_progress)(void* worker);

static unsigned yielding_ucp_worker_progress(void* worker) {
    const unsigned events = real_ucp_worker_progress(worker);
    note_poll(events == 0);
    return events;
}

// libfabric's objects are polled through tables of functions, so the wrapping follows the objects
// that lead to a completion queue: fabric, domain, queue. All three begin like this, and a table
// begins with its size.
struct FabricObject {
    size_t kind;
    void* context;
    void* common_operations;
    Word* operations;
};
enum { fabric_opens_domain = 1, domain_opens_queue = 2, queue_reads = 1 };

// The object gets a copy of its table, with the replaced function in the word before it.
static void wrap_operation(struct FabricObject* object, size_t index, Word wrapper) {
    const size_t table_bytes = object->operations[0];
    Word* copy = malloc(sizeof(Word) + table_bytes);
    if (copy == NULL)
        return;
    copy[0] = object->operations[index];
    memcpy(copy + 1, object->operations, table_bytes);
    copy[1 + index] = wrapper;
    object->operations = copy + 1;
}

typedef int OpenObject(struct FabricObject* parent, void* attributes, struct FabricObject** opened,
                       void* context);
typedef ssize_t ReadQueue(struct FabricObject* queue, void* entries, size_t count);

static ssize_t yielding_read(struct FabricObject* queue, void* entries, size_t count) {
    const ssize_t result = ((ReadQueue*)queue->operations[-1])(queue, entries, count);
    note_poll(result == -EAGAIN);
    return result;
}

static int open_queue(struct FabricObject* domain, void* attributes, struct FabricObject** queue,
                      void* context) {
    const int status = ((OpenObject*)domain->operations[-1])(domain, attributes, queue, context);
    if (status == 0)
        wrap_operation(*queue, queue_reads, (Word)yielding_read);
    return status;
}

static int open_domain(struct FabricObject* fabric, void* attributes, struct FabricObject** domain,
                       void* context) {
    const int status = ((OpenObject*)fabric->operations[-1])(fabric, attributes, domain, context);
    if (status == 0)
        wrap_operation(*domain, domain_opens_queue, (Word)open_queue);
    return status;
}

static int (*real_fi_fabric)(void* attributes, struct FabricObject** fabric, void* context);

static int open_fabric(void* attributes, struct FabricObject** fabric, void* context) {
    const int status = real_fi_fabric(attributes, fabric, context);
    if (status == 0)
        wrap_operation(*fabric, fabric_opens_domain, (Word)open_domain);
    return status;
}

static void rebind_poll(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot, void* mpi) {
    (void)symbol;
    if (real_ucp_worker_progress != NULL && strcmp(name, "ucp_worker_progress") == 0)
        rebind_slot(mpi, slot, (ElfW(Addr))yielding_ucp_worker_progress);
    if (real_fi_fabric != NULL && strcmp(name, "fi_fabric") == 0)
        rebind_slot(mpi, slot, (ElfW(Addr))open_fabric);
}

static void rebind_polls(const struct dl_phdr_info* libmpich) {
    *(void**)&real_ucp_worker_progress = library_function("libucp", "ucp_worker_progress");
    *(void**)&real_fi_fabric = library_function("libfabric", "fi_fabric");
    visit_references(loaded_object(libmpich), rebind_poll, (void*)libmpich);
    make_init_yield(libmpich);
    // An MPI that embeds libfabric cannot be hooked. From 4.3 on, MPICH has this slower setting
    // instead.
    if (real_ucp_worker_progress == NULL && real_fi_fabric == NULL) {
        setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1", 0);
        setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "16", 0);
    }
}

void make_mpich_yield(void) {
    static bool is_done;
    is_done = is_done || visit_libmpich(rebind_polls);
}
