#include "shell/plan/rank_layout.hpp"

#include "shell/hosts/names.hpp"
#include "shell/hosts/ranges.hpp"
#include "shell/plan/set_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace jobshell {
namespace {

using Order = Distribution::Order;

std::vector<std::string> names_of(const std::vector<Host>& hosts) {
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const Host& host : hosts)
        names.push_back(host.name);
    return names;
}

uint64_t slots_of(const std::vector<Host>& hosts) {
    return std::accumulate(hosts.begin(), hosts.end(), uint64_t{0},
                           [](uint64_t sum, const Host& host) { return sum + host.slots; });
}

void take_off(std::optional<uint32_t>& count, uint64_t taken) {
    if (count)
        *count -= static_cast<uint32_t>(std::min<uint64_t>(*count, taken));
}

class RankLayouter {
public:
    RankLayouter(const CommandLine& command, const Resources& resources,
                 const Environment& environment, bool shared)
        : command_(command), resources_(resources), environment_(environment), shared_(shared),
          rules_(command.join && command.rules != Dialect::jsrun ? Dialect::jobshell
                                                                 : command.rules),
          distribution_(command.distribution), used_(resources.hosts.size()) {
        layout_.placement = command.placement;
        for (NodeId node = 0; node < resources.hosts.size(); ++node) {
            index_of_.emplace(resources.hosts[node].name, node);
            layout_.hosts.push_back(with_default_slots(resources.hosts[node]));
        }
    }

    RankLayout lay_out() {
        exclude_hosts();
        if (!command_.rank_hosts.empty())
            follow_rank_file();
        else if (rules_ == Dialect::jsrun)
            lay_out_resource_sets();
        else
            lay_out_apps();
        for (size_t node = 0; node < used_.size(); ++node) {
            layout_.oversubscribed |= used_[node].tasks > layout_.hosts[node].slots;
            if (command_.join && used_[node].tasks == 0)
                throw Error(
                    fmt::format("{} has joined, and would get no task", layout_.hosts[node].name));
        }
        return std::move(layout_);
    }

private:
    struct Use {
        uint32_t tasks = 0;
        uint64_t cores = 0;
        uint64_t gpus = 0;
    };

    uint32_t assume(Level level) {
        layout_.placement.assumed_level = level;
        return layout_.placement.assumed_count = machine_.count(level);
    }

    // To mpirun and jsrun, a host whose slots are not stated has one for each core.
    Host with_default_slots(Host host) {
        const bool threads = command_.placement.counts_hwthreads;
        const bool is_unstated = is_this_machine_alone(resources_) ||
                                 (rules_ == Dialect::jsrun ? !host.limit : host.is_bare_in_file);
        if (shared_ || resources_.gives_task_count || !is_unstated ||
            (rules_ != Dialect::mpirun && rules_ != Dialect::jsrun && !threads))
            return host;
        host.slots = assume(threads ? Level::hwthread : Level::core);
        if (!command_.apps[0].tasks)
            host.slots = std::max(host.slots / command_.cpus_per_rank.value_or(1), 1U);
        return host;
    }

    void exclude_hosts() {
        std::vector<std::string> names;
        if (distribution_.skips_this_machine)
            names.push_back(machine_name());
        for (const std::string& list : distribution_.excluded_hosts) {
            if (list.find_first_not_of("0123456789,-") != std::string::npos) {
                const auto listed = expand_ranges(list);
                names.insert(names.end(), listed.begin(), listed.end());
                continue;
            }
            for (const uint32_t number : parse_indexes(list))
                if (number > 0 && number <= used_.size())
                    excluded_.insert(number - 1);
        }
        for (const std::string& name : names)
            if (const auto index = find_stated_host(resources_, name))
                excluded_.insert(*index);
    }

    std::vector<Host> open_hosts(std::vector<Host> hosts) const {
        std::erase_if(hosts, [&](const Host& host) {
            return host.slots == 0 || excluded_.contains(index_of_.at(host.name));
        });
        if (rules_ == Dialect::mpirun && !distribution_.sequential) // it starts at home
            std::stable_partition(hosts.begin(), hosts.end(), [&](const Host& host) {
                return index_of_.at(host.name) == resources_.this_machine;
            });
        return hosts;
    }

