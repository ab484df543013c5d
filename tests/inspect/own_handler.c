/* Does as a JVM or Rust does: checks that nobody handles SIGSEGV, and then recovers from one. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf recovery;
static int* volatile nowhere;

static void recover(int number) {
    siglongjmp(recovery, number);
}

int main(void) {
    struct sigaction found;
    sigaction(SIGSEGV, NULL, &found);
    if (found.sa_handler != SIG_DFL || signal(SIGSEGV, recover) != SIG_DFL)
        return 1;
    if (sigsetjmp(recovery, 1) == 0)
        *nowhere = 1;
    puts("recovered");
    return 0;
}
