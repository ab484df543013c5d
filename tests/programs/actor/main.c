// A task that acts out its arguments, so that a test reads as the story of its fault:
//
//     actor init fence 2:exit=0 fence finalize
//
// Each is [RANK:]STEP[=VALUE]; with a rank, the other ranks skip it.

#include "actor.h"

#include <signal.h>
#include <time.h>

int rank, size;
static const char* value;

static void init(void) {
    EXPECT(client_init());
}

static void finalize(void) {
    client_finalize();
}

static void fence(void) {
    client_fence(0);
}

static void modex(void) {
    static int round;
    char key[32], text[32];
    snprintf(key, sizeof key, "round%d", ++round);
    snprintf(text, sizeof text, "%d/%d", round, rank);
    client_put(key, text);
    client_fence(1);
    for (int peer = 0; peer < size; ++peer) {
        snprintf(text, sizeof text, "%d/%d", round, peer);
        client_expect(peer, key, text);
    }
}

static void loop(void) {
    for (int left = value ? number(value) : -1; left != 0; left -= left > 0) {
        fence();
        modex();
    }
}

static void say(void) {
    printf("rank %d %s\n", rank, value);
}

static void ready(void) {
    printf("rank %d pid %d ready\n", rank, getpid());
}

static void touch(void) {
    create_file(value);
}

static void await(void) {
    await_file(value);
}

static void exit_with(void) {
    exit(number(value));
}

static void raise_signal(void) {
    raise(number(value));
}

static void abort_job(void) {
    client_abort(number(value));
    EXPECT(!"abort returned");
}

static void die_after_microseconds(void) {
    const long delay = number(value);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const struct itimerspec when = {.it_value = {delay / 1000000, delay % 1000000 * 1000}};
    timer_t timer;
    EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    EXPECT(timer_settime(timer, 0, &when, NULL) == 0);
}

static sigset_t relayed_signals(void) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); ++i)
        sigaddset(&set, numbers[i]);
    return set;
}

// Comes before init, so that a library's threads inherit it.
static void block(void) {
    const sigset_t set = relayed_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void catch_signal(void) {
    const sigset_t set = relayed_signals();
    int caught = 0;
    sigwait(&set, &caught);
    printf("rank %d caught %d\n", rank, caught);
}

static _Noreturn void sleep_for_ever(void) {
    for (;;)
        pause();
}

static void child(void) {
    if (fork() == 0)
        sleep_for_ever();
}

static void litter(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/litter-%d", getenv("JOBSHELL_TMPDIR"), rank);
    create_file(path);
}

static void use_megabytes(void) {
    static char* volatile memory;
    const size_t bytes = (size_t)number(value) << 20;
    memory = malloc(bytes);
    memset(memory, 1, bytes);
}

static void rubbish(void) {
    write_rubbish_to_sockets(number(value));
}

static void scribble(void) {
    scribble_on_shared_memory(number(value));
}

static const struct Mode steps[] = {
    MODE(init),
    MODE(finalize),
    MODE(fence),
    MODE(modex),
    MODE(loop),
    MODE(say),
    MODE(ready),
    MODE(touch),
    MODE(await),
    MODE(block),
    MODE(child),
    MODE(litter),
    MODE(rubbish),
    MODE(scribble),
    {"sleep", sleep_for_ever},
    {"exit", exit_with},
    {"raise", raise_signal},
    {"abort", abort_job},
    {"die-after-us", die_after_microseconds},
    {"catch", catch_signal},
    {"use-mb", use_megabytes},
    {"stranger", attach_as_another_user},
};

int main(int argc, char** argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    rank = number(getenv("JOBSHELL_RANK"));
    size = number(getenv("JOBSHELL_SIZE"));
    for (int i = 1; i < argc; ++i) {
        char* rest = argv[i];
        if (strchr(rest, ':') && number(strsep(&rest, ":")) != rank)
            continue;
        const char* step = strsep(&rest, "=");
        value = rest;
        run_mode(steps, COUNT(steps), step);
    }
    return 0;
}
