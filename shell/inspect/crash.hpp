#pragma once

#include <string>
#include <vector>

namespace jobshell::inspect {

// A process of a task, which a signal such as SIGSEGV has killed.
struct Crash {
    int pid = 0;
    int signal = 0;
    std::vector<std::string> lines; // its stack and where its core file went, if they were read

    // The text that follows the line about how the rank ended. The rank may have ended by another
    // signal or none, if the crashed process was a worker whose parent then failed.
    std::string text(int ranks_signal) const;
};

} // namespace jobshell::inspect
