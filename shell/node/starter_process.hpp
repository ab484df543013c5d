#pragma once

#include "support/environment.hpp"
#include "support/process/children.hpp"

namespace jobshell {

// A running command, such as ssh or srun, that starts shells on other nodes.
class StarterProcess {
public:
    // `input` is all of its stdin, and must fit a pipe.
    StarterProcess(EventLoop& loop, Children& children, const std::string& program,
                   const std::vector<std::string>& argv, const Environment& environment,
                   const std::string& input, Children::OnExit on_exit);
    StarterProcess(const StarterProcess&) = delete;
    StarterProcess& operator=(const StarterProcess&) = delete;

    pid_t pid() const { return pid_; }
    // The starter's last output, as lines to append to an error message.
    std::string last_output();

private:
    bool read_more();

    pid_t pid_ = 0;
    Fd output_;
    std::optional<Watch> readable_;
    std::string tail_;
};

} // namespace jobshell
