#pragma once

#include <map>
#include <string>
#include <vector>

namespace jobshell {

// Open MPI's ranks leave it to mpirun to print a help message only once.
class HelpMessages {
public:
    // A piece of a task's stderr, without the whole messages that came before.
    std::string without_repeats(std::string_view text);

    // A line for each message that was left out since the last call.
    std::vector<std::string> take_counts();

private:
    bool is_repeat(std::string_view body);

    std::map<std::string, size_t> repeats_; // by text, without the lines that name the sender
};

} // namespace jobshell