    void add_ranks(const std::vector<Host>& hosts, const std::vector<NodeId>& ranks) {
        std::vector<NodeId> indexes;
        indexes.reserve(hosts.size());
        for (const Host& host : hosts)
            indexes.push_back(index_of_.at(host.name));
        if (layout_.host_of_rank.size() + ranks.size() > max_job_ranks)
            throw Error(fmt::format("the tasks are over the limit of {} in a job", max_job_ranks));
        for (const NodeId host : ranks)
            if (++used_[layout_.host_of_rank.emplace_back(indexes[host])].tasks > max_node_ranks)
                throw Error(fmt::format("the tasks on {} are over the limit of {} on each host",
                                        hosts[host].name, max_node_ranks));
    }

    void follow_rank_file() {
        for (const AppRequest& app : command_.apps)
            layout_.app_tasks.push_back(app.tasks.value_or(command_.rank_hosts.size()));
        const uint64_t tasks =
            std::accumulate(layout_.app_tasks.begin(), layout_.app_tasks.end(), uint64_t{0});
        if (tasks > command_.rank_hosts.size())
            throw Error(
                fmt::format("the rank file gives rank {} no place, and the job has {} tasks",
                            command_.rank_hosts.size(), tasks));
        std::map<std::string, std::optional<size_t>> found;
        std::vector<NodeId> ranks;
        for (const auto& [name, index] : std::span(command_.rank_hosts).first(tasks)) {
            if (!name.empty() && !found.contains(name))
                found[name] = find_stated_host(resources_, name);
            const size_t host = name.empty() ? index : found[name].value_or(used_.size());
            if (host >= used_.size())
                throw DoesNotFit(fmt::format(
                    "the host of rank {} ({}) is not among those of {} ({})", ranks.size(),
                    name.empty() ? fmt::format("the list's number {}", index + 1) : printable(name),
                    resources_.origin, printable(compress_ranges(names_of(layout_.hosts)))));
            ranks.push_back(static_cast<NodeId>(host));
        }
        add_ranks(layout_.hosts, ranks);
        for (size_t node = 0; shared_ && node < used_.size(); ++node)
            if (used_[node].tasks > layout_.hosts[node].slots)
                throw DoesNotFit(fmt::format("{} tasks do not fit the {} slots of {}",
                                             used_[node].tasks, layout_.hosts[node].slots,
                                             layout_.hosts[node].name));
    }

    void lay_out_resource_sets() {
        const std::vector<Host> hosts = open_hosts(layout_.hosts);
        add_ranks(hosts, lay_out_sets({command_, hosts, resources_.origin, environment_, shared_},
                                      layout_.placement, machine_));
        layout_.app_tasks = {static_cast<uint32_t>(layout_.host_of_rank.size())};
    }

    void lay_out_apps() {
        if (const uint32_t each = command_.placement.tasks_per_set) {
            const uint32_t per_node = each * assume(command_.placement.map_by);
            distribution_.tasks_per_node =
                std::min(distribution_.tasks_per_node.value_or(per_node), per_node);
        }
        if (command_.join) {
            const auto joined = static_cast<uint32_t>(used_.size());
            if (distribution_.nodes.value_or(joined) != joined)
                throw Error(
                    fmt::format("--nodes must be the number of jobshells that joined, {}", joined));
            distribution_.nodes = joined;
        }
        if (!maps_app_by_app() && lay_out_as_one())
            return;
        for (size_t app = 0; app < command_.apps.size(); ++app)
            lay_out_app(app);
    }

    bool maps_app_by_app() const {
        if (command_.apps.size() == 1 || distribution_.nodes)
            return false;
        const bool has_own_lists = resources_.stated_by_app.size() > 1;
        if (rules_ == Dialect::mpirun && !distribution_.sequential)
            return true;
        return (has_own_lists && (rules_ != Dialect::jobshell || resources_.gives_task_count)) ||
               (shared_ && !distribution_.tasks_per_node && !distribution_.cyclic &&
                rules_ == Dialect::jobshell);
    }

