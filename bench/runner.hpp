#pragma once

#include "support/environment.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <csignal>

namespace jobshell::bench {

struct Command {
    std::vector<std::string> words;
    Environment environment;
};

struct Outcome {
    bool timed_out = false;
    int wait_status = 0;
    double seconds = 0;        // from the start to the command's exit
    double output_seconds = 0; // from the first byte of output to the last
    size_t output_bytes = 0;
    std::string output; // only the beginning is kept
    std::string errors;

    bool succeeded() const { return !timed_out && wait_status == 0; }
    // The exit status and the most telling line of the errors.
    std::string complaint() const;
};

// Runs commands one at a time and leaves none of their descendants alive. It adopts orphans and
// takes over the signals that end a program, so it must be its process's only source of children.
class Runner {
public:
    Runner();
    ~Runner();
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;

    // Throws, once it has cleaned up, if this process is told to end.
    Outcome run(const Command& command, Duration limit);

private:
    struct Launch;

    bool wait_for_exit(Launch& launch, Duration limit);
    void end_descendants(Duration grace);
    void take_signals();

    sigset_t callers_mask_{};
    Fd signals_;
    int interruption_ = 0;
};

} // namespace jobshell::bench
