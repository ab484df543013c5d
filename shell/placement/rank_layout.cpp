#include "shell/placement/rank_layout.hpp"

#include "shell/hosts/names.hpp"
#include "shell/placement/binding.hpp"
#include "shell/placement/host_mapping.hpp"
#include "shell/placement/set_layout.hpp"
#include "support/host_ranges.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace jobshell {
namespace {

using Apps = MappingRules::Apps;
using CoreSlots = MappingRules::CoreSlots;
using Order = Distribution::Order;

uint64_t slots_of(const std::vector<Host>& hosts) {
    return std::accumulate(hosts.begin(), hosts.end(), uint64_t{0},
                           [](uint64_t sum, const Host& host) { return sum + host.slots; });
}

void take_off(std::optional<uint32_t>& count, uint64_t taken) {
    if (count)
        *count -= static_cast<uint32_t>(std::min<uint64_t>(*count, taken));
}

Level level_for_size(const PlacementRequest& placement, size_t tasks) {
    return tasks > 2 ? Level::numa : placement.counts_hwthreads ? Level::hwthread : Level::core;
}

bool may_assume_slots(const MappingRules& rules, const Resources& resources) {
    return rules.core_slots != CoreSlots::never && !resources.is_shared &&
           resources.source != Resources::Source::allocation;
}

class RankLayouter {
public:
    RankLayouter(const ResolvedJob& job, const Resources& resources)
        : job_(job), request_(job.request), resources_(resources), shared_(resources.is_shared),
          rules_(request_.mapping.rules), distribution_(request_.mapping.distribution),
          excluded_(request_.settings.excluded_hosts.begin(),
                    request_.settings.excluded_hosts.end()),
          used_(resources.hosts.size()) {
        layout_.placement = request_.placement;
        for (NodeId node = 0; node < resources.hosts.size(); ++node) {
            index_of_.emplace(resources.hosts[node].name, node);
            layout_.hosts.push_back(with_default_slots(resources.hosts[node]));
        }
    }

    RankLayout lay_out() {
        if (!request_.mapping.rank_hosts.empty())
            follow_rank_file();
        else if (request_.placement.sets == PlacementRequest::Sets::counted)
            lay_out_resource_sets();
        else
            lay_out_apps();
        bool oversubscribed = false;
        for (size_t node = 0; node < used_.size(); ++node) {
            oversubscribed |= used_[node].tasks > layout_.hosts[node].slots;
            if (request_.hosts.join && used_[node].tasks == 0)
                throw Error(
                    fmt::format("{} has joined, and would get no task", layout_.hosts[node].name));
        }
        settle_levels(oversubscribed);
        return std::move(layout_);
    }

private:
    struct Use {
        uint32_t tasks = 0;
        uint64_t cores = 0;
        uint64_t gpus = 0;
    };

    uint32_t assume(Level level) {
        layout_.placement.assumed.level = level;
        return layout_.placement.assumed.count = job_.typical_host.count(level);
    }

    void settle_levels(bool oversubscribed) {
        const size_t tasks = layout_.host_of_rank.size();
        const PlacementRequest levels = with_default_levels(request_, tasks);
        PlacementRequest& placement = layout_.placement;
        placement.map_by = levels.map_by;
        placement.rank_by = levels.rank_by;
        if (request_.binding.binds_by_size)
            placement.bind_to = level_for_size(placement, tasks);
        if (request_.binding.unbinds_if_oversubscribed && oversubscribed)
            placement.bind_to = Level::none;
    }

    Host with_default_slots(Host host) {
        const PlacementRequest& placement = request_.placement;
        const bool is_unstated =
            resources_.source == Resources::Source::this_machine ||
            (rules_.core_slots == CoreSlots::without_limit ? !host.limit : host.is_bare_in_file);
        if (!is_unstated || !may_assume_slots(rules_, resources_))
            return host;
        host.slots = assume(placement.counts_hwthreads ? Level::hwthread : Level::core);
        if (!request_.apps[0].tasks && placement.picking == PlacementRequest::Picking::least_used)
            host.slots = std::max(host.slots / placement.bind_count, 1U);
        return host;
    }

