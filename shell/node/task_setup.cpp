#include "shell/node/task_setup.hpp"

#include "personalities/client_copy.hpp"
#include "personalities/program.hpp"
#include "shell/installation.hpp"
#include "shell/placement/task_gpus.hpp"

namespace jobshell {

TaskSetup::TaskSetup(const JobPlan& plan, NodeId node, const Environment& inherited,
                     const Scratch& scratch)
    : plan_(plan), node_(node), scratch_(scratch), ranks_(plan.layout.ranks_on(node)),
      oversubscribed_(ranks_.size() > usable_cpu_count()), topology_(wants_gpus(plan)),
      bindings_(ranks_.size()) {
    for (const Rank rank : ranks_)
        if (!apps_.contains(plan.app_of(rank)))
            apps_.emplace(plan.app_of(rank), prepare_app(rank, inherited));
    if (!ranks_.empty() && wants_placement(plan))
        bindings_ = place(plan, node, topology_, inherited);
    std::vector<GpuClaim> claims;
    claims.reserve(ranks_.size());
    for (const Rank rank : ranks_)
        claims.push_back(
            {plan.apps[plan.app_of(rank)].gpu_binding, bindings_[claims.size()].cpu_list});
    allocated_gpus_ = bind_allocated_gpus(claims, inherited);
}

TaskFacts TaskSetup::facts_of(Rank rank) const {
    TaskFacts facts = plan_.facts_of(rank);
    facts.shmdir = scratch_.shm_dir;
    facts.oversubscribed = oversubscribed_;
    return facts;
}

TaskSetup::LocalApp TaskSetup::prepare_app(Rank first_rank, const Environment& inherited) const {
    const App& app = plan_.apps[plan_.app_of(first_rank)];
    check_working_directory(app.directory);
    std::vector<Edit> edits = with_client_copied(app.edits, scratch_.tmp_dir, scratch_.shm_dir);
    if (plan_.trace_pmix)
        edits.insert(edits.end(),
                     {{Edit::Action::prepend, "LD_AUDIT", installation::trace_auditor()},
                      {Edit::Action::set, "JOBSHELL_PMIX_TRACE", trace_file()}});
    AppEnvironment environment(inherited, edits);
    std::string program = find_program(
        app.argv.at(0), environment.lookup(facts_of(first_rank), "PATH"), app.directory);
    return {std::move(environment), std::move(program)};
}

JobInfo TaskSetup::job_info(const std::string& name_space) const {
    JobInfo job{plan_.job_id,     name_space,     {}, plan_.hosts, plan_.layout, node_,
                scratch_.tmp_dir, oversubscribed_};
    for (const App& app : plan_.apps)
        job.apps.push_back({app.first_rank, app.tasks, join(app.argv, " "), app.directory});
    for (const Binding& binding : bindings_)
        job.places.push_back({binding.cpuset, binding.locality});
    return job;
}

std::vector<std::string> TaskSetup::notes() const {
    std::vector<std::string> lines;
    for (size_t index = 0; (plan_.report_bindings || plan_.display_map) && index < ranks_.size();
         ++index) {
        const std::string& cpus = bindings_[index].cpu_list;
        lines.push_back("rank " + std::to_string(ranks_[index]) + " on " + plan_.hosts[node_] +
                        ": " + (cpus.empty() ? "unbound" : "CPUs " + cpus));
    }
    return lines;
}

Launch TaskSetup::launch(uint32_t local_rank, Environment contact_variables) const {
    const TaskFacts facts = facts_of(ranks_.at(local_rank));
    const App& app = plan_.apps[facts.app];
    const LocalApp& local = apps_.at(facts.app);
    const Binding& binding = bindings_[local_rank];

    Environment variables = std::move(contact_variables);
    variables.insert({{"JOBSHELL_RANK", std::to_string(facts.rank)},
                      {"JOBSHELL_SIZE", std::to_string(facts.size)},
                      {"JOBSHELL_LOCAL_RANK", std::to_string(facts.local_rank)},
                      {"JOBSHELL_LOCAL_SIZE", std::to_string(facts.local_size)},
                      {"JOBSHELL_NODE_ID", std::to_string(facts.node)},
                      {"JOBSHELL_APPNUM", std::to_string(facts.app)},
                      {"JOBSHELL_JOB_ID", plan_.job_id},
                      {"JOBSHELL_TMPDIR", scratch_.tmp_dir}});
    variables.insert(allocated_gpus_[local_rank].begin(), allocated_gpus_[local_rank].end());
    if (!binding.gpu_variable.empty())
        variables[binding.gpu_variable] = binding.gpu_list;
    return {.program = local.program,
            .argv = app.argv,
            .environment = local.environment.assignments(facts, variables),
            .directory = app.directory,
            .limits = app.limits,
            .cpus = binding.cpus,
            .memory_nodes = binding.memory_nodes,
            .interleaves_memory = plan_.placement.memory == MemoryPolicy::interleave,
            .dies_with_shell = true};
}

} // namespace jobshell
