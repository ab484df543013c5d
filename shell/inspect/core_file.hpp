#pragma once

#include "shell/inspect/in_task/crash_notice.h"

#include <sys/types.h>

#include <string>

namespace jobshell::inspect {

// Where the kernel is about to put a crashing process's core, in words; empty if it will make none.
// `pattern` is kernel.core_pattern. This can block.
std::string core_file_text(pid_t pid, const CrashNotice& notice, std::string pattern,
                           bool appends_pid);

} // namespace jobshell::inspect
