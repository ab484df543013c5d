// Lets the user's or the site's setting win over a derived one. This is C because the preload
// shares it with the shell. The shell calls it when it knows the program's MPI. Behind a wrapper,
// only the preload sees which MPI is loaded and what the wrapper exported.
#pragma once

#include <stdbool.h> // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif

enum { longest_setting = 1024 };

// Holds the derived settings for the preload, as NAME=VALUE with spaces between them.
#define TUNING_VARIABLE "JOBSHELL_TUNING"
// The preload makes MPICH's progress loop yield if this is set.
#define YIELD_VARIABLE "JOBSHELL_YIELD"

struct StatedSettings {
    const char* (*variable)(const char* name, const void* environment);
    const void* environment;
    const char* parameter_files; // null unless the MPI is an Open MPI whose files are known
};

// The text of the parameter files of the Open MPI that `library` belongs to, the strongest last.
// The caller frees it. Null if the files cannot be known.
char* read_parameter_files(const char* library, struct StatedSettings stated);

// Whether the variable is to be set. If so, `value` has what to set it to: the derived value, or
// that merged with a list of excluded components.
bool settle_setting(const char* name, const char* derived, struct StatedSettings stated,
                    char value[longest_setting]);

#ifdef __cplusplus
}
#endif
