#include "shell/plan/planner.hpp"

#include "personalities/choice.hpp"
#include "personalities/mpis/personality.hpp"
#include "personalities/program.hpp"
#include "pmix_server/native/refused_calls.hpp"
#include "shell/hosts/names.hpp"
#include "shell/installation.hpp"
#include "shell/plan/resources.hpp"
#include "shell/plan/variables.hpp"
#include "support/error.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

namespace jobshell {
namespace {

// By $PWD where that is right: a path through a link or an automounter is likelier to be the same
// on other nodes than the one that it resolves to.
std::string current_directory() {
    const std::unique_ptr<char, void (*)(void*)> name(get_current_dir_name(), free);
    if (!name)
        throw system_error("cannot find the current directory");
    return name.get();
}

std::string absolute(std::string_view path) {
    if (path.empty() || path[0] == '/')
        return std::string(path);
    std::string base = current_directory();
    while (path.starts_with("./"))
        path.remove_prefix(2);
    if (path.empty() || path == ".")
        return base;
    return fmt::format("{}/{}", base == "/" ? "" : base, path);
}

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

void lay_out(Plan& plan, const CommandLine& command, const Resources& resources) {
    plan.job.layout = map_ranks(resources.hosts, mapping_request(command, resources));
    NodeId used = 0;
    for (const Layout::Block& block : plan.job.layout.blocks())
        used = std::max(used, block.first_node + block.nodes);
    for (NodeId node = 0; node < used; ++node)
        plan.job.hosts.push_back(resources.hosts[node].name);
    plan.tree.hosts = plan.job.hosts;
    if (resources.this_machine && *resources.this_machine < used)
        plan.tree.root_node = static_cast<NodeId>(*resources.this_machine);
    plan.tree.launcher =
        plan.tree.root_node && used == 1 && !command.join ? "local" : resources.launcher;
    plan.job.explanation.hosts_origin = resources.origin;
}

void add_apps(Plan& plan, const CommandLine& command) {
    Rank next = 0;
    for (const AppRequest& request : command.apps) {
        App& app = plan.job.apps.emplace_back();
        app.argv = request.argv;
        app.directory = absolute(request.directory.empty() ? "." : request.directory);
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

JobFacts job_facts(const Plan& plan, const CommandLine& command) {
    JobFacts job{plan.job.inherited,
                 {},
                 native::refused_calls(),
                 installation::native_client(),
                 plan.job.job_id};
    for (size_t index = 0; index < plan.job.apps.size(); ++index) {
        const App& app = plan.job.apps[index];
        const AppRequest& request = command.apps[index];
        auto edits = user_edits(command, index, plan.job.inherited);
        if (!request.directory.empty())
            edits.insert(edits.begin(), {Edit::Action::set, "PWD", app.directory, "--wdir"});
        const std::string& prefix =
            request.prefix.empty() ? command.apps[0].prefix : request.prefix;
        job.apps.push_back({app.argv, app.directory, app.tasks, absolute(prefix), edits,
                            plan.job.facts_of(app.first_rank)});
    }
    return job;
}

void apply_choice(Plan& plan, const Choice& choice) {
    plan.job.front_ends = choice.front_ends;
    plan.job.offers_topology_file = std::ranges::all_of(choice.apps, [](const AppChoice& app) {
        return app.personality == "mpich" && !app.mpi_library.empty();
    });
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

void apply_settings(Plan& plan, const CommandLine& command, const Options& options) {
    plan.job.placement = command.placement;
    plan.job.keep_going = command.keep_going;
    plan.job.report_file = absolute(command.report_file);
    plan.job.stdio = {command.label, absolute(command.output_template),
                      absolute(command.error_template),
                      input_ranks(command, plan.job.layout.size())};
    plan.job.timeouts = {time_limit(command, plan.job.inherited), options.fence_warn,
                         options.fence_timeout, options.kill_timeout};
    plan.tree.connect_timeout = options.connect_timeout;
    plan.tree.link_timeout = options.link_timeout;
    plan.tree.iface = options.iface;
    plan.tree.fanout = options.tree_fanout;
    plan.job.trace_file = absolute(options.pmix_trace);
    plan.job.trace_pmix = !plan.job.trace_file.empty();
}

} // namespace

Config read_config(const CommandLine& command, const Environment& environment) {
    const auto stated =
        command.config_file.empty() ? std::nullopt : std::optional(command.config_file);
    Config config =
        load_config(installation::site_config(), environment, stated, built_in_personality_names());
    for (const std::string& setting : command.settings)
        set_option(config.options, setting);
    return config;
}

Plan make_plan(const CommandLine& command, const Environment& environment,
               const std::vector<std::string>& joined_hosts) {
    const Config config = read_config(command, environment);
    Plan plan;
    plan.job.job_id = new_job_id();
    plan.job.inherited = environment;
    plan.job.explanation.config_files = config.files;
    const Resources resources =
        command.join ? joined_resources(joined_hosts) : find_resources(command, environment);
    lay_out(plan, command, resources);
    add_apps(plan, command);
    check_apps_hosts(plan, resources);
    apply_settings(plan, command, config.options);
    apply_choice(plan, choose(config, job_facts(plan, command)));
    check_local_apps(plan);
    return plan;
}

} // namespace jobshell
