#include "shell/hosts/names.hpp"
#include "shell/schedulers/flux_broker.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/host_ranges.hpp"
#include "support/json.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace jobshell {
namespace {

struct Broker {
    std::string host;
    uint32_t cores = 0;
    std::vector<std::string> gpus;
};
using Brokers = std::map<Rank, Broker>;

// One of Flux's sets of numbers, such as "0-3,7".
std::vector<std::string> ids_in(const std::string& set) {
    if (set.empty())
        return {};
    return expand_range(set.starts_with('[') ? set : "[" + set + "]");
}

// A resource set, as Flux's RFC 20 has it. Its hosts are in the order of their ranks.
Brokers brokers_in(const Json& resources) {
    Brokers brokers;
    if (resources.is_null() || resources.at("execution").at("R_lite").empty())
        return brokers;
    const Json& execution = resources.at("execution");
    for (const Json& group : execution.at("R_lite")) {
        const Json& children = group.at("children");
        const Broker broker{"", static_cast<uint32_t>(ids_in(children.value("core", "")).size()),
                            ids_in(children.value("gpu", ""))};
        for (const std::string& rank : ids_in(group.at("rank")))
            brokers[std::stoul(rank)] = broker;
    }
    const auto hosts =
        expand_ranges(join(execution.value("nodelist", std::vector<std::string>()), ","));
    if (hosts.size() != brokers.size())
        throw Error("Flux's resource set does not name one host for each rank");
    auto host = hosts.begin();
    for (auto& [rank, broker] : brokers)
        broker.host = *host++;
    return brokers;
}

std::optional<std::string> broker_attribute(const std::string& name,
                                            const Environment& environment) {
    const auto reply =
        ask_flux_broker(environment, FluxRank::nearest, "attr.get", Json{{"name", name}}.dump());
    if (!reply)
        return std::nullopt;
    return Json::parse(*reply).at("value").get<std::string>();
}

// `flux start --test-hosts` gives brokers names that the resource set lacks.
void use_brokers_own_names(Brokers& brokers, const Environment& environment) {
    const auto names = expand_ranges(broker_attribute("hostlist", environment).value_or(""));
    for (auto& [rank, broker] : brokers)
        if (rank < names.size() && !names[rank].empty())
            broker.host = names[rank];
}

// The brokers that are not excluded, drained or lost. Falls back to the flux command for an
// instance that is reached by ssh, and for Flux before 0.61.
Brokers read_brokers(const Environment& environment) {
    try {
        const auto reply =
            ask_flux_broker(environment, FluxRank::first, "resource.sched-status", "{}");
        if (!reply)
            return brokers_in(
                Json::parse(output_of({"flux", "resource", "R", "-s", "up"}, environment)));
        const Json status = Json::parse(*reply);
        Brokers brokers = brokers_in(status.at("all"));
        for (const auto& [rank, broker] : brokers_in(status.at("down")))
            brokers.erase(rank);
        use_brokers_own_names(brokers, environment);
        return brokers;
    } catch (const Json::exception& error) {
        throw Error("Flux's resource set is malformed: " + printable(error.what()));
    }
}

Allocation read_flux_allocation(const Environment& environment) {
    HostList hosts;
    for (const auto& [rank, broker] : read_brokers(environment))
        if (broker.cores > 0)
            hosts.add(Host::with_slots(broker.host, std::min(broker.cores, max_node_ranks)));
    return Allocation(hosts);
}

// `flux exec` copies the caller's environment, whose list of GPUs is the first node's. So there is
// a command for each list, which it sets as `flux run` would.
std::vector<StartCommand> start_by_flux(const StartRequest& request) {
    std::vector<std::string> names;
    std::vector<Rank> ranks;
    std::map<std::string, std::vector<std::string>> gpus; // by host, which may run several brokers
    for (const auto& [rank, broker] : read_brokers(request.environment)) {
        names.push_back(broker.host);
        ranks.push_back(rank);
        for (const std::string& gpu : broker.gpus)
            if (std::ranges::count(gpus[broker.host], gpu) == 0)
                gpus[broker.host].push_back(gpu);
    }
    const bool has_gpus = !gpus.empty();

    struct Group {
        std::vector<Rank> ranks;
        std::vector<std::string> hosts;
    };
    std::map<std::string, Group> by_gpus;
    const HostIndex index(names);
    for (const std::string& host : request.hosts) {
        const auto found = index.find(host);
        if (!found)
            throw Error(host + " is not among the Flux instance's nodes that are up");
        Group& group = by_gpus[join(gpus[names[*found]], ",")];
        group.ranks.push_back(ranks[*found]);
        group.hosts.push_back(host);
    }

    std::vector<StartCommand> commands;
    for (const auto& [list, group] : by_gpus) {
        Environment environment = request.environment;
        if (has_gpus)
            environment["CUDA_VISIBLE_DEVICES"] = list.empty() ? "-1" : list;
        Argv argv = concatenated({"flux", "exec", "-n", "-r", RankSet(group.ranks).text()},
                                 request.remote_argv(""));
        commands.push_back(
            {std::move(argv), SharedEnvironment(std::move(environment)), group.hosts});
    }
    return commands;
}

} // namespace

// Under `flux proxy`, the broker is on another node.
std::optional<std::string> flux_host_name(const Environment& environment) {
    if (environment.contains("FLUX_PROXY_REMOTE"))
        return std::nullopt;
    return broker_attribute("hostname", environment);
}

constexpr Scheduler flux{.name = "flux",
                         .title = "Flux",
                         .job_variables = "FLUX_URI",
                         .read_allocation = read_flux_allocation,
                         .secret_channel = SecretChannel::environment,
                         .start = start_by_flux};

} // namespace jobshell
