#pragma once

// What is asked of a running job's nodes, and what they answer.

#include "shell/inspect/stack_tree.hpp"

#include <sys/types.h>

#include <map>
#include <span>

namespace jobshell::inspect {

enum class Query : uint8_t {
    status,        // --ps
    folded_stacks, // --stacks as text or SVG. The nodes fold, so that equal stacks merge at once.
    whole_stacks,  // --stacks=json
};

struct Task {
    Rank rank = 0;
    pid_t pid = 0;
};

struct RankStatus {
    Rank rank = 0;
    pid_t pid = 0;      // of the MPI process, which may be behind a wrapper; 0 if it is not known
    pid_t task_pid = 0; // of the process that jobshell started
    // "running", "sleeping", "uninterruptible", "stopped", "traced", "exited" or "unknown"
    std::string state;
    uint32_t cpu_percent = 0; // this and the next two count the task's descendants too
    uint64_t cpu_milliseconds = 0;
    uint64_t memory_bytes = 0; // resident
    std::string waits_in;      // an MPI or C library function, or else one of the kernel's
};

struct Findings {
    StackTree stacks;
    std::vector<RankStatus> statuses; // in no order
    // Why ranks have no stack, or what is odd about them.
    std::map<std::string, RankSet> notes;

    // `text` follows the ranks in a line of its own: "node n2 did not answer".
    void note(const RankSet& ranks, const std::string& text);
    // For tasks that have ended.
    void note_exited(Query query, std::span<const Task> tasks);
    void merge(const Findings& other);
};

} // namespace jobshell::inspect
