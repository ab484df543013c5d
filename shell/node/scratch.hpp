#pragma once

#include "shell/plan/plan.hpp"
#include "shell/process/guardian.hpp"

namespace jobshell {

// The job's private directories on one node. Naming them comes first, so that the guardian can
// know of them before they exist.
struct Scratch {
    Scratch(const JobPlan& plan, const Environment& inherited);

    // A variable that every task has, and no other job's.
    std::string task_mark() const { return "JOBSHELL_TMPDIR=" + tmp_dir; }
    void create(Guardian& guardian);

    std::string tmp_dir;
    std::string shm_dir; // empty if no task needs one
};

} // namespace jobshell
