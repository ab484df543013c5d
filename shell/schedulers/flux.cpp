#include "shell/hosts/names.hpp"
#include "shell/hosts/ranges.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace jobshell {
namespace {

struct Broker {
    std::string host;
    uint32_t cores = 0; // 0 if it is down
    std::vector<std::string> gpus;
};

// The numbers after `name`, as in "core[0-3,7]" or "gpu0".
std::vector<std::string> ids_of(std::string_view name, std::string_view text) {
    return text.starts_with(name) ? expand_range(text.substr(name.size()))
                                  : std::vector<std::string>();
}

// A group is brokers with equal resources: "rank[0-3]/core[0-3],gpu0".
void read_group(const std::string& group, std::vector<Broker>& brokers) {
    const auto parts = split(group, '/');
    const auto malformed = [&] {
        return Error("flux resource list printed '" + printable(group) + "'");
    };
    if (parts.size() != 2 || !parts[0].starts_with("rank"))
        throw malformed();
    for (const std::string& id : ids_of("rank", parts[0])) {
        const uint64_t rank = parse_unsigned(id).value_or(brokers.size());
        if (rank >= brokers.size())
            throw malformed();
        for (const std::string& resource : split_host_list(parts[1])) {
            brokers[rank].cores += ids_of("core", resource).size();
            brokers[rank].gpus = concatenated(brokers[rank].gpus, ids_of("gpu", resource));
        }
    }
}

// By rank.
std::vector<Broker> read_brokers(Environment environment) {
    environment.erase("FLUX_JOB_ID"); // with it, "local" means that job's hosts
    std::vector<Broker> brokers;
    const auto lists = split_words(output_of({"flux", "hostlist", "-e", "local"}, environment));
    for (std::string& host : expand_ranges(join(lists, ",")))
        brokers.emplace_back().host = std::move(host);
    const Argv query{"flux", "resource", "list", "-n", "-s", "up", "-o", "{rlist}"};
    for (const std::string& group : split_words(output_of(query, environment)))
        read_group(group, brokers);
    return brokers;
}

Allocation read_allocation(const Environment& environment) {
    HostList hosts;
    for (const Broker& broker : read_brokers(environment))
        if (broker.cores > 0)
            hosts.add(Host::with_slots(broker.host, std::min(broker.cores, max_node_ranks)));
    return Allocation(hosts);
}

// `flux exec` copies the caller's environment, whose list of GPUs is the first node's. So there is
// a command for each list, which it sets as `flux run` would.
std::vector<StartCommand> start(const StartRequest& request) {
    const auto brokers = read_brokers(request.environment);
    std::vector<std::string> names;
    std::map<std::string, std::vector<std::string>> gpus; // by host, which may run several brokers
    for (const Broker& broker : brokers) {
        names.push_back(broker.host);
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
        const auto rank = index.find(host);
        if (!rank)
            throw Error(host + " is not in the Flux instance");
        Group& group = by_gpus[join(gpus[names[*rank]], ",")];
        group.ranks.push_back(static_cast<Rank>(*rank));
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

constexpr Scheduler flux{.name = "flux",
                         .title = "Flux",
                         .job_variables = "FLUX_URI",
                         .read_allocation = read_allocation,
                         .secret_channel = SecretChannel::environment,
                         .start = start};

} // namespace jobshell
