// Keeps the preload harmless in programs that inherit it from a task and have no use for it.

#include "preload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// GCC's AddressSanitizer exits unless it is the first library, lest another hide its functions.
// We hide none. Unlike ASAN_OPTIONS, this outlasts a script that sets options of its own.
EXPORTED const char* __asan_default_options(void) {
    return "verify_asan_link_order=0";
}

// These pass their environment to other nodes or later jobs, where this job's files are not.
static bool is_launcher(const char* program) {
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
    char* list = is_launcher(program_invocation_short_name) ? getenv("LD_PRELOAD") : NULL;
    char* entry = list != NULL ? strstr(list, our_path()) : NULL;
    if (entry == NULL)
        return;
    const char* rest = entry + strlen(our_path());
    rest += strspn(rest, ": ");
    memmove(entry, rest, strlen(rest) + 1);
}
