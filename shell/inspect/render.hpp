#pragma once

// What --ps, --stacks and --summary print. Each text ends in a newline.

#include "shell/inspect/findings.hpp"
#include "shell/inspect/usage.hpp"

#include <functional>

namespace jobshell::inspect {

struct JobNames {
    std::string id;
    std::function<std::string(Rank)> host_of;
};

// For Query::folded_stacks.
std::string stacks_text(const Findings& findings, const JobNames& job);
std::string stacks_svg(const Findings& findings, const JobNames& job);

// For Query::whole_stacks.
std::string stacks_json(const Findings& findings, const JobNames& job);

// For Query::status. A rank that has a note and no status is shown as unknown.
std::string status_table(const Findings& findings, const JobNames& job);
std::string status_json(const Findings& findings, const JobNames& job);

// For --summary, of the ranks whose end was seen. Unlike the others, it has no last newline.
std::string summary_text(const std::vector<RankUsage>& ranks, const JobNames& job);

// Shared helpers, which give: "rank 2 on n1" or "ranks 0-1,3-63"; "read_mesh (mesh.c:88)"; "main >
// read_mesh (mesh.c:88) > read".
std::string ranks_label(const RankSet& ranks, const JobNames& job);
std::string frame_label(const Frame& frame);
std::string stack_text(const Stack& stack);
std::vector<RankStatus> statuses_in_order(const Findings& findings);

} // namespace jobshell::inspect
