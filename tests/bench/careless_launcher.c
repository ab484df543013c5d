// Starts rank 0 of 2 and answers its PMI-1 requests at once: no barrier holds, and no value is
// right. It runs the rank again until that fails, since a busy machine can make any fence slow.
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int run_rank(char** command) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return 1;
    if (fork() == 0) {
        dup2(ends[1], 9);
        execvp(command[0], command);
        _exit(127);
    }
    close(ends[1]);
    for (char request[4096]; read(ends[0], request, sizeof request) > 0;)
        dprintf(ends[0], "cmd=done rc=0 vallen_max=1024 kvsname=job value=5\n");
    close(ends[0]);
    int status = 0;
    wait(&status);
    return status;
}

int main(int argc, char** argv) {
    setenv("PMI_FD", "9", 1);
    setenv("PMI_RANK", "0", 1);
    setenv("PMI_SIZE", "2", 1);
    for (int tries = 0; argc > 1 && tries < 100; ++tries)
        if (run_rank(argv + 1) != 0)
            return 1;
    return 0;
}
