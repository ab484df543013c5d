// In MPI_Init, MPICH's ranks meet in barriers that call nothing while they spin. Where ranks
// outnumber CPUs, each barrier costs every rank a time slice. So a perf event samples the thread
// during MPI_Init, and its signal's handler yields if the thread has not moved. Unlike a timer, the
// event fires only in user mode, and so never interrupts a system call.

#include "preload.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    sample_nanoseconds = 100000,
    largest_loop_bytes = 64,
    sample_signal = SIGURG, // which is ignored by default, so a late one does no harm
};

static intptr_t program_counter(const ucontext_t* context) {
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RIP];
#elif defined(__powerpc64__)
    return (intptr_t)context->uc_mcontext.gp_regs[32];
#elif defined(__aarch64__)
    return (intptr_t)context->uc_mcontext.pc;
#endif
}

static void yield_if_spinning(int number, siginfo_t* cause, void* context) {
    (void)number;
    (void)cause;
    static intptr_t previous;
    const intptr_t place = program_counter(context);
    if (labs(place - previous) < largest_loop_bytes)
        sched_yield();
    previous = place;
}

// Returns the event, or -1. A seccomp filter might kill the process for asking.
static int start_sampling(void) {
    struct sigaction action;
    if (prctl(PR_GET_SECCOMP) > 0 || sigaction(sample_signal, NULL, &action) != 0 ||
        action.sa_handler != SIG_DFL)
        return -1;
    const struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                          .size = PERF_ATTR_SIZE_VER0,
                                          .config = PERF_COUNT_SW_TASK_CLOCK,
                                          .sample_period = sample_nanoseconds,
                                          .exclude_kernel = 1};
    const int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
    if (event < 0)
        return -1;
    action =
        (struct sigaction){.sa_sigaction = yield_if_spinning, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(sample_signal, &action, NULL);
    const struct f_owner_ex thread = {F_OWNER_TID, (pid_t)syscall(SYS_gettid)};
    fcntl(event, F_SETFD, FD_CLOEXEC);
    fcntl(event, F_SETOWN_EX, &thread);
    fcntl(event, F_SETSIG, sample_signal);
    fcntl(event, F_SETFL, O_ASYNC);
    return event;
}

static void stop_sampling(int event) {
    if (event < 0)
        return;
    fcntl(event, F_SETFL, 0); // a child that MPI_Init has forked may keep the event open
    close(event);
    struct sigaction action;
    if (sigaction(sample_signal, NULL, &action) == 0 && action.sa_sigaction == yield_if_spinning)
        sigaction(sample_signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static int (*real_init)(int* argc, char*** argv);
static int (*real_init_thread)(int* argc, char*** argv, int required, int* provided);

static int sampled_init(int* argc, char*** argv) {
    const int event = start_sampling();
    const int status = real_init(argc, argv);
    stop_sampling(event);
    return status;
}

static int sampled_init_thread(int* argc, char*** argv, int required, int* provided) {
    const int event = start_sampling();
    const int status = real_init_thread(argc, argv, required, provided);
    stop_sampling(event);
    return status;
}

static void note_if_yield(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot,
                          void* yields) {
    (void)symbol;
    (void)slot;
    *(bool*)yields |= strcmp(name, "sched_yield") == 0;
}

// An MPICH that imports sched_yield was configured to call it in those barriers.
void make_init_yield(const struct dl_phdr_info* libmpich) {
    bool yields = false;
    visit_references(loaded_object(libmpich), note_if_yield, &yields);
    if (yields)
        return;
    *(void**)&real_init = redirect_mpi_call(libmpich, "PMPI_Init", (Word)sampled_init);
    *(void**)&real_init_thread =
        redirect_mpi_call(libmpich, "PMPI_Init_thread", (Word)sampled_init_thread);
}