    // All hosts make one list. False if that would put an app on a host that it does not name.
    bool lay_out_as_one() {
        std::optional<uint64_t> tasks;
        AppRequest largest;
        for (const AppRequest& app : command_.apps) {
            if (app.tasks)
                tasks = tasks.value_or(0) + *app.tasks;
            largest.cores_per_task = std::max(largest.cores_per_task, app.cores_per_task);
            largest.gpus_per_task = std::max(largest.gpus_per_task, app.gpus_per_task);
        }
        const std::vector<Host> hosts = with_room(open_hosts(layout_.hosts), largest);
        const std::vector<NodeId> ranks = map_tasks(hosts, tasks);
        std::vector<uint32_t> counts;
        size_t first = 0;
        for (size_t app = 0; app < command_.apps.size(); ++app) {
            counts.push_back(command_.apps[app].tasks.value_or(ranks.size()));
            const auto own = resources_.stated_by_app.find(app);
            if (resources_.stated_by_app.size() > 1 && own != resources_.stated_by_app.end()) {
                const auto names = own->second.names();
                const std::set<std::string> named(names.begin(), names.end());
                for (const NodeId host : std::span(ranks).subspan(first, counts.back()))
                    if (!named.contains(hosts[host].name))
                        return false;
            }
            first += counts.back();
        }
        layout_.app_tasks = counts;
        add_ranks(hosts, ranks);
        return true;
    }

    // A list of an app's own counts afresh, except that mpirun first uses what earlier apps left.
    void lay_out_app(size_t index) {
        const AppRequest& app = command_.apps[index];
        const auto own = resources_.stated_by_app.find(index);
        const bool has_own =
            resources_.stated_by_app.size() > 1 && own != resources_.stated_by_app.end();
        std::vector<Host> all = has_own ? own->second.hosts() : layout_.hosts;
        if (has_own)
            for (Host& host : all)
                host = with_default_slots(host);
        all = open_hosts(std::move(all));

        std::vector<Host> hosts = without_used(all);
        const bool starts_afresh =
            rules_ == Dialect::mpirun
                ? has_own && slots_of(hosts) < app.tasks && !command_.placement.oversubscribe
                : has_own || slots_of(hosts) == 0;
        if (starts_afresh && !shared_)
            hosts = all;
        else if (shared_ && slots_of(hosts) == 0) // only their limits keep more tasks off them
            for (Host& host : hosts)
                host.slots = 1;
        hosts = with_room(std::move(hosts), app);

        const size_t first = layout_.host_of_rank.size();
        add_ranks(hosts, map_tasks(hosts, app.tasks));
        layout_.app_tasks.push_back(static_cast<uint32_t>(layout_.host_of_rank.size() - first));
        for (const NodeId node : std::span(layout_.host_of_rank).subspan(first)) {
            used_[node].cores += cores_per_task(app);
            used_[node].gpus += app.gpus_per_task;
        }
    }

    std::vector<Host> without_used(std::vector<Host> hosts) const {
        for (Host& host : hosts) {
            const Use& use = used_[index_of_.at(host.name)];
            host.slots -= std::min(host.slots, use.tasks);
            host.entries.clear();
            take_off(host.limit, use.tasks);
            take_off(host.cores, use.cores);
            take_off(host.gpus, use.gpus / command_.placement.ranks_per_gpu);
        }
        return hosts;
    }

    uint32_t cores_per_task(const AppRequest& app) const {
        const PlacementRequest& placement = command_.placement;
        return std::max({app.cores_per_task, command_.cpus_per_rank.value_or(1),
                         placement.bind_to == Level::core ? placement.bind_count : 1});
    }

