#include "shell/hosts/names.hpp"
#include "shell/hosts/ranges.hpp"
#include "shell/schedulers/scheduler.hpp"
#include "support/error.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

namespace jobshell {
namespace {

// The instance's hosts, by broker rank.
std::vector<std::string> broker_hosts(Environment environment) {
    environment.erase("FLUX_JOB_ID"); // with it, "local" means that job's hosts
    const auto lists = split_words(output_of({"flux", "hostlist", "-e", "local"}, environment));
    return expand_ranges(join(lists, ","));
}

// Flux gives core totals for groups of nodes. A node that is down is in none.
std::map<std::string, uint32_t> cores_by_host(const Environment& environment) {
    const Argv query{"flux", "resource", "list", "-n",
                     "-s",   "up",       "-o",   "{nodelist} {nnodes} {ncores}"};
    std::map<std::string, uint32_t> cores;
    for (const std::string& line : split(output_of(query, environment), '\n')) {
        const auto words = split_words(line);
        if (words.size() < 3) // a group with no nodes
            continue;
        const uint64_t nodes = parse_unsigned(words[1]).value_or(0);
        const uint64_t total = parse_unsigned(words[2]).value_or(0);
        if (nodes == 0 || total < nodes)
            throw Error("flux resource list printed '" + printable(line) + "'");
        for (const std::string& name : expand_ranges(words[0]))
            cores[name] += parse_slots(std::to_string(total / nodes));
    }
    return cores;
}

HostList allocation(const Environment& environment) {
    auto cores = cores_by_host(environment);
    HostList hosts;
    for (const std::string& name : broker_hosts(environment))
        if (const auto entry = cores.extract(name)) // once, though it may run several brokers
            hosts.add(Host::with_slots(name, entry.mapped()));
    return hosts;
}

std::vector<StartCommand> start(const StartRequest& request) {
    const auto brokers = broker_hosts(request.environment);
    std::vector<Rank> ranks;
    for (const std::string& host : request.hosts) {
        const auto rank = find_host(brokers, host);
        if (!rank)
            throw Error(host + " is not in the Flux instance");
        ranks.push_back(static_cast<Rank>(*rank));
    }
    const Argv exec{"flux", "exec", "-n", "-r", RankSet(ranks).text()};
    return {{concatenated(exec, request.remote_argv("")), request.environment, request.hosts}};
}

} // namespace

constexpr Scheduler flux{"flux", "Flux", "FLUX_URI", allocation, SecretChannel::environment, start};

} // namespace jobshell
