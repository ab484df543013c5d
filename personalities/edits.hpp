#pragma once

#include <cstdint>
#include <string>
#include <tuple>

namespace jobshell {

// One change to a task's environment.
struct Edit {
    enum class Action : uint8_t {
        remove, // `name` is a glob
        set,
        set_default, // only if the variable is unset
        prepend,     // to a colon-separated list, after all other edits
    };

    Action action = Action::set;
    std::string name;
    std::string value;
    std::string origin;     // who asked for it, as --dry-run shows it
    bool templated = false; // {{rank}} and its kin in `value` are filled in for each task

    static auto fields(auto& self) {
        return std::tie(self.action, self.name, self.value, self.origin, self.templated);
    }
};

// A soft resource limit for tasks. It is capped at the node's hard limit.
struct Limit {
    int resource = 0; // RLIMIT_*
    uint64_t soft = 0;
    std::string origin;

    static auto fields(auto& self) { return std::tie(self.resource, self.soft, self.origin); }
};

// The ways in which a job's tasks may reach the Exchange.
struct FrontEnds {
    bool native = false;
    bool openpmix = false;
    bool pmi = false;

    bool operator==(const FrontEnds&) const = default;
    static auto fields(auto& self) { return std::tie(self.native, self.openpmix, self.pmi); }
};

} // namespace jobshell
