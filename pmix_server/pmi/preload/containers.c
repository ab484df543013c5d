// Preloaded into tasks, and so into the container runtimes that they start and the programs inside.

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Without setuid, a runtime puts each rank in a user namespace of its own, from which it may read
// neither the memory nor the descriptors of the others. MPIs would try to, and abort.
static void avoid_reading_other_ranks(void) {
    const char* shells = getenv("JOBSHELL_USER_NAMESPACE");
    char own[64] = {0};
    if (shells == NULL || *shells == '\0' ||
        readlink("/proc/self/ns/user", own, sizeof own - 1) < 0 || strcmp(own, shells) == 0)
        return;
    setenv("UCX_TLS", "^cma", false);
    setenv("UCX_POSIX_USE_PROC_LINK", "n", false);
    setenv("MPIR_CVAR_CH4_CMA_ENABLE", "0", false);
    setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "none", false);
}

static bool is_named(const char* name) {
    return strcmp(program_invocation_short_name, name) == 0;
}

static bool has_word(char** argv, const char* word) {
    while (*argv != NULL && strcmp(*argv, word) != 0)
        ++argv;
    return *argv != NULL;
}

// Whether this is an Apptainer that shares one container with the shell's other children. Those are
// the tasks, which each lead a process group.
static bool shares_apptainer(char** argv) {
    if (!is_named("apptainer") && !is_named("singularity"))
        return false;
    const char* setting = getenv("APPTAINER_SHARENS");
    return getpgrp() == getpid() &&
           (has_word(argv, "--sharens") || (setting != NULL && strspn(setting, "1tT") > 0));
}

// In a pool, the shell's children are the tasks of all jobs.
static void refuse_sharing_in_pool(void) {
    static const char refusal[] =
        "jobshell: in a pool or a spawn, Apptainer's --sharens would run this job in another job's "
        "container; leave it out, as MPI does not need it under jobshell\n";
    if (getenv("JOBSHELL_SHARES_SHELL") != NULL)
        _exit(write(STDERR_FILENO, refusal, sizeof refusal - 1) < 0 ? 1 : 125);
}

// glibc gives a constructor the program's arguments.
__attribute__((constructor)) static void adapt_to_container(int argc, char** argv) {
    (void)argc;
    const int saved_errno = errno;
    const bool is_shared_apptainer = shares_apptainer(argv);
    if (is_shared_apptainer)
        refuse_sharing_in_pool();
    // Ranks in one container can read each other's memory. Empty the variable in place, since a Go
    // program does not see what setenv does.
    char* shells = getenv("JOBSHELL_USER_NAMESPACE");
    if (shells != NULL && (is_shared_apptainer || (is_named("ch-run") && has_word(argv, "--join"))))
        *shells = '\0';
    avoid_reading_other_ranks();
    errno = saved_errno;
}
