#pragma once

#include "lua-free-config/templates.hpp"
#include "support/environment.hpp"
#include "support/limit.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace jobshell {

constexpr std::string_view glob_characters = "*?[\\";

// One change to a task's environment.
struct Edit {
    enum class Action : uint8_t {
        remove, // `name` is a glob
        set,
        set_default, // only if the variable is unset
        prepend,     // to a colon-separated list, after all other edits
        append,      // likewise
    };

    Action action = Action::set;
    std::string name;
    std::string value;
    std::string origin;     // who asked for it, as --dry-run shows it
    bool templated = false; // {{rank}} and its kin in `value` are filled in for each task
    bool built_in = false;  // built-in facts are filled in too; an empty result skips the edit
    bool copied = false;    // `value` is the native client, which with_client_copied() moves
};

// Applies the edits in order, with prepends and appends last. A later prepend lands in front of an
// earlier one.
Environment apply_edits(Environment environment, const std::vector<Edit>& edits,
                        const TaskFacts& task);

// apply_edits for many tasks of one app: what all of them share is worked out once.
class AppEnvironment {
public:
    AppEnvironment(const Environment& inherited, const std::vector<Edit>& edits);

    // Further edits, with no templates, which come last.
    void add(const std::vector<Edit>& edits);

    // One task's NAME=VALUE strings. `rank_variables` win over every edit.
    std::vector<std::string> assignments(const TaskFacts& task,
                                         const Environment& rank_variables) const;
    std::optional<std::string> lookup(const TaskFacts& task, std::string_view name) const;

private:
    Environment shared_;
    Environment varying_; // the inherited values of the variables that differ between tasks
    std::vector<Edit> varying_edits_;
};

// The ways in which a job's tasks may reach the Exchange.
struct FrontEnds {
    bool native = false;
    bool openpmix = false;
    bool pmi = false;

    bool operator==(const FrontEnds&) const = default;
};

} // namespace jobshell
