#pragma once

#include "shell/model/plan.hpp"
#include "support/process/removal.hpp"

namespace jobshell {

// The job's private directories on one node. They are named before they are made, so that the
// guardian knows of them before they exist.
class Scratch {
public:
    Scratch(const JobPlan& plan, const Environment& inherited, const std::string& shells_tag);

    // The directories that create() may make, and the marks that go with them.
    std::set<Leftover> leftovers() const;
    // A variable that every task of this job has, and no other job's task.
    std::string task_mark() const { return mark_prefix + tmp_dir; }
    // This can block, so it is not for the loop.
    void create();

    std::string tmp_dir;
    std::string shm_dir; // empty if no task needs one

private:
    static constexpr const char* mark_prefix = "JOBSHELL_TMPDIR=";
    std::string fallback_dir_; // a scheduler often makes its TMPDIR on the first node only
};

// The suffix of one shell's directory names. The root can compute it, and other users cannot.
std::string scratch_tag(const TreePlan& plan, uint32_t vertex);

// Removes this node's directories of shells that were killed together with their guardians.
void remove_scratch_of(const std::vector<std::string>& tags);

} // namespace jobshell
