#pragma once

#include "pmix_server/exchange/spawn.hpp"
#include "pmix_server/pmi/message.hpp"

namespace jobshell::pmi {

constexpr size_t max_spawn_size = 1 << 20;

// Collects PMI-1's spawn: for each program a line `mcmd=spawn`, lines of KEY=VALUE in any order,
// and a line `endcmd`.
class SpawnLines {
public:
    // Returns whether this line completes the request.
    bool add(std::string_view line);
    size_t size() const { return size_; }

    // Nothing if it is malformed.
    std::optional<SpawnRequest> request() const;

private:
    std::vector<Pairs> programs_;
    bool within_program_ = false;
    size_t size_ = 0;
};

// PMI-2's spawn. Nothing if it is malformed.
std::optional<SpawnRequest> parse_spawn(const Pairs& message);

} // namespace jobshell::pmi
