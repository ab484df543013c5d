#pragma once

#include "lua-free-config/config.hpp"
#include "shell/cli/command_line.hpp"
#include "shell/plan/caller.hpp"
#include "shell/plan/plan.hpp"
#include "shell/plan/resources.hpp"

namespace jobshell {

// Nine digits, so that it fits the 32 bits in which some libraries keep one.
std::string new_job_id();

// The config files, with the command line's -o on top.
Config read_config(const CommandLine& command, const Caller& caller);

// Decides everything about a job and starts nothing. Under --join, `joined_hosts` are the distinct
// hosts of the jobshells that take part, this one first. Throws for a job that cannot run.
Plan make_plan(const CommandLine& command, const Caller& caller,
               const std::vector<std::string>& joined_hosts = {});

// A job on a tree that exists. `free` has the slots, and where they are known the cores and GPUs,
// that the job may take; -H and -f pick among its hosts. Throws DoesNotFit if they are too few.
JobPlan plan_job(const CommandLine& command, const Caller& caller, const Resources& free);

// Whether the job's size is whatever the hosts offer. In a pool it has to wait for all of them.
bool takes_every_slot(const CommandLine& command);

struct PoolPlan {
    TreePlan tree;           // a shell on every host
    Resources resources;     // the same hosts in the same order, each limited to its slots
    std::string report_file; // absolute, or empty for none
    Duration kill_timeout{};
};

PoolPlan plan_pool(const CommandLine& command, const Caller& caller);

} // namespace jobshell
