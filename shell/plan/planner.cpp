#include "shell/plan/planner.hpp"

#include "personalities/choice.hpp"
#include "personalities/program.hpp"
#include "pmix_server/native/refused_calls.hpp"
#include "shell/hosts/names.hpp"
#include "shell/placement/fit.hpp"
#include "shell/placement/topology.hpp"
#include "shell/plan/allocation.hpp"
#include "shell/plan/binding_rules.hpp"
#include "shell/plan/host_facts.hpp"
#include "shell/plan/resources.hpp"
#include "shell/plan/variables.hpp"
#include "support/installation.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace jobshell {
namespace {

// Nine digits, so that the id fits the 32 bits in which some libraries store it.
std::string new_job_id() {
    return std::to_string(100'000'000 + std::stoull(random_hex(12), nullptr, 16) % 900'000'000);
}

std::optional<NodeId> root_node(const std::vector<std::string>& hosts, const Resources& resources) {
    if (!resources.this_machine)
        return std::nullopt;
    const auto own = std::ranges::find(hosts, resources.hosts[*resources.this_machine].name);
    return own != hosts.end() ? std::optional<NodeId>(own - hosts.begin()) : std::nullopt;
}

TreePlan plan_tree(std::vector<std::string> hosts, const Resources& resources,
                   const Options& options) {
    TreePlan tree;
    tree.root_node = root_node(hosts, resources);
    tree.hosts = std::move(hosts);
    tree.starts_shells = resources.source != Resources::Source::outer_launcher;
    tree.launcher = !tree.starts_shells                        ? "join"
                    : tree.root_node && tree.hosts.size() == 1 ? "local"
                                                               : resources.launcher;
    tree.iface = options.iface;
    tree.fanout = options.tree_fanout;
    tree.connect_timeout = options.connect_timeout;
    tree.link_timeout = options.link_timeout;
    tree.ports = options.ports;
    tree.scratch_key = random_hex(16);
    tree.remote_shell = resources.remote_shell;
    return tree;
}

std::string report_path(const JobRequest& request, const Caller& caller, const TaskFacts& facts) {
    return request.report_file == "-" ? "/dev/stdout"
                                      : caller.absolute(fill_template(request.report_file, facts));
}

void append(std::vector<std::string>& lines, const std::vector<std::string>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

RankSet input_ranks(const JobRequest& request, uint32_t size) {
    if (request.input != JobRequest::Input::one_rank)
        return request.input == JobRequest::Input::all ? RankSet::range(0, size) : RankSet();
    if (request.input_rank >= size)
        throw Error(fmt::format("--stdin names rank {}, but the last rank is {}",
                                request.input_rank, size - 1));
    return RankSet::range(request.input_rank, 1);
}

// Lays the job out once on all the hosts, since that decides its size, which personalities depend
// on.
class Resolver {
public:
    Resolver(ResolvedJob& job, const Resources& whole)
        : job_(job), request_(job.request), settings_(job.request.settings), caller_(job.caller),
          config_(*settings_.config), whole_(whole), plan_(job.plan) {}

    void resolve() {
        add_host_facts(job_, whole_);
        check_counts();
        const RankLayout layout = lay_out_ranks(job_, whole_);
        apply_layout(plan_, job_, layout);
        plan_.job_id = new_job_id();
        add_apps(layout);
        add_settings(layout);
        apply_choice(choose(config_, job_facts()));
        follow_intel_pinning(job_, user_edits(settings_, request_.apps[0], caller_.environment));
        explain(layout);
        if (const auto node = root_node(plan_.hosts, whole_))
            check_local_apps(*node);
    }

private:
    bool follows_allocation() const { return !whole_.is_shared && !whole_.share_by_app.empty(); }

    void check_counts() const {
        const bool has_count = !whole_.is_shared && whole_.source == Resources::Source::allocation;
        for (size_t index = 0; index < request_.apps.size(); ++index) {
            const AppRequest& app = request_.apps[index];
            if (app.tasks)
                continue;
            if (request_.apps.size() > 1 &&
                !(has_count && whole_.stated_by_app.size() == request_.apps.size()))
                throw Error(fmt::format("with several apps each needs -n, and app {} ({}) has none",
                                        index, printable(app.argv[0])));
            if (app.cores_per_task > 0 && !has_count &&
                !request_.mapping.distribution.tasks_per_node &&
                request_.placement.tasks_per_set == 0)
                throw Error("-c is cores per task and needs -n or --ppn; for a number of tasks, as "
                            "in Open MPI's -c, use -n");
        }
    }

    void add_apps(const RankLayout& layout) {
        Rank next = 0;
        for (const AppRequest& request : request_.apps) {
            App app;
            app.argv = request.argv;
            app.directory = caller_.absolute(request.directory.empty() ? "." : request.directory);
            app.number = request.number.value_or(plan_.apps.size());
            app.first_rank = next;
            app.tasks = layout.app_tasks.at(plan_.apps.size());
            app.cores_per_task = request.cores_per_task;
            app.gpus_per_task = request.gpus_per_task;
            app.search_path = search_path(request);
            next += app.tasks;
            plan_.apps.push_back(std::move(app));
        }
    }

    // A task that inherits nothing has no PATH, but its program is still looked for on the
    // caller's.
    std::string search_path(const AppRequest& request) const {
        std::vector<std::string> directories = split(request.search_path, ':');
        for (std::string& directory : directories)
            directory = caller_.absolute(directory);
        const auto path = lookup(caller_.environment, "PATH");
        if (path && (request.inherits_nothing || settings_.searches_callers_path))
            directories.push_back(*path);
        return join(directories, ":");
    }

    uint32_t universe_size(const RankLayout& layout) const {
        uint64_t slots = 0;
        for (const Host& host : layout.hosts)
            slots += host.slots;
        if (settings_.universe_size)
            slots = *settings_.universe_size;
        else if (whole_.source == Resources::Source::this_machine)
            slots = std::max<uint64_t>(slots, usable_core_count());
        return static_cast<uint32_t>(
            std::clamp<uint64_t>(slots, plan_.layout.size(), max_job_ranks));
    }

    void add_settings(const RankLayout& layout) {
        const Options& options = config_.options;
        const uint32_t size = plan_.layout.size();
        plan_.universe_size = universe_size(layout);
        plan_.keep_going = settings_.keep_going || settings_.fault_tolerant;
        plan_.fault_tolerant = settings_.fault_tolerant;
        plan_.stacks_on_timeout = options.stacks == StacksChoice::automatic;
        plan_.report_bindings = settings_.report_bindings;
        plan_.display_map = settings_.display_map;
        plan_.summarises = settings_.summarises;
        plan_.measures_memory = !request_.report_file.empty();
        plan_.timeouts = settings_.timeouts;
        plan_.spares_daemons = settings_.spares_daemons;
        plan_.exit_rules = settings_.exit_rules;
        plan_.has_srun_variables = request_.is_slurm_step || follows_allocation();
        plan_.stdio = settings_.stdio;
        plan_.stdio.stdin_ranks = input_ranks(request_, size);
        const std::string padded = fmt::format("{{{{rank:{}}}}}", std::to_string(size).size());
        for (std::string* file : {&plan_.stdio.output_template, &plan_.stdio.error_template})
            *file = caller_.absolute(replaced(*file, padded_rank, padded));
        const std::string aligned =
            fmt::format("{{{{rank:>{}}}}}", std::to_string(size - 1).size());
        for (std::string* label : {&plan_.stdio.output_label, &plan_.stdio.error_label})
            *label = replaced(*label, aligned_rank, aligned);
        job_.report_file = report_path(request_, caller_, plan_.facts_of(0));
        job_.trace_file = caller_.absolute(options.pmix_trace);
        plan_.trace_pmix = !job_.trace_file.empty();
    }

    JobFacts job_facts() {
        JobFacts facts;
        facts.inherited = caller_.environment;
        facts.refused_calls = native::refused_calls();
        facts.native_client = installation::native_client();
        facts.job_id = plan_.job_id;
        facts.shares_shells = whole_.is_shared;
        facts.fault_tolerant = plan_.fault_tolerant;
        facts.stdout_is_terminal = plan_.stdio.pty;
        facts.has_spectrum_options = settings_.has_spectrum_options;
        for (size_t index = 0; index < plan_.apps.size(); ++index) {
            App& app = plan_.apps[index];
            const AppRequest& request = request_.apps[index];
            const std::vector<Edit> edits = user_edits(settings_, request, caller_.environment);
            AppFacts& about = facts.apps.emplace_back();
            about.argv = app.argv;
            about.argv[0] = on_search_path(app);
            about.directory = app.directory;
            about.tasks = app.tasks;
            about.prefix =
                caller_.absolute(request.prefix.empty() ? request_.apps[0].prefix : request.prefix);
            const TaskShare share = request.share.value_or(
                follows_allocation() ? whole_.share_by_app.at(index) : TaskShare());
            take_share(app, share, edits);
            if (plan_.has_srun_variables)
                about.user_edits = srun_edits(job_, app, share);
            if (!request.directory.empty())
                about.user_edits.push_back({Edit::Action::set, "PWD", app.directory, "--wdir"});
            about.user_edits.insert(about.user_edits.end(), edits.begin(), edits.end());
            about.first_task = plan_.facts_of(app.first_rank);
        }
        return facts;
    }

    void apply_choice(Choice choice) {
        plan_.front_ends = choice.front_ends;
        plan_.offers_topology_file = choice.offers_topology_file;
        job_.explanation.front_ends_reason = choice.why;
        job_.explanation.warnings = choice.warnings;
        for (size_t index = 0; index < plan_.apps.size(); ++index) {
            AppChoice& app = choice.apps.at(index);
            plan_.apps[index].edits = std::move(app.edits);
            plan_.apps[index].limits = app.limits;
            plan_.apps[index].tunable = app.tunable;
            job_.explanation.apps.push_back(
                {app.program, app.personality, app.why, app.mpi_library, app.library_rule});
        }
    }

    void explain(const RankLayout& layout) {
        Explanation& explanation = job_.explanation;
        explanation.hosts_origin = whole_.origin;
        explanation.is_on_this_machine_alone = whole_.source == Resources::Source::this_machine;
        explanation.config_files = config_.files;
        explanation.notes = request_.notes;
        append(explanation.warnings, config_.warnings);
        append(explanation.warnings, request_.warnings);
        append(explanation.warnings, template_warnings(plan_));
        if (!request_.display_allocation)
            return;
        explanation.warnings.push_back("hosts of " + whole_.origin + ":");
        for (const Host& host : layout.hosts)
            explanation.warnings.push_back(fmt::format("  {} slots={}", host.name, host.slots));
    }

    // Other nodes have file systems of their own, so each checks the apps that it runs.
    void check_local_apps(NodeId node) const {
        std::optional<uint32_t> checked_app;
        for (const Rank rank : plan_.layout.ranks_on(node)) {
            if (std::exchange(checked_app, plan_.app_of(rank)) == plan_.app_of(rank))
                continue;
            const App& app = plan_.apps[plan_.app_of(rank)];
            check_working_directory(app.directory);
            // If the program was not found, search again to throw the error that says why.
            if (job_.explanation.apps[plan_.app_of(rank)].program.empty())
                find_program(app.argv[0],
                             AppEnvironment(caller_.environment, app.edits)
                                 .lookup(plan_.facts_of(rank), "PATH"),
                             app.directory);
        }
    }

    ResolvedJob& job_;
    const JobRequest& request_;
    const JobSettings& settings_;
    const Caller& caller_;
    const Config& config_;
    const Resources& whole_;
    JobPlan& plan_;
};

} // namespace

ResolvedJob resolve(JobRequest request, const Caller& caller, const Resources& whole) {
    ResolvedJob job{std::move(request), caller};
    Resolver(job, whole).resolve();
    return job;
}

void PlannedRun::set_job_plan(JobPlan job_plan) {
    plan.job = std::move(job_plan);
    plan.tree = plan_tree(plan.job.hosts, *plan.resources, job->request.settings.config->options);
}

PlannedRun plan_run(const JobRequest& request, const Caller& caller,
                    const std::vector<std::string>& joined_hosts) {
    const PlanningDeadline deadline(request.settings.timeouts.job);
    const auto resources = std::make_shared<const Resources>(
        request.hosts.join ? joined_resources(joined_hosts) : find_resources(request, caller));
    PlannedRun run{std::make_shared<const ResolvedJob>(resolve(request, caller, *resources))};
    run.plan.resources = resources;
    run.set_job_plan(fit(*run.job, *resources));
    return run;
}

PoolPlan plan_pool(const JobRequest& request, const Caller& caller) {
    const PlanningDeadline deadline(request.settings.timeouts.job);
    PoolPlan pool;
    pool.resources = pool_resources(request, caller);
    pool.tree =
        plan_tree(names_of(pool.resources.hosts), pool.resources, request.settings.config->options);
    // Every host is a direct child of the root, so that losing one cuts off no other.
    if (!request.settings.config->options.tree_fanout_is_set)
        pool.tree.fanout = std::max<uint32_t>(pool.tree.fanout, pool.tree.hosts.size());
    pool.id = new_job_id();
    pool.report_file = report_path(request, caller, {.host = machine_name(), .job = pool.id});
    pool.timeouts = request.settings.timeouts;
    return pool;
}

} // namespace jobshell