    // Beside other jobs, a host takes only the tasks that its free cores and GPUs can serve.
    std::vector<Host> with_room(std::vector<Host> hosts, const AppRequest& app) const {
        if (shared_ && !command_.placement.oversubscribe) {
            for (Host& host : hosts) {
                if (host.cores)
                    host.slots = std::min(host.slots, *host.cores / cores_per_task(app));
                if (host.gpus && app.gpus_per_task > 0)
                    host.slots = std::min(host.slots, *host.gpus / app.gpus_per_task *
                                                          command_.placement.ranks_per_gpu);
                if (host.limit)
                    host.limit = std::min(*host.limit, host.slots);
            }
            const uint32_t least = std::min(distribution_.tasks_per_node.value_or(1),
                                            app.tasks.value_or(max_job_ranks));
            if (std::ranges::any_of(hosts, [&](const Host& host) { return host.slots >= least; }))
                std::erase_if(hosts, [&](const Host& host) { return host.slots < least; });
        }
        if (rules_ != Dialect::mpirun)
            std::erase_if(hosts, [](const Host& host) { return host.slots == 0; });
        return hosts;
    }

    std::vector<NodeId> map_tasks(const std::vector<Host>& hosts, std::optional<uint64_t> tasks) {
        MappingRequest request{tasks, distribution_, command_.placement.oversubscribe,
                               resources_.origin, rules_ == Dialect::mpirun};
        if (!tasks && slots_of(hosts) == 0)
            throw DoesNotFit(resources_.origin + " has no slot for the job");
        const bool goes_round = rules_ == Dialect::hydra && !distribution_.cyclic &&
                                !distribution_.nodes && distribution_.order == Order::as_mapped &&
                                !distribution_.spans && command_.placement.tasks_per_set == 0;
        request.oversubscribe |= rules_ == Dialect::hydra && !shared_;
        if (goes_round || distribution_.sequential)
            return go_round(hosts, request);

        request.distribution.spans &= command_.placement.map_by != Level::none && !shared_;
        if (request.distribution.spans)
            request.objects_per_host = assume(command_.placement.map_by);
        TaskCounts counts = count_tasks(hosts, request);
        if (distribution_.order != Order::by_object)
            return rank_in_order(std::move(counts), distribution_);
        return rank_over_all_objects(counts);
    }

    std::vector<NodeId> rank_over_all_objects(const TaskCounts& counts) {
        PlacementRequest request = command_.placement;
        if (!command_.map_policy && !distribution_.tasks_per_node)
            request.map_by = Level::numa;
        if (request.rank_by == Level::none)
            request.rank_by = request.map_by;
        request.sets = PlacementRequest::Sets::objects;
        assume(request.rank_by);
        std::map<uint32_t, std::vector<uint32_t>> rounds; // by a host's count of tasks
        for (const uint32_t count : counts)
            if (!rounds.contains(count))
                rounds[count] = ranking_rounds(request, count, machine_.topology());
        return rank_in_turns(counts, [&](NodeId host, uint32_t round) {
            return request.rank_by == Level::none ? 1 : rounds[counts[host]].at(round);
        });
    }

    const CommandLine& command_;
    const Resources& resources_;
    const Environment& environment_;
    bool shared_;
    Dialect rules_;
    Distribution distribution_;
    ThisMachine machine_;
    std::unordered_map<std::string, NodeId> index_of_;
    std::set<size_t> excluded_;
    std::vector<Use> used_; // by host
    RankLayout layout_;
};

} // namespace

RankLayout lay_out_ranks(const CommandLine& command, const Resources& resources,
                         const Environment& environment, bool shared) {
    return RankLayouter(command, resources, environment, shared).lay_out();
}

bool is_this_machine_alone(const Resources& resources) {
    return resources.origin.starts_with("this machine");
}

std::optional<size_t> find_stated_host(const Resources& resources, const std::string& name) {
    const std::vector<std::string> names = names_of(resources.hosts);
    if (const auto index = find_host(names, name))
        return index;
    if (!is_local_alias(name) && !find_host({machine_name()}, name))
        return std::nullopt;
    return resources.this_machine ? resources.this_machine : find_host(names, machine_name());
}

} // namespace jobshell
