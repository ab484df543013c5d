#include "shell/plan/planner.hpp"

#include "personalities/choice.hpp"
#include "personalities/mpis/personality.hpp"
#include "personalities/program.hpp"
#include "pmix_server/native/refused_calls.hpp"
#include "shell/hosts/names.hpp"
#include "shell/installation.hpp"
#include "shell/placement/topology.hpp"
#include "shell/plan/allocation.hpp"
#include "shell/plan/binding_rules.hpp"
#include "shell/plan/defaults.hpp"
#include "shell/plan/host_choice.hpp"
#include "shell/plan/stdio_plan.hpp"
#include "shell/plan/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace jobshell {
namespace {

std::optional<Duration> time_limit(const CommandLine& command, const Environment& environment) {
    const std::string text = lookup(environment, "MPIEXEC_TIMEOUT").value_or("");
    // 0 and -1 are mpiexec's ways to say none.
    if (command.timeout || text.empty() || text == "0" || text == "-1")
        return command.timeout;
    if (const auto limit = parse_duration(text))
        return limit;
    throw Error(fmt::format("MPIEXEC_TIMEOUT takes a time such as 90, 90s, 5m or 1.5h, not '{}'",
                            printable(text)));
}

TreePlan plan_tree(std::vector<std::string> hosts, std::optional<NodeId> root_node,
                   const Resources& resources, const Options& options) {
    TreePlan tree;
    const bool local = root_node && hosts.size() == 1 && resources.launcher != "join";
    tree.hosts = std::move(hosts);
    tree.root_node = root_node;
    tree.launcher = local ? "local" : resources.launcher;
    tree.iface = options.iface;
    tree.fanout = options.tree_fanout;
    tree.connect_timeout = options.connect_timeout;
    tree.link_timeout = options.link_timeout;
    tree.ports = options.ports;
    tree.remote_shell = resources.remote_shell;
    return tree;
}

void append(std::vector<std::string>& lines, const std::vector<std::string>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

class Planner {
public:
    Planner(const CommandLine& command, const Caller& caller, const Config& config,
            const Resources& resources)
        : command_(command), caller_(caller), config_(config), resources_(resources) {}

    Plan plan(bool shared) {
        check_counts();
        const RankLayout layout = lay_out_ranks(command_, resources_, caller_.environment, shared);
        job_.job_id = new_job_id();
        job_.inherited = caller_.environment;
        const std::optional<NodeId> root_node = add_nodes(layout);
        add_apps(layout);
        follow_allocation(job_, command_, resources_);
        add_settings(layout);
        apply_choice(choose(config_, job_facts()));
        settle_placement(job_, command_, layout);
        explain(layout);
        if (root_node)
            check_local_apps(*root_node);
        Plan plan;
        plan.tree = plan_tree(job_.hosts, root_node, resources_, config_.options);
        plan.job = std::move(job_);
        return plan;
    }

private:
    void check_counts() const {
        const bool has_count = resources_.gives_task_count;
        for (size_t index = 0; index < command_.apps.size(); ++index) {
            const AppRequest& app = command_.apps[index];
            if (app.tasks)
                continue;
            if (command_.apps.size() > 1 &&
                !(has_count && resources_.stated_by_app.size() == command_.apps.size()))
                throw Error(fmt::format("with several apps each needs -n, and app {} ({}) has none",
                                        index, printable(app.argv[0])));
            if (app.cores_per_task > 0 && !has_count && !command_.distribution.tasks_per_node &&
                command_.placement.tasks_per_set == 0)
                throw Error("-c is cores per task and needs -n or --ppn; for a number of tasks, as "
                            "in Open MPI's -c, use -n");
        }
    }

    // Nodes are numbered in the order of their first ranks. Returns this machine's, if it has one.
    std::optional<NodeId> add_nodes(const RankLayout& layout) {
        std::vector<std::optional<NodeId>> node_of_host(resources_.hosts.size());
        const auto node_of = [&](size_t host) {
            std::optional<NodeId>& node = node_of_host[host];
            if (!node) {
                node = job_.hosts.size();
                job_.hosts.push_back(resources_.hosts[host].name);
            }
            return *node;
        };
        for (size_t host = 0; command_.join && host < node_of_host.size(); ++host)
            node_of(host);
        std::vector<NodeId> nodes;
        nodes.reserve(layout.host_of_rank.size());
        for (const NodeId host : layout.host_of_rank)
            nodes.push_back(node_of(host));
        job_.layout = Layout(nodes);
        return resources_.this_machine ? node_of_host[*resources_.this_machine] : std::nullopt;
    }

    void add_apps(const RankLayout& layout) {
        Rank next = 0;
        for (const AppRequest& request : command_.apps) {
            App app;
            app.argv = request.argv;
            app.directory = caller_.absolute(request.directory.empty() ? "." : request.directory);
            app.first_rank = next;
            app.tasks = layout.app_tasks.at(job_.apps.size());
            app.cores_per_task = request.cores_per_task;
            const bool shares_gpus = command_.stated.contains("--ranks-per-gpu");
            app.gpus_per_task = std::max(request.gpus_per_task, shares_gpus ? 1U : 0U);
            app.search_path = search_path(request);
            next += app.tasks;
            job_.apps.push_back(std::move(app));
        }
    }

    // A task that inherits nothing has no PATH, but its program is still looked for on the
    // caller's.
    std::string search_path(const AppRequest& request) const {
        std::vector<std::string> directories = split(request.search_path, ':');
        for (std::string& directory : directories)
            directory = caller_.absolute(directory);
        const auto path = lookup(caller_.environment, "PATH");
        if (path && (request.inherits_nothing || command_.stated.contains("-genvnone") ||
                     command_.stated.contains("-genvlist")))
            directories.push_back(*path);
        return join(directories, ":");
    }

    uint32_t universe_size(const RankLayout& layout) const {
        uint64_t slots = 0;
        for (const Host& host : layout.hosts)
            slots += host.slots;
        if (command_.universe_size)
            slots = *command_.universe_size;
        else if (is_this_machine_alone(resources_))
            slots = std::max<uint64_t>(slots, usable_core_count());
        return static_cast<uint32_t>(
            std::clamp<uint64_t>(slots, job_.layout.size(), max_job_ranks));
    }

    void add_settings(const RankLayout& layout) {
        const Options& options = config_.options;
        job_.universe_size = universe_size(layout);
        job_.keep_going = command_.keep_going || command_.fault_tolerant;
        job_.fault_tolerant = command_.fault_tolerant;
        job_.stacks_on_timeout = options.stacks == StacksChoice::automatic;
        job_.report_bindings = command_.report_bindings;
        job_.display_map = command_.display_map;
        job_.report_file = caller_.absolute(command_.report_file);
        job_.stdio = plan_stdio(command_, caller_, options, job_.layout.size());
        job_.timeouts = {time_limit(command_, job_.inherited), options.fence_warn,
                         options.fence_timeout, options.kill_timeout};
        job_.trace_file = caller_.absolute(options.pmix_trace);
        job_.trace_pmix = !job_.trace_file.empty();
    }

    JobFacts job_facts() const {
        JobFacts facts;
        facts.inherited = job_.inherited;
        facts.refused_calls = native::refused_calls();
        facts.native_client = installation::native_client();
        facts.job_id = job_.job_id;
        facts.universe_size = job_.universe_size;
        facts.fault_tolerant = job_.fault_tolerant;
        for (size_t index = 0; index < job_.apps.size(); ++index) {
            const App& app = job_.apps[index];
            const AppRequest& request = command_.apps[index];
            AppFacts& about = facts.apps.emplace_back();
            about.argv = app.argv;
            about.argv[0] = on_search_path(app);
            about.directory = app.directory;
            about.tasks = app.tasks;
            about.prefix =
                caller_.absolute(request.prefix.empty() ? command_.apps[0].prefix : request.prefix);
            about.user_edits = allocation_edits(job_, resources_, index);
            if (!request.directory.empty())
                about.user_edits.push_back({Edit::Action::set, "PWD", app.directory, "--wdir"});
            for (Edit& edit : user_edits(command_, index, job_.inherited))
                about.user_edits.push_back(std::move(edit));
            about.first_task = job_.facts_of(app.first_rank);
        }
        return facts;
    }

    void apply_choice(const Choice& choice) {
        job_.front_ends = choice.front_ends;
        job_.offers_topology_file = choice.offers_topology_file;
        job_.explanation.front_ends_reason = choice.why;
        job_.explanation.warnings = choice.warnings;
        for (size_t index = 0; index < job_.apps.size(); ++index) {
            const AppChoice& app = choice.apps.at(index);
            job_.apps[index].edits = app.edits;
            if (!job_.stdio.pty)
                job_.apps[index].edits.push_back({Edit::Action::set_default, "PYTHONUNBUFFERED",
                                                  "1", "so that a crash loses no output"});
            job_.apps[index].limits = app.limits;
            job_.explanation.apps.push_back(
                {app.program, app.personality, app.why, app.mpi_library, app.library_rule});
        }
    }

    void explain(const RankLayout& layout) {
        Explanation& explanation = job_.explanation;
        explanation.hosts_origin = resources_.origin;
        explanation.config_files = config_.files;
        explanation.notes = command_.notes;
        append(explanation.warnings, resources_.warnings);
        append(explanation.warnings, command_.warnings);
        append(explanation.warnings, template_warnings(job_));
        if (!command_.display_allocation)
            return;
        explanation.warnings.push_back("hosts of " + resources_.origin + ":");
        for (const Host& host : layout.hosts)
            explanation.warnings.push_back(fmt::format("  {} slots={}", host.name, host.slots));
    }

    // Other nodes have file systems of their own, so each checks the apps that it runs.
    void check_local_apps(NodeId node) const {
        std::optional<uint32_t> checked_app;
        for (const Rank rank : job_.layout.ranks_on(node)) {
            if (std::exchange(checked_app, job_.app_of(rank)) == job_.app_of(rank))
                continue;
            const App& app = job_.apps[job_.app_of(rank)];
            check_working_directory(app.directory);
            if (job_.explanation.apps[job_.app_of(rank)].program.empty()) // throws, saying why
                find_program(
                    app.argv[0],
                    AppEnvironment(job_.inherited, app.edits).lookup(job_.facts_of(rank), "PATH"),
                    app.directory);
        }
    }

    const CommandLine& command_;
    const Caller& caller_;
    const Config& config_;
    const Resources& resources_;
    JobPlan job_;
};

} // namespace

std::string new_job_id() {
    return std::to_string(100'000'000 + std::stoull(random_hex(12), nullptr, 16) % 900'000'000);
}

Config read_config(const CommandLine& command, const Caller& caller) {
    const std::string stated = caller.absolute(
        command.config_file.empty() ? lookup(caller.environment, "JOBSHELL_CONFIG").value_or("")
                                    : command.config_file);
    Config config = load_config(installation::site_config(), caller.environment, stated,
                                built_in_personality_names());
    for (const std::string& setting : command.settings)
        set_option(config.options, setting);
    return config;
}

namespace {

// A default may stand for an -o key, as -gpu does.
std::pair<CommandLine, Config> complete(const CommandLine& typed, const Caller& caller) {
    Config config = read_config(typed, caller);
    CommandLine command = with_defaults(typed, caller.environment, config);
    if (command.settings.size() > typed.settings.size()) {
        std::rotate(command.settings.begin(), command.settings.begin() + std::ssize(typed.settings),
                    command.settings.end());
        for (const std::string& setting : command.settings)
            set_option(config.options, setting);
    }
    return {std::move(command), std::move(config)};
}

} // namespace

Plan make_plan(const CommandLine& typed, const Caller& caller,
               const std::vector<std::string>& joined_hosts) {
    const auto [command, config] = complete(typed, caller);
    const auto resources = std::make_shared<const Resources>(
        command.join ? joined_resources(joined_hosts) : callers_resources(command, caller));
    Plan plan = Planner(command, caller, config, *resources).plan(false);
    plan.resources = resources;
    return plan;
}

JobPlan plan_job(const CommandLine& typed, const Caller& caller, const Resources& free) {
    const auto [command, config] = complete(typed, caller);
    const Resources chosen = chosen_among(free, command, caller);
    return Planner(command, caller, config, chosen).plan(true).job;
}

bool takes_every_slot(const CommandLine& command) {
    if (!command.rank_hosts.empty())
        return false;
    if (command.rules == Dialect::jsrun)
        return command.sets.total.value_or(even_share) == even_share &&
               (!command.sets.tasks || command.sets.per_host || command.sets.total);
    return !command.apps[0].tasks &&
           !(command.distribution.nodes && command.distribution.tasks_per_node);
}

PoolPlan plan_pool(const CommandLine& command, const Caller& caller) {
    const Options options = read_config(command, caller).options;
    PoolPlan pool;
    pool.resources = pool_resources(command, caller);
    std::vector<std::string> names;
    names.reserve(pool.resources.hosts.size());
    for (const Host& host : pool.resources.hosts)
        names.push_back(host.name);
    pool.tree = plan_tree(names, pool.resources.this_machine, pool.resources, options);
    pool.report_file = caller.absolute(command.report_file);
    pool.kill_timeout = options.kill_timeout;
    return pool;
}

} // namespace jobshell
