#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace jobshell {

// Something that must not outlast its job.
struct Leftover {
    enum class Kind : char {
        file = 'f',
        directory = 'd', // with all that is in it
        processes = 'p', // all processes with this NAME=VALUE in their environment
    };

    Kind kind;
    std::string name;

    bool operator<(const Leftover& other) const {
        return kind != other.kind ? kind < other.kind : name < other.name;
    }
};

// Removes the files and directories among them, and follows no link.
void remove_files(const std::set<Leftover>& leftovers);

} // namespace jobshell
