#include "shell/node/task_setup.hpp"

#include "personalities/client_copy.hpp"
#include "personalities/program.hpp"
#include "shell/installation.hpp"
#include "shell/placement/task_gpus.hpp"
#include "shell/plan/variables.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

bool speaks_of_cores(const JobPlan& plan) {
    const auto has_cores = [](const std::string& text) {
        return text.find("{{cores}}") != std::string::npos;
    };
    return has_cores(plan.stdio.output_template) || has_cores(plan.stdio.error_template) ||
           std::ranges::any_of(plan.apps, [&](const App& app) {
               return std::ranges::any_of(app.edits, has_cores, &Edit::value);
           });
}

} // namespace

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
    if (!ranks_.empty() && speaks_of_cores(plan))
        unbound_cores_ = std::max(usable_core_count() / static_cast<uint32_t>(ranks_.size()), 1U);
    check_openmp_binding();
    check_assumption();
}

TaskFacts TaskSetup::facts_of(Rank rank) const {
    TaskFacts facts = plan_.facts_of(rank);
    facts.shmdir = scratch_.shm_dir;
    facts.oversubscribed = oversubscribed_;
    const Binding& binding = bindings_.at(facts.local_rank);
    const bool by_threads = plan_.placement.bind_to == Level::hwthread &&
                            plan_.placement.sets != PlacementRequest::Sets::pinned;
    facts.cores = binding.cores == 0 ? unbound_cores_
                  : by_threads       ? binding.hwthreads
                                     : binding.cores;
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
        on_search_path(app), environment.lookup(facts_of(first_rank), "PATH"), app.directory);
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
    std::vector<std::string> lines = warnings_;
    if (!plan_.report_bindings && !plan_.display_map)
        return lines;
    for (size_t index = 0; index < ranks_.size(); ++index) {
        const Binding& binding = bindings_[index];
        lines.push_back(fmt::format(
            "rank {} on {}: {}{}", ranks_[index], plan_.hosts[node_], binding_text(binding),
            binding.core_list.empty() ? "" : fmt::format(" (cores {})", binding.core_list)));
    }
    return lines;
}

std::optional<std::string> TaskSetup::variable(uint32_t local_rank, std::string_view name) const {
    const TaskFacts facts = facts_of(ranks_[local_rank]);
    return apps_.at(facts.app).environment.lookup(facts, name);
}

// Each rank's OpenMP runtime starts at the first of its CPUs, whatever the other ranks do.
void TaskSetup::check_openmp_binding() {
    if (node_ != 0 || ranks_.size() < 2 || plan_.placement.sets_openmp)
        return;
    const auto binds = variable(0, "OMP_PROC_BIND");
    const auto places = variable(0, "OMP_PLACES");
    if ((binds ? same_ignoring_case(*binds, "false") : !places) ||
        places != variable(1, "OMP_PLACES"))
        return;
    std::set<std::string> distinct;
    for (const Binding& binding : bindings_)
        distinct.insert(binding.cpu_list);
    if (distinct.size() < bindings_.size())
        warnings_.push_back(fmt::format(
            "{} is set, but the ranks on {} have no CPUs of their own, so OpenMP will put their "
            "threads on the same ones; give each its cores with --cores-per-task N",
            binds ? "OMP_PROC_BIND" : "OMP_PLACES", plan_.hosts[node_]));
}

void TaskSetup::check_assumption() {
    const PlacementRequest& request = plan_.placement;
    if (request.assumed_level == Level::none || ranks_.empty() || !plan_.shares.empty())
        return;
    const uint32_t count = count_objects(topology_, request.assumed_level);
    if (count != request.assumed_count)
        warnings_.push_back(fmt::format(
            "{} has {} {}s, but got its ranks as if it had {}, like the machine that started the "
            "job; state the hosts' slots, or use --ppn",
            plan_.hosts[node_], count, level_name(request.assumed_level), request.assumed_count));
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
    if (plan_.placement.sets_openmp && binding.hwthreads > 0) {
        if (!variable(local_rank, "OMP_NUM_THREADS"))
            variables["OMP_NUM_THREADS"] = std::to_string(binding.hwthreads);
        if (!variable(local_rank, "OMP_PLACES"))
            variables["OMP_PLACES"] = binding.openmp_places;
    }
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
