#pragma once

#include "shell/plan/plan.hpp"
#include "shell/process/removal.hpp"

namespace jobshell {

// The job's private directories on one node. Naming them comes first, so that the guardian can
// know of them before they exist.
class Scratch {
public:
    Scratch(const JobPlan& plan, const Environment& inherited);

    // The directories that create() may make, and the marks that go with them.
    std::set<Leftover> leftovers() const;
    // A variable that every task has, and no other job's.
    std::string task_mark() const { return mark_prefix + tmp_dir; }
    // This can block, so it is not for the loop.
    void create();

    std::string tmp_dir;
    std::string shm_dir; // empty if no task needs one

private:
    static constexpr const char* mark_prefix = "JOBSHELL_TMPDIR=";
    std::string fallback_dir_; // a scheduler often makes its TMPDIR on the first node only
};

} // namespace jobshell