    std::vector<Host> open_hosts(std::vector<Host> hosts) const {
        std::erase_if(hosts, [&](const Host& host) {
            return host.slots == 0 || excluded_.contains(host.name);
        });
        if (rules_.local_host_first && !distribution_.sequential)
            std::stable_partition(hosts.begin(), hosts.end(), [&](const Host& host) {
                return index_of_.at(host.name) == resources_.this_machine;
            });
        if (sole_host_)
            std::erase_if(hosts, [&](const Host& host) { return host.name != sole_host_; });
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
        for (const AppRequest& app : request_.apps)
            layout_.app_tasks.push_back(app.tasks.value_or(request_.mapping.rank_hosts.size()));
        const uint64_t tasks =
            std::accumulate(layout_.app_tasks.begin(), layout_.app_tasks.end(), uint64_t{0});
        if (tasks > request_.mapping.rank_hosts.size())
            throw Error(
                fmt::format("the rank file gives rank {} no place, and the job has {} tasks",
                            request_.mapping.rank_hosts.size(), tasks));
        std::vector<NodeId> ranks;
        for (const auto& [name, index] : std::span(request_.mapping.rank_hosts).first(tasks)) {
            const auto named = index_of_.find(name);
            const size_t host = name.empty()               ? index
                                : named != index_of_.end() ? named->second
                                                           : used_.size();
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
        add_ranks(hosts, lay_out_sets(job_, resources_, hosts, layout_.placement));
        layout_.app_tasks = {static_cast<uint32_t>(layout_.host_of_rank.size())};
    }

    void lay_out_apps() {
        if (const uint32_t each = request_.placement.tasks_per_set) {
            const uint32_t per_node = each * assume(request_.placement.map_by);
            distribution_.tasks_per_node =
                std::min(distribution_.tasks_per_node.value_or(per_node), per_node);
        }
        if (request_.hosts.join) {
            const auto joined = static_cast<uint32_t>(used_.size());
            if (distribution_.nodes.value_or(joined) != joined)
                throw Error(
                    fmt::format("--nodes must be the number of jobshells that joined, {}", joined));
            distribution_.nodes = joined;
        }
        if (shared_ && request_.mapping.prefers_one_host)
            sole_host_ = host_with_room_for_all();
        if (maps_app_by_app() || !lay_out_as_one())
            for (size_t app = 0; app < request_.apps.size(); ++app)
                lay_out_app(app);
        follow_allocations_order();
    }

    // All apps' tasks, each with the needs of the most demanding.
    AppRequest apps_as_one() const {
        AppRequest all;
        for (const AppRequest& app : request_.apps) {
            if (app.tasks)
                all.tasks = std::min(all.tasks.value_or(0) + *app.tasks, max_job_ranks + 1);
            all.cores_per_task = std::max(all.cores_per_task, app.cores_per_task);
            all.gpus_per_task = std::max(all.gpus_per_task, app.gpus_per_task);
        }
        return all;
    }

    // Nothing if the job says anything about how its tasks are spread.
    std::optional<std::string> host_with_room_for_all() const {
        const AppRequest all = apps_as_one();
        if (!all.tasks || distribution_.nodes || distribution_.tasks_per_node ||
            distribution_.cyclic || distribution_.spans || distribution_.sequential ||
            !job_.stated_hosts.empty())
            return std::nullopt;
        for (const Host& host : with_room(open_hosts(layout_.hosts), all))
            if (host.slots >= all.tasks)
                return host.name;
        return std::nullopt;
    }

    void follow_allocations_order() {
        std::vector<NodeId>& ranks = layout_.host_of_rank;
        if (!request_.mapping.keeps_allocations_order)
            return;
        if (resources_.plane_size > 0) {
            ranks = deal_in_turns(count_by_taker(ranks, used_.size()), resources_.plane_size);
        } else if (resources_.default_layout.size() == ranks.size() && excluded_.empty()) {
            const HostIndex index(names_of(resources_.hosts));
            for (size_t rank = 0; rank < ranks.size(); ++rank)
                ranks[rank] = index.find(resources_.default_layout[rank]).value_or(0);
        }
    }

    bool maps_app_by_app() const {
        if (request_.apps.size() == 1 || distribution_.nodes)
            return false;
        const bool has_own_lists = resources_.stated_by_app.size() > 1;
        if (rules_.apps != Apps::together)
            return has_own_lists || (rules_.apps == Apps::in_sequence && !distribution_.sequential);
        return (has_own_lists && resources_.source == Resources::Source::allocation) ||
               (shared_ && !distribution_.tasks_per_node && !distribution_.cyclic);
    }

    // All hosts make one list. False if that would put an app on a host that it does not name.
    bool lay_out_as_one() {
        const AppRequest all = apps_as_one();
        const std::vector<Host> hosts = with_room(open_hosts(layout_.hosts), all);
        const std::vector<NodeId> ranks = map_tasks(hosts, all.tasks);
        std::vector<uint32_t> counts;
        size_t first = 0;
        for (size_t app = 0; app < request_.apps.size(); ++app) {
            counts.push_back(request_.apps[app].tasks.value_or(ranks.size()));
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

    // An app with its own host list counts slots from zero. Under Apps::in_sequence it does so only
    // if earlier apps left too few.
    void lay_out_app(size_t index) {
        const AppRequest& app = request_.apps[index];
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
            rules_.apps == Apps::in_sequence
                ? has_own && slots_of(hosts) < app.tasks && !request_.placement.oversubscribe
                : has_own || slots_of(hosts) == 0;
        if (starts_afresh && !shared_)
            hosts = all;
        else if (shared_ && slots_of(hosts) == 0)
            // No slots are free, so only the hosts' limits bound the tasks.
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
            take_off(host.gpus, use.gpus / request_.placement.ranks_per_gpu);
        }
        return hosts;
    }

    // Hardware threads may share cores, and how many do is not known here.
    uint32_t cores_per_task(const AppRequest& app) const {
        const PlacementRequest& placement = request_.placement;
        return placement.bind_to == Level::hwthread && !placement.counts_hwthreads
                   ? std::max(app.cores_per_task, 1U)
                   : placement.cores_needed(app.cores_per_task);
    }

    // Beside other jobs, a host takes only the tasks that its free cores and GPUs can serve.
    std::vector<Host> with_room(std::vector<Host> hosts, const AppRequest& app) const {
        if (shared_ && !request_.placement.oversubscribe) {
            for (Host& host : hosts) {
                if (host.cores)
                    host.slots = std::min(host.slots, *host.cores / cores_per_task(app));
                if (host.gpus && app.gpus_per_task > 0)
                    host.slots = std::min(host.slots, *host.gpus / app.gpus_per_task *
                                                          request_.placement.ranks_per_gpu);
                if (host.limit)
                    host.limit = std::min(*host.limit, host.slots);
            }
            // Hosts that have room for their even part are chosen, if there are enough of them.
            const uint32_t nodes = distribution_.nodes.value_or(1);
            const uint32_t even =
                distribution_.nodes ? (app.tasks.value_or(1) + nodes - 1) / nodes : 1;
            const uint32_t least = std::min(distribution_.tasks_per_node.value_or(even),
                                            app.tasks.value_or(max_job_ranks));
            if (std::ranges::count_if(
                    hosts, [&](const Host& host) { return host.slots >= least; }) >= nodes)
                std::erase_if(hosts, [&](const Host& host) { return host.slots < least; });
        }
        if (!rules_.spreads_excess)
            std::erase_if(hosts, [](const Host& host) { return host.slots == 0; });
        return hosts;
    }

    std::vector<NodeId> map_tasks(const std::vector<Host>& hosts, std::optional<uint64_t> tasks) {
        MappingRequest request{tasks, distribution_, request_.placement.oversubscribe,
                               resources_.origin, rules_.spreads_excess};
        if (!tasks && slots_of(hosts) == 0)
            throw DoesNotFit(resources_.origin + " has no slot for the job");
        const bool goes_round = rules_.goes_round && !distribution_.cyclic &&
                                !distribution_.nodes && distribution_.order == Order::as_mapped &&
                                !distribution_.spans && request_.placement.tasks_per_set == 0;
        request.oversubscribe |=
            (rules_.goes_round || request_.mapping.overrides_slots) && !shared_;
        if (goes_round || distribution_.sequential)
            return go_round(hosts, request);

        request.distribution.spans &= request_.placement.map_by != Level::none && !shared_;
        if (request.distribution.spans)
            request.objects_per_host = assume(request_.placement.map_by);
        TaskCounts counts = count_tasks(hosts, request);
        if (distribution_.order != Order::by_object)
            return rank_in_order(std::move(counts), distribution_);
        return rank_over_all_objects(counts);
    }

    // In each round a host numbers as many tasks as it would by itself.
    std::vector<NodeId> rank_over_all_objects(const TaskCounts& counts) {
        const PlacementRequest levels = with_default_levels(request_, max_job_ranks);
        assume(levels.rank_by);
        if (levels.rank_by == Level::none)
            return deal_in_turns(counts, 1);
        const std::vector<std::vector<size_t>>& objects = job_.typical_host.ranking_objects;
        std::map<uint32_t, std::vector<std::vector<size_t>>> rounds; // by a host's count of tasks
        for (const uint32_t count : std::set(counts.begin(), counts.end())) {
            std::vector<std::vector<size_t>> of_tasks;
            of_tasks.reserve(count);
            for (size_t task = 0; task < count; ++task)
                of_tasks.push_back(
                    objects[task / std::max(levels.tasks_per_set, 1U) % objects.size()]);
            rounds[count] = rank_round_objects(of_tasks, levels.ranks_fill);
        }
        return deal_in_turns(counts, [&](NodeId host, uint32_t round) {
            return static_cast<uint32_t>(rounds[counts[host]].at(round).size());
        });
    }

    const ResolvedJob& job_;
    const JobRequest& request_;
    const Resources& resources_;
    bool shared_;
    const MappingRules& rules_;
    Distribution distribution_;
    std::set<std::string> excluded_;
    std::optional<std::string> sole_host_;
    std::unordered_map<std::string, NodeId> index_of_;
    std::vector<Use> used_; // by host
    RankLayout layout_;
};

} // namespace

// A slot count that the user stated is capped at the host's free slots.
Resources chosen_among(const Resources& shared, const HostsByApp& stated) {
    Resources chosen{shared.hosts, shared.this_machine, Resources::Source::host_list, shared.origin,
                     true};
    for (Host& host : chosen.hosts)
        host.entries.clear();
    if (stated.empty())
        return chosen;

    const HostIndex index(names_of(shared.hosts));
    const auto narrowed = [&](const Host& asked) {
        Host host = chosen.hosts[index.find(asked.name).value()];
        host.binding = asked.binding;
        if (asked.limit) {
            host.slots = std::min(host.slots, asked.slots);
            host.limit = std::min(host.limit.value_or(*asked.limit), *asked.limit);
        }
        return host;
    };
    for (const auto& [app, list] : stated)
        for (const Host& host : list.hosts())
            chosen.stated_by_app[app].add(narrowed(host));
    std::vector<Host> hosts = combined(stated).hosts();
    chosen.this_machine.reset();
    for (size_t place = 0; place < hosts.size(); ++place) {
        if (index.find(hosts[place].name) == shared.this_machine)
            chosen.this_machine = place;
        hosts[place] = narrowed(hosts[place]);
    }
    chosen.hosts = std::move(hosts);
    return chosen;
}

RankLayout lay_out_ranks(const ResolvedJob& job, const Resources& resources) {
    if (!resources.is_shared)
        return RankLayouter(job, resources).lay_out();
    return RankLayouter(job, chosen_among(resources, job.stated_hosts)).lay_out();
}

bool depends_on_hardware(const JobRequest& request, const Resources& resources) {
    const Distribution& distribution = request.mapping.distribution;
    return may_assume_slots(request.mapping.rules, resources) || distribution.spans ||
           distribution.order == Order::by_object || request.placement.tasks_per_set > 0 ||
           request.placement.sets == PlacementRequest::Sets::counted;
}

PlacementRequest with_default_levels(const JobRequest& request, size_t tasks) {
    PlacementRequest placement = request.placement;
    if (request.binding.maps_by_size)
        placement.map_by =
            placement.bind_count > 1 ? Level::numa : level_for_size(placement, tasks);
    if (placement.rank_by == Level::none &&
        (placement.ranks_fill || request.mapping.distribution.order == Order::by_object))
        placement.rank_by = placement.map_by;
    return placement;
}

} // namespace jobshell
