#pragma once

#include "shell/model/resolved_job.hpp"

namespace jobshell {

// Does all the planning that reads files or looks at this machine, and settles the job's size on
// `whole`: its own Resources, or all of a tree's as if no job ran. Throws for a job that could
// never run there. fit() then gives it hosts.
ResolvedJob resolve(JobRequest request, const Caller& caller, const Resources& whole);

// A plain run: the job, and its plan on a tree of its own.
struct PlannedRun {
    std::shared_ptr<const ResolvedJob> job;
    Plan plan;

    // Makes the tree for the job's hosts.
    void set_job_plan(JobPlan job_plan);
};

// Finds the hosts, resolves the job and fits it. Under --join, `joined_hosts` are the distinct
// hosts of the jobshells that take part, this one first.
PlannedRun plan_run(const JobRequest& request, const Caller& caller,
                    const std::vector<std::string>& joined_hosts = {});

struct PoolPlan {
    std::string id;
    TreePlan tree;           // a shell on every host
    Resources resources;     // the same hosts in the same order, each limited to its slots
    std::string report_file; // absolute, or empty for none
    Timeouts timeouts;
};

PoolPlan plan_pool(const JobRequest& request, const Caller& caller);

} // namespace jobshell
