#pragma once

#include "lua-free-config/options.hpp"
#include "shell/root/wireup.hpp"

namespace jobshell {

// The result of --join for the outer launcher's first task, which becomes the root.
struct JoinedAsRoot {
    RootPort port;
    std::vector<std::string> hosts; // the root's own host first
};

// Meets the other jobshells of --join through the outer launcher's PMI-1 or PMIx.
std::variant<JoinedAsRoot, RootContact> meet_other_shells(const Environment& environment,
                                                          const Options& options);

} // namespace jobshell
