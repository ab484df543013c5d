#include "shell/plan/planner.hpp"

#include "personalities/choice.hpp"
#include "personalities/mpis/personality.hpp"
#include "personalities/program.hpp"
#include "pmix_server/native/refused_calls.hpp"
#include "shell/hosts/names.hpp"
#include "shell/installation.hpp"
#include "shell/placement/topology.hpp"
#include "shell/plan/allocation.hpp"
#include "shell/plan/variables.hpp"
#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

namespace jobshell {
namespace {

// Nine digits, so that it fits the 32 bits in which some libraries keep one.
std::string new_job_id() {
    return std::to_string(100'000'000 + std::stoull(random_hex(12), nullptr, 16) % 900'000'000);
}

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

Resources joined_resources(const std::vector<std::string>& names) {
    Resources resources{{}, 0, "the outer launcher", "join", {}};
    for (const std::string& name : names.empty() ? std::vector{machine_name()} : names)
        resources.hosts.push_back({name, 1, std::nullopt});
    return resources;
}

MappingRequest mapping_request(const CommandLine& command, const Resources& resources) {
    MappingRequest request{std::nullopt, command.distribution, command.placement.oversubscribe,
                           resources.origin};
    for (const AppRequest& app : command.apps)
        if (app.tasks)
            request.tasks = request.tasks.value_or(0) + *app.tasks;
    if (command.join) {
        const auto joined = static_cast<uint32_t>(resources.hosts.size());
        if (command.distribution.nodes.value_or(joined) != joined)
            throw Error(
                fmt::format("--nodes must be the number of jobshells that joined, {}", joined));
        request.distribution.nodes = joined;
    }
    return request;
}

uint32_t total_slots(const Resources& resources) {
    uint64_t slots = 0;
    for (const Host& host : resources.hosts)
        slots += host.slots;
    return static_cast<uint32_t>(std::min<uint64_t>(slots, max_job_ranks));
}

bool is_this_machine_alone(const Resources& resources) {
    return resources.origin.starts_with("this machine");
}

// Returns the node that is this machine, if one is.
std::optional<NodeId> lay_out(JobPlan& job, const CommandLine& command,
                              const Resources& resources) {
    job.layout = map_ranks(resources.hosts, mapping_request(command, resources));
    NodeId used = 0;
    for (const Layout::Block& block : job.layout.blocks())
        used = std::max(used, block.first_node + block.nodes);
    for (NodeId node = 0; node < used; ++node)
        job.hosts.push_back(resources.hosts[node].name);
    job.explanation.hosts_origin = resources.origin;
    if (resources.this_machine && *resources.this_machine < used)
        return static_cast<NodeId>(*resources.this_machine);
    return std::nullopt;
}

void add_apps(Plan& plan, const CommandLine& command, const Caller& caller) {
    Rank next = 0;
    for (const AppRequest& request : command.apps) {
        App& app = plan.job.apps.emplace_back();
        app.argv = request.argv;
        app.directory = caller.absolute(request.directory.empty() ? "." : request.directory);
        app.first_rank = next;
        app.tasks = request.tasks.value_or(plan.job.layout.size());
        app.cores_per_task = request.cores_per_task;
        app.gpus_per_task = request.gpus_per_task;
        next += app.tasks;
    }
}

// Other launchers keep each app on the hosts of its own segment. Here those make one list, so a
// command line that would be placed otherwise is refused.
void check_apps_hosts(const Plan& plan, const Resources& resources) {
    if (resources.stated_by_app.size() < 2)
        return;
    for (const auto& [index, list] : resources.stated_by_app) {
        const std::vector<std::string> names = list.names();
        const App& app = plan.job.apps[index];
        std::set<NodeId> checked_nodes;
        for (Rank rank = app.first_rank; rank < app.first_rank + app.tasks; ++rank) {
            const NodeId node = plan.job.layout.node_of(rank);
            if (!checked_nodes.insert(node).second || find_host(names, plan.job.hosts[node]) ||
                (node == plan.tree.root_node && std::ranges::any_of(names, is_local_alias)))
                continue;
            throw Error(fmt::format(
                "rank {} would run on {}, which app {} does not name: all hosts make one list that "
                "ranks fill in order, so give each the slots that its app takes, as in -H a:4",
                rank, plan.job.hosts[node], index));
        }
    }
}

JobFacts job_facts(const Plan& plan, const CommandLine& command, const Caller& caller,
                   const Resources& resources) {
    JobFacts job{plan.job.inherited,
                 {},
                 native::refused_calls(),
                 installation::native_client(),
                 plan.job.job_id};
    job.universe_size = plan.job.universe_size;
    job.fault_tolerant = plan.job.fault_tolerant;
    for (size_t index = 0; index < plan.job.apps.size(); ++index) {
        const App& app = plan.job.apps[index];
        const AppRequest& request = command.apps[index];
        auto edits = allocation_edits(plan.job, resources, index);
        for (Edit& edit : user_edits(command, index, plan.job.inherited))
            edits.push_back(std::move(edit));
        if (!request.directory.empty())
            edits.insert(edits.begin(), {Edit::Action::set, "PWD", app.directory, "--wdir"});
        const std::string& prefix =
            request.prefix.empty() ? command.apps[0].prefix : request.prefix;
        job.apps.push_back({app.argv, app.directory, app.tasks, caller.absolute(prefix), edits,
                            plan.job.facts_of(app.first_rank)});
    }
    return job;
}

void apply_choice(Plan& plan, const Choice& choice) {
    plan.job.front_ends = choice.front_ends;
    plan.job.offers_topology_file = choice.offers_topology_file;
    plan.job.explanation.front_ends_reason = choice.why;
    plan.job.explanation.warnings = choice.warnings;
    for (size_t index = 0; index < plan.job.apps.size(); ++index) {
        const AppChoice& app = choice.apps.at(index);
        plan.job.apps[index].edits = app.edits;
        plan.job.apps[index].limits = app.limits;
        plan.job.explanation.apps.push_back(
            {app.program, app.personality, app.why, app.mpi_library, app.library_rule});
    }
}

// Other nodes have file systems of their own, so each checks the apps that it runs.
void check_local_apps(const Plan& plan) {
    if (!plan.tree.root_node)
        return;
    std::optional<uint32_t> checked_app;
    for (const Rank rank : plan.job.layout.ranks_on(*plan.tree.root_node)) {
        if (std::exchange(checked_app, plan.job.app_of(rank)) == plan.job.app_of(rank))
            continue;
        const App& app = plan.job.apps[plan.job.app_of(rank)];
        check_working_directory(app.directory);
        if (plan.job.explanation.apps[plan.job.app_of(rank)].program.empty()) // throws, saying why
            find_program(app.argv[0],
                         AppEnvironment(plan.job.inherited, app.edits)
                             .lookup(plan.job.facts_of(rank), "PATH"),
                         app.directory);
    }
}

RankSet input_ranks(const CommandLine& command, uint32_t size) {
    if (command.input != CommandLine::Input::one_rank)
        return command.input == CommandLine::Input::all ? RankSet::range(0, size) : RankSet();
    if (command.input_rank >= size)
        throw Error(fmt::format("--stdin names rank {}, but the last rank is {}",
                                command.input_rank, size - 1));
    return RankSet::range(command.input_rank, 1);
}

void apply_settings(JobPlan& job, const CommandLine& command, const Caller& caller,
                    const Options& options) {
    job.placement = command.placement;
    job.keep_going = command.keep_going || command.fault_tolerant;
    job.fault_tolerant = command.fault_tolerant;
    job.stacks_on_timeout = options.stacks == StacksChoice::automatic;
    job.report_bindings = command.report_bindings;
    job.display_map = command.display_map;
    job.report_file = caller.absolute(command.report_file);
    job.stdio.label = command.label;
    job.stdio.output_template = caller.absolute(command.output_template);
    job.stdio.error_template = caller.absolute(command.error_template);
    job.stdio.stdin_ranks = input_ranks(command, job.layout.size());
    job.stdio.pty = options.pty == PtyChoice::automatic
                        ? caller.stdout_is_terminal || command.dialect == Dialect::mpirun
                        : options.pty == PtyChoice::on;
    job.timeouts = {time_limit(command, job.inherited), options.fence_warn, options.fence_timeout,
                    options.kill_timeout};
    job.trace_file = caller.absolute(options.pmix_trace);
    job.trace_pmix = !job.trace_file.empty();
}

TreePlan plan_tree(std::vector<std::string> hosts, std::optional<NodeId> root_node,
                   const Resources& resources, const Options& options) {
    const bool local = root_node && hosts.size() == 1 && resources.launcher != "join";
    return {.hosts = std::move(hosts),
            .root_node = root_node,
            .launcher = local ? "local" : resources.launcher,
            .iface = options.iface,
            .fanout = options.tree_fanout,
            .connect_timeout = options.connect_timeout,
            .link_timeout = options.link_timeout,
            .ports = options.ports,
            .remote_shell = resources.remote_shell};
}

Resources callers_resources(CommandLine command, const Caller& caller) {
    for (HostSource& source : command.host_sources)
        if (source.is_file)
            source.text = caller.absolute(source.text);
    command.default_hostfile = caller.absolute(command.default_hostfile);
    return find_resources(command, caller.environment);
}

Plan plan_on(const Resources& resources, const CommandLine& command, const Caller& caller,
             const Config& config) {
    Plan plan;
    plan.job.job_id = new_job_id();
    plan.job.inherited = caller.environment;
    plan.job.explanation.config_files = config.files;
    const std::optional<NodeId> root_node = lay_out(plan.job, command, resources);
    plan.tree = plan_tree(plan.job.hosts, root_node, resources, config.options);
    const uint32_t universe = command.universe_size              ? *command.universe_size
                              : is_this_machine_alone(resources) ? usable_core_count()
                                                                 : total_slots(resources);
    plan.job.universe_size = std::max(universe, plan.job.layout.size());
    add_apps(plan, command, caller);
    check_apps_hosts(plan, resources);
    follow_allocation(plan.job, command, resources);
    apply_settings(plan.job, command, caller, config.options);
    apply_choice(plan, choose(config, job_facts(plan, command, caller, resources)));
    auto& warnings = plan.job.explanation.warnings;
    warnings.insert(warnings.end(), resources.warnings.begin(), resources.warnings.end());
    check_local_apps(plan);
    return plan;
}

} // namespace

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

Plan make_plan(const CommandLine& command, const Caller& caller,
               const std::vector<std::string>& joined_hosts) {
    const Config config = read_config(command, caller);
    const auto resources = std::make_shared<const Resources>(
        command.join ? joined_resources(joined_hosts) : callers_resources(command, caller));
    Plan plan = plan_on(*resources, command, caller, config);
    plan.resources = resources;
    return plan;
}

JobPlan plan_job(const CommandLine& command, const Caller& caller, const Resources& free) {
    Resources open = free;
    open.hosts.clear();
    open.this_machine.reset();
    open.stated_by_app.clear();
    open.share_by_app.clear();
    open.warnings.clear();
    for (size_t index = 0; index < free.hosts.size(); ++index) {
        if (free.hosts[index].slots == 0)
            continue;
        if (index == free.this_machine)
            open.this_machine = open.hosts.size();
        open.hosts.push_back(free.hosts[index]);
    }
    if (open.hosts.empty())
        throw DoesNotFit(free.origin + " has no free slot");
    return plan_on(open, command, caller, read_config(command, caller)).job;
}

bool takes_every_slot(const CommandLine& command) {
    return !command.apps[0].tasks &&
           !(command.distribution.nodes && command.distribution.tasks_per_node);
}

PoolPlan plan_pool(const CommandLine& command, const Caller& caller) {
    const Options options = read_config(command, caller).options;
    PoolPlan pool;
    pool.resources = callers_resources(command, caller);
    std::vector<Host>& hosts = pool.resources.hosts;
    if (is_this_machine_alone(pool.resources))
        hosts[0].slots = usable_core_count();
    const size_t nodes = command.distribution.nodes.value_or(hosts.size());
    if (nodes > hosts.size())
        throw Error(fmt::format("--nodes asks for {} hosts, but {} has {}", nodes,
                                pool.resources.origin, hosts.size()));
    hosts.resize(nodes);
    if (pool.resources.this_machine >= nodes)
        pool.resources.this_machine.reset();
    std::vector<std::string> names;
    for (Host& host : hosts) {
        host.limit = host.slots = command.distribution.tasks_per_node.value_or(host.slots);
        names.push_back(host.name);
    }
    pool.tree = plan_tree(names, pool.resources.this_machine, pool.resources, options);
    pool.report_file = caller.absolute(command.report_file);
    pool.kill_timeout = options.kill_timeout;
    return pool;
}

Config read_config(const CommandLine& command, const Environment& environment) {
    return read_config(command, Caller{environment, own_caller().directory});
}

Plan make_plan(const CommandLine& command, const Environment& environment,
               const std::vector<std::string>& joined_hosts) {
    return make_plan(command, Caller{environment, own_caller().directory}, joined_hosts);
}

} // namespace jobshell
