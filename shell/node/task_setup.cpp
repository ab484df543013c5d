#include "shell/node/task_setup.hpp"

#include "personalities/client_copy.hpp"
#include "personalities/program.hpp"
#include "shell/plan/variables.hpp"
#include "support/installation.hpp"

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

// As a shell's <(COMMAND) does.
bool names_descriptor(const std::string& word) {
    return word.find("/dev/fd/") != std::string::npos ||
           word.find("/proc/self/fd/") != std::string::npos;
}

std::vector<Binding> bindings_on(const JobPlan& plan, NodeId node, Topology& topology,
                                 const Environment& inherited,
                                 const std::vector<uint32_t>& busy_cpus) {
    const uint32_t tasks = plan.layout.count_on(node);
    return tasks > 0 && (wants_placement(plan) || wants_gpus(plan))
               ? place(plan, node, topology, inherited, busy_cpus)
               : std::vector<Binding>(tasks);
}

} // namespace

TaskSetup::TaskSetup(const JobSpec& spec, NodeId node, const Environment& inherited,
                     const Scratch& scratch, const std::vector<uint32_t>& busy_cpus)
    : plan_(spec.plan), node_(node), scratch_(scratch), ranks_(plan_.layout.ranks_on(node)),
      topology_(wants_gpus(plan_)), job_values_(job_values(plan_, node)),
      bindings_(bindings_on(plan_, node, topology_, inherited, busy_cpus)),
      sharing_(bindings_, ranks_.empty() ? 0 : spec.node_tasks.at(node)),
      node_features_(ranks_.empty() ? 0 : sharing_.node_features()) {
    const JobPlan& plan = plan_;
    for (const Rank rank : ranks_)
        if (!apps_.contains(plan.app_of(rank)))
            apps_.emplace(plan.app_of(rank), prepare_app(rank, inherited));
    if (!bindings_.empty() && !bindings_[0].warning.empty())
        warnings_.push_back(bindings_[0].warning);
    if (!ranks_.empty() && speaks_of_cores(plan))
        unbound_cores_ = std::max(usable_core_count() / static_cast<uint32_t>(ranks_.size()), 1U);
    check_openmp_binding();
    check_assumption();
}

TaskFacts TaskSetup::facts_of(Rank rank) const {
    TaskFacts facts = plan_.facts_of(rank);
    facts.shmdir = scratch_.shm_dir;
    facts.free_port = free_port_;
    facts.oversubscribed = sharing_.is_oversubscribed();
    facts.job_values = &job_values_;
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
    Tuner tuner(app.tunable, apply_edits(inherited, edits, facts_of(first_rank)));
    return {std::move(environment), std::move(program), std::move(tuner)};
}

void TaskSetup::tune(Features job_features) {
    for (auto& [index, app] : apps_)
        app.environment.add(
            with_client_copied(app.tuner.edits(job_features), scratch_.tmp_dir, scratch_.shm_dir));
}

JobInfo TaskSetup::job_info() const {
    JobInfo job{plan_.job_id,
                {},
                {},
                plan_.hosts,
                plan_.layout,
                node_,
                scratch_.tmp_dir,
                sharing_.is_oversubscribed()};
    job.memory_dir = scratch_.shm_dir.empty() ? scratch_.tmp_dir : scratch_.shm_dir;
    for (const App& app : plan_.apps)
        job.apps.push_back(
            {app.first_rank, app.tasks, join(app.argv, " "), app.directory, app.number});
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

// Warns if ranks' OpenMP runtimes would bind to the same CPUs: each starts at its first CPU,
// unaware of the other ranks.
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
    if (request.assumed.level == Level::none || ranks_.empty() || !plan_.shares.empty())
        return;
    const uint32_t count = count_objects(topology_, request.assumed.level);
    if (count != request.assumed.count)
        warnings_.push_back(fmt::format(
            "{} has {} {}s, but got its ranks as if it had {}, like the machine that started the "
            "job; state the hosts' slots, or use --ppn",
            plan_.hosts[node_], count, level_name(request.assumed.level), request.assumed.count));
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
                      {"JOBSHELL_APPNUM", std::to_string(app.number)},
                      {"JOBSHELL_JOB_ID", plan_.job_id},
                      {"JOBSHELL_TMPDIR", scratch_.tmp_dir}});
    if (plan_.placement.sets_openmp && binding.hwthreads > 0) {
        if (!variable(local_rank, "OMP_NUM_THREADS"))
            variables["OMP_NUM_THREADS"] = std::to_string(binding.hwthreads);
        if (!variable(local_rank, "OMP_PLACES"))
            variables["OMP_PLACES"] = binding.openmp_places;
    }
    const auto [cpus, tasks] = sharing_.share_of(binding);
    if (const std::optional<Edit> threads = local.tuner.thread_share(cpus, tasks))
        variables.try_emplace(threads->name, threads->value);
    variables.insert(binding.allocated_gpus.begin(), binding.allocated_gpus.end());
    if (!binding.gpu_variable.empty())
        variables[binding.gpu_variable] = binding.gpu_list;
    // The runtimes must number the GPUs as the plan did.
    if (binding.gpu_variable == "CUDA_VISIBLE_DEVICES")
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
    if (binding.gpu_variable == "ZE_AFFINITY_MASK") {
        variables["ZE_ENABLE_PCI_ID_DEVICE_ORDER"] = "1";
        variables["ZE_FLAT_DEVICE_HIERARCHY"] =
            variable(local_rank, "ZE_FLAT_DEVICE_HIERARCHY").value_or("FLAT");
    }
    return {.program = local.program,
            .argv = app.argv,
            .environment = local.environment.assignments(facts, variables),
            .directory = app.directory,
            .keeps_callers_descriptors = std::ranges::any_of(app.argv, names_descriptor),
            .limits = app.limits,
            .cpus = binding.cpus,
            .memory_nodes = binding.memory_nodes,
            .interleaves_memory = plan_.placement.memory == MemoryPolicy::interleave,
            .dies_with_shell = true};
}

} // namespace jobshell
