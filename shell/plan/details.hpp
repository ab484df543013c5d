#pragma once

// What the text and the JSON form of a Plan both show, beyond its own fields.

#include "shell/plan/node_placement.hpp"

namespace jobshell {

std::vector<std::string> front_end_names(const FrontEnds& front_ends);
std::string_view action_name(Edit::Action action);

// The app's edits, with each removal by glob replaced by those of the variables that it matches.
std::vector<Edit> shown_edits(const Plan& plan, const App& app);

struct PlacedTask {
    Rank rank = 0;
    Binding binding;
};

// Empty unless this machine runs tasks and they are to be bound or given GPUs. Other nodes place
// their own.
std::vector<PlacedTask> local_placement(const Plan& plan);

// The commands that would start the other nodes' shells, without the shells' own arguments.
std::vector<std::vector<std::string>> starter_command_lines(const Plan& plan);

} // namespace jobshell
