#pragma once

// What the text and the JSON form of a Plan both show, beyond its own fields.

#include "shell/placement/node_placement.hpp"

namespace jobshell {

std::vector<std::string> front_end_names(const FrontEnds& front_ends);
std::string_view action_name(Edit::Action action);

// What the app's first node would derive, if all nodes were like this machine.
std::vector<Edit> tuning_edits(const Plan& plan, const App& app);

// The app's edits plus tuning_edits(). A removal by glob is expanded to one for each matching
// variable.
std::vector<Edit> shown_edits(const Plan& plan, const App& app);

struct PlacedTask {
    Rank rank = 0;
    Binding binding;
};

// Whether a plan shows a node's bindings. Other nodes place their own tasks, so theirs are shown
// only when asked for, as they would be on this machine.
bool shows_placement(const Plan& plan, NodeId node);

// Empty unless the node's tasks are to be bound or given GPUs.
std::vector<PlacedTask> placement_on(const Plan& plan, NodeId node, Topology& topology);

// The commands that would start the other nodes' shells, without the shells' own arguments.
std::vector<std::vector<std::string>> starter_command_lines(const Plan& plan);

} // namespace jobshell
