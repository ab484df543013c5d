// Part of the library that tasks preload. It holds a process that is about to die of a crash, until
// the shell has read its stack.
//
// The handler stands in for SIG_DFL, and the program sees SIG_DFL in its place. So a runtime that
// installs a handler of its own finds nothing to chain to, and decides as it would without us. If
// that handler then restores the default and raises the signal again, ours runs.

#include "crash_notice.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

typedef int Sigaction(int, const struct sigaction*, struct sigaction*);
typedef sighandler_t Signal(int, sighandler_t);
typedef int Raise(int);

// Before glibc 2.34 a process may lack dlsym. glibc has a second name for each function that this
// file hides; musl lacks some of those, and always has dlsym.
#pragma weak dlsym
#pragma weak dladdr
#pragma weak sysv_signal
#pragma weak gsignal
extern Sigaction __sigaction __attribute__((weak, visibility("default")));
extern Signal bsd_signal __attribute__((weak, visibility("default")));

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static const struct timeval longest_hold = {10, 0};

static struct {
    Sigaction* sigaction;
    Signal* signal;
    Signal* sysv_signal;
    Raise* raise;
} next;

static struct sockaddr_un shell_address;
static socklen_t shell_address_size; // 0 outside a job
static uint32_t own_rank;
static volatile pid_t crashed_process;

static void* next_definition(const char* name, void* in_glibc) {
    void* found = dlsym != NULL ? dlsym(RTLD_NEXT, name) : NULL;
    return found != NULL ? found : in_glibc;
}

// Other libraries' constructors may call our wrappers before our own constructor has run.
static void find_next_definitions(void) {
    if (next.raise != NULL)
        return;
    next.sigaction = (Sigaction*)next_definition("sigaction", (void*)__sigaction);
    next.signal = (Signal*)next_definition("signal", (void*)bsd_signal);
    next.sysv_signal = (Signal*)next_definition("__sysv_signal", (void*)sysv_signal);
    next.raise = (Raise*)next_definition("raise", (void*)gsignal);
}

// UCX and the sanitizers also interpose sigaction, and may not forward the call.
static int libc_sigaction(int number, const struct sigaction* action, struct sigaction* old) {
    return (__sigaction != NULL ? __sigaction : next.sigaction)(number, action, old);
}

static void wait_for_shell(const struct CrashNotice* notice) {
    const int shell = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(shell, SOL_SOCKET, SO_SNDTIMEO, &longest_hold, sizeof longest_hold);
    setsockopt(shell, SOL_SOCKET, SO_RCVTIMEO, &longest_hold, sizeof longest_hold);
    struct ucred peer;
    socklen_t size = sizeof peer;
    char none = 0;
    if (connect(shell, (const struct sockaddr*)&shell_address, shell_address_size) == 0 &&
        getsockopt(shell, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() &&
        send(shell, notice, sizeof *notice, MSG_NOSIGNAL) == sizeof *notice)
        while (recv(shell, &none, 1, 0) < 0 && errno == EINTR) {
        }
    close(shell);
}

static void on_crash(int number, siginfo_t* cause, void* context) {
    const struct CrashNotice notice = {own_rank,
                                       number,
                                       cause->si_code <= 0,
                                       getpid(),
                                       (int32_t)syscall(SYS_gettid),
                                       ((const ucontext_t*)context)->uc_mcontext};
    crashed_process = notice.pid;
    wait_for_shell(&notice);
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    libc_sigaction(number, &by_default, NULL);
    // Either way the process dies where it was, once this returns. A bad access happens again by
    // itself, so that the core file and the kernel's log get its address.
    if (number != SIGSEGV || notice.was_sent)
        syscall(SYS_tgkill, notice.pid, notice.thread, number);
}

static bool is_ours(sighandler_t handler) {
    return (void*)handler == (void*)on_crash;
}

// These print a backtrace and raise the signal again, but do not ask for the signal stack.
static bool only_prints_backtrace(sighandler_t handler) {
    Dl_info place;
    return dladdr != NULL && dladdr((void*)handler, &place) != 0 && place.dli_fname != NULL &&
           (strstr(place.dli_fname, "/libopen-pal") != NULL ||
            strstr(place.dli_fname, "/libgfortran") != NULL);
}

static void stand_in_for_default(int number) {
    bool is_crash = false;
    for (size_t index = 0; index < sizeof crash_signals / sizeof *crash_signals; ++index)
        is_crash |= number == crash_signals[index];
    struct sigaction action;
    if (!is_crash || shell_address_size == 0 || libc_sigaction(number, NULL, &action) != 0)
        return;
    if (action.sa_handler == SIG_DFL) {
        action = (struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO};
        sigfillset(&action.sa_mask);
    } else if (number != SIGSEGV || (action.sa_flags & SA_ONSTACK) != 0 ||
               !only_prints_backtrace(action.sa_handler)) {
        return;
    }
    action.sa_flags |= SA_ONSTACK;
    libc_sigaction(number, &action, NULL);
}

EXPORTED int sigaction(int number, const struct sigaction* action, struct sigaction* old) {
    find_next_definitions();
    const int result = next.sigaction(number, action, old);
    if (result == 0 && old != NULL && is_ours(old->sa_handler))
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    stand_in_for_default(number);
    return result;
}

static sighandler_t after_signal_call(int number, sighandler_t old) {
    stand_in_for_default(number);
    return is_ours(old) ? SIG_DFL : old;
}

EXPORTED sighandler_t signal(int number, sighandler_t handler) {
    find_next_definitions();
    return after_signal_call(number, next.signal(number, handler));
}

// What signal() becomes in a program that is compiled as strict ISO C.
EXPORTED sighandler_t __sysv_signal(int number, sighandler_t handler) {
    find_next_definitions();
    return after_signal_call(number, next.sysv_signal(number, handler));
}

// UCX and SA_RESETHAND restore the default handler without a call that we could intercept.
EXPORTED int raise(int number) {
    find_next_definitions();
    stand_in_for_default(number);
    return next.raise(number);
}

// A handler cannot run on a stack that has overflowed. Only the main thread gets a second one.
static void provide_signal_stack(void) {
    static char memory[256 << 10];
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0)
        sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
}

__attribute__((constructor)) static void install_crash_handler(void) {
    find_next_definitions();
    const char* directory = getenv("JOBSHELL_TMPDIR");
    const char* name = directory != NULL ? strrchr(directory, '/') : NULL;
    const char* rank = getenv("JOBSHELL_RANK");
    if (name == NULL || rank == NULL || strlen(name) > sizeof shell_address.sun_path)
        return;
    for (; *rank >= '0' && *rank <= '9'; ++rank)
        own_rank = own_rank * 10 + (uint32_t)(*rank - '0');
    shell_address.sun_family = AF_UNIX;
    memcpy(shell_address.sun_path + 1, name + 1, strlen(name) - 1);
    shell_address_size = offsetof(struct sockaddr_un, sun_path) + strlen(name);
    provide_signal_stack();
    for (size_t index = 0; index < sizeof crash_signals / sizeof *crash_signals; ++index)
        stand_in_for_default(crash_signals[index]);
}

// While a crashed thread is held, another thread must not exit the process with success.
__attribute__((destructor)) static void wait_to_die_of_crash(void) {
    if (crashed_process != 0 && crashed_process == getpid())
        sleep(2 * longest_hold.tv_sec);
}
