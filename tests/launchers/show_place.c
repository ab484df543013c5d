// Prints "RANK HOST CPUS" under any launcher. HOST is "-" unless the launcher or its agent names
// one.

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static const char* either(const char* first, const char* second) {
    const char* value = getenv(first);
    value = value != NULL ? value : getenv(second);
    return value != NULL ? value : "-";
}

int main(void) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    printf("%s %s", either("OMPI_COMM_WORLD_RANK", "PMI_RANK"),
           either("AGENT_HOST", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"));
    char separator = ' ';
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (!CPU_ISSET(cpu, &cpus))
            continue;
        const int first = cpu;
        while (CPU_ISSET(cpu + 1, &cpus))
            ++cpu;
        printf("%c%d", separator, first);
        if (cpu > first)
            printf("-%d", cpu);
        separator = ',';
    }
    printf("\n");
    return 0;
}
