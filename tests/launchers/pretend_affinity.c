// Preloaded into a launcher, this lets it bind tasks to CPUs that the machine lacks. A process's
// affinity is the file $AFFINITY_DIR/PID, which lasts through exec; without one it has every CPU.

#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_affinity(int flags) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("AFFINITY_DIR"), getpid());
    return open(path, flags | O_CLOEXEC, 0600);
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t* cpus) {
    (void)pid;
    const int file = open_affinity(O_WRONLY | O_CREAT | O_TRUNC);
    const ssize_t written = write(file, cpus, size);
    close(file);
    return written < 0 ? -1 : 0;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t* cpus) {
    (void)pid;
    memset(cpus, 0, size);
    const int file = open_affinity(O_RDONLY);
    const char* const count = getenv("AFFINITY_CPUS");
    if (read(file, cpus, size) <= 0 && count != NULL)
        for (long cpu = strtol(count, NULL, 10) - 1; cpu >= 0; --cpu)
            CPU_SET_S(cpu, size, cpus);
    close(file);
    return 0;
}
