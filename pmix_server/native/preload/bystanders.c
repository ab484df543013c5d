// Keeps the preload harmless in programs that inherit it from a task and have no use for it.

#include "preload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// GCC's AddressSanitizer exits unless it is the first library, in case another interposes its
// functions. We interpose none. Unlike ASAN_OPTIONS, this hook survives a script that sets its own
// options.
EXPORTED const char* __asan_default_options(void) {
    return "verify_asan_link_order=0";
}

// Launchers pass their environment to other nodes or later jobs, which lack this job's files.
bool is_launcher_program(void) {
    const char* program = program_invocation_short_name;
    static const char* const names[] = {"mpiexec", "mpirun", "srun",    "sbatch", "salloc",
                                        "jsrun",   "bsub",   "blaunch", "qsub",   "flux"};
    for (size_t index = 0; index < sizeof names / sizeof *names; ++index) {
        if (!starts_with(program, names[index]))
            continue;
        const char next = program[strlen(names[index])];
        if (next == '\0' || next == '.')
            return true;
    }
    return false;
}

__attribute__((constructor)) static void leave_a_launchers_environment(void) {
    char* list = is_launcher_program() ? getenv("LD_PRELOAD") : NULL;
    char* entry = list != NULL ? strstr(list, our_path()) : NULL;
    if (entry == NULL)
        return;
    const char* rest = entry + strlen(our_path());
    rest += strspn(rest, ": ");
    memmove(entry, rest, strlen(rest) + 1);
}
