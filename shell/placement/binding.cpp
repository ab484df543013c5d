#include "shell/placement/binding.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <span>

namespace jobshell {
namespace {

using Overload = PlacementRequest::Overload;
using Picking = PlacementRequest::Picking;
using Indexes = std::vector<size_t>;

class Binder {
public:
    Binder(const NodeTasks& node, const Hardware& hardware, const Mapping& mapping)
        : node_(node), hardware_(hardware), mapping_(mapping),
          level_(node.request.bind_to.value_or(Level::none)), units_(hardware.parts(level_)),
          bound_(node.tasks.size()) {}

    std::vector<CpuSet> bind() {
        if (level_ == Level::none)
            return bound_;
        if (node_.request.picking == Picking::least_used)
            return bind_to_least_used() ? bound_ : std::vector<CpuSet>(bound_.size());
        std::vector<Indexes> tasks_of_set(mapping_.sets.size());
        for (size_t task = 0; task < bound_.size(); ++task)
            tasks_of_set[mapping_.set_of_task[task]].push_back(task);
        for (size_t set = 0; set < tasks_of_set.size(); ++set)
            bind_in_set(mapping_.sets[set], tasks_of_set[set]);
        return bound_;
    }

private:
    uint32_t count_of(size_t task) const {
        const uint32_t cores = node_.tasks[task].cores;
        return cores > 0 ? cores : node_.request.bind_count;
    }

    Indexes units_of(const ResourceSet& set) const {
        Indexes units;
        std::vector<bool> listed(units_.size());
        for (const CpuSet& part : set.parts) {
            for (const size_t unit : hardware_.touched(part, level_)) {
                if (!listed[unit])
                    units.push_back(unit);
                listed[unit] = true;
            }
        }
        return units;
    }

    [[noreturn]] void refuse_count(size_t task, size_t available) const {
        throw Error(fmt::format("cannot bind rank {} on {} to {} {}s: it may use {}",
                                node_.tasks[task].rank, node_.host, count_of(task),
                                level_name(level_), available));
    }

    void bind_in_set(const ResourceSet& set, const Indexes& tasks) {
        if (node_.request.bind_count == 0) {
            for (const size_t task : tasks)
                bound_[task] = set.cpus;
            return;
        }
        const Indexes units = units_of(set);
        if (node_.request.picking == Picking::spread && fits(units, tasks.size()))
            spread(units, tasks, Level::socket);
        else if (node_.request.picking != Picking::balanced || !bind_by_socket(units, tasks))
            bind_in_order(set, units, tasks);
    }

    // A task that needs at least all of an object's CPUs starts at that object and continues into
    // the next.
    void bind_in_order(const ResourceSet& set, const Indexes& units, const Indexes& tasks) {
        if (node_.request.bind_count == even_share && tasks.size() <= units.size()) {
            bind_consecutively(units, tasks);
            return;
        }
        const bool may_run_on = node_.request.sets == PlacementRequest::Sets::objects;
        size_t next = 0;
        for (const size_t task : tasks) {
            const size_t count = count_of(task) == even_share ? 1 : count_of(task);
            if (count > (may_run_on ? units_.size() : units.size()))
                refuse_count(task, may_run_on ? units_.size() : units.size());
            const bool runs_on = may_run_on && count * units_[units[0]].size() >= set.cpus.size();
            for (size_t step = 0; step < count; ++step) {
                const size_t unit =
                    runs_on ? (units[0] + step) % units_.size() : units[next++ % units.size()];
                bound_[task].add(units_[unit].get());
            }
        }
    }

    // The caller ensures that there are enough units. If they do not divide evenly, the first tasks
    // get more.
    void bind_consecutively(std::span<const size_t> units, std::span<const size_t> tasks) {
        for (size_t left = tasks.size(); const size_t task : tasks) {
            const size_t count =
                count_of(task) == even_share ? (units.size() + left - 1) / left : count_of(task);
            for (const size_t unit : units.first(count))
                bound_[task].add(units_[unit].get());
            units = units.subspan(count);
            --left;
        }
    }

    bool fits(const Indexes& units, size_t tasks) const {
        return uint64_t{node_.request.bind_count} * tasks <= units.size();
    }

    // The units, grouped by the objects of a level that they lie in, and each group's tasks.
    struct Group {
        Indexes units;
        std::span<const size_t> tasks;
    };

    // Tasks are divided in proportion to the units. Empty if a unit lies in several objects.
    std::vector<Group> divide(const Indexes& units, std::span<const size_t> tasks,
                              Level level) const {
        std::vector<Group> groups;
        size_t units_left = 0;
        for (const CpuSet& object : hardware_.parts(level)) {
            Indexes own;
            for (const size_t unit : units)
                if (object.overlaps(units_[unit].get()))
                    own.push_back(unit);
            units_left += own.size();
            if (!own.empty())
                groups.push_back({std::move(own), {}});
        }
        if (units_left != units.size())
            return {};
        for (Group& group : groups) {
            group.tasks =
                tasks.first((tasks.size() * group.units.size() + units_left - 1) / units_left);
            tasks = tasks.subspan(group.tasks.size());
            units_left -= group.units.size();
        }
        return groups;
    }

    // Divides the tasks among the sockets, then the NUMA nodes and L3 caches, and spaces them
    // evenly.
    void spread(const Indexes& units, std::span<const size_t> tasks, Level level) {
        const std::vector<Group> groups =
            level >= Level::l3cache ? divide(units, tasks, level) : std::vector<Group>();
        if (!groups.empty() && std::ranges::all_of(groups, [&](const Group& group) {
                return fits(group.units, group.tasks.size());
            })) {
            for (const Group& group : groups)
                spread(group.units, group.tasks,
                       level == Level::socket ? Level::numa
                       : level == Level::numa ? Level::l3cache
                                              : Level::core);
            return;
        }
        const size_t count = node_.request.bind_count;
        for (size_t index = 0; index < tasks.size(); ++index)
            bind_consecutively(
                std::span(units).subspan(index * (units.size() / count) / tasks.size() * count),
                tasks.subspan(index, 1));
    }

    // False if the tasks do not fit that way.
    bool bind_by_socket(const Indexes& units, std::span<const size_t> tasks) {
        // Intel's launcher takes a socket's NUMA domains for sockets if the tasks divide evenly.
        const size_t domains = hardware_.parts(Level::numa).size();
        const bool by_numa =
            domains > hardware_.parts(Level::socket).size() && tasks.size() % domains == 0;
        const std::vector<Group> groups =
            divide(units, tasks, by_numa ? Level::numa : Level::socket);
        const uint32_t count = node_.request.bind_count;
        const auto is_overfull = [&](const Group& group) {
            return group.tasks.size() * (count == even_share ? 1 : count) > group.units.size();
        };
        if (groups.empty() || (count == even_share && tasks.size() < groups.size()) ||
            std::ranges::any_of(groups, is_overfull))
            return false;
        for (const Group& group : groups)
            bind_consecutively(group.units, group.tasks);
        return true;
    }

    // False if the tasks are to stay unbound after all.
    bool bind_to_least_used() {
        const Level cpu = node_.request.counts_hwthreads ? Level::hwthread : Level::core;
        Indexes room;
        for (const CpuSet& unit : units_)
            room.push_back(hardware_.touched(unit, cpu).size());
        std::vector<Indexes> units_of_set;
        units_of_set.reserve(mapping_.sets.size());
        for (const ResourceSet& set : mapping_.sets)
            units_of_set.push_back(units_of(set));

        Indexes used(units_.size());
        for (size_t task = 0; task < bound_.size(); ++task) {
            size_t unit = *std::ranges::min_element(units_of_set[mapping_.set_of_task[task]], {},
                                                    [&](size_t each) { return used[each]; });
            if (level_ == node_.request.map_by)
                unit = nearest_with_room(unit, used, room);
            if (count_of(task) > hardware_.parts(std::min(cpu, level_)).size())
                refuse_count(task, hardware_.parts(std::min(cpu, level_)).size());
            for (size_t taken = 0; taken < count_of(task); unit = (unit + 1) % units_.size()) {
                if (++used[unit] > room[unit] && node_.request.overload == Overload::unbind)
                    return false;
                if (used[unit] > room[unit] && node_.request.overload == Overload::refuse)
                    refuse_overload(task, units_[unit]);
                bound_[task].add(units_[unit].get());
                taken += room[unit];
            }
        }
        return true;
    }

    static size_t nearest_with_room(size_t unit, const Indexes& used, const Indexes& room) {
        for (size_t later = unit; later < used.size(); ++later)
            if (used[later] < room[later])
                return later;
        for (size_t earlier = unit; earlier-- > 0;)
            if (used[earlier] < room[earlier])
                return earlier;
        return unit;
    }

    [[noreturn]] void refuse_overload(size_t task, const CpuSet& cpus) const {
        throw Error(fmt::format(
            "cannot bind the {} tasks on {}: rank {} would overload the {} with CPUs {}, and "
            "jobshell may use {} cores; --bind-to {}:overload-allowed permits that",
            node_.tasks.size(), node_.host, node_.tasks[task].rank, level_name(level_), cpus.text(),
            hardware_.parts(Level::core).size(), level_name(level_)));
    }

    const NodeTasks& node_;
    const Hardware& hardware_;
    const Mapping& mapping_;
    Level level_;
    const std::vector<CpuSet>& units_;
    std::vector<CpuSet> bound_;
};

} // namespace

std::vector<CpuSet> bind_tasks(const NodeTasks& node, const Hardware& hardware,
                               const Mapping& mapping) {
    if (node.request.sets != PlacementRequest::Sets::one_per_task)
        return Binder(node, hardware, mapping).bind();
    std::vector<CpuSet> bound;
    bound.reserve(node.tasks.size());
    for (const ResourceSet& set : mapping.sets) {
        const Level level = node.request.bind_level(node.tasks[bound.size()].cores);
        CpuSet cpus;
        for (CpuSet part : set.parts) { // NOLINT(performance-for-range-copy): hwloc changes it
            if (level == Level::hwthread)
                hwloc_bitmap_singlify(part.get());
            cpus.add(part.get());
        }
        bound.push_back(hardware.widened(cpus, level));
    }
    return bound;
}

// A task whose set spans several objects is ranked at the first of them to be visited.
std::vector<Indexes> rank_round_objects(const std::vector<Indexes>& objects_of_task, bool fills) {
    std::map<size_t, std::deque<size_t>> waiting; // by object
    for (size_t task = 0; task < objects_of_task.size(); ++task)
        for (const size_t object : objects_of_task[task])
            waiting[object].push_back(task);

    std::vector<Indexes> rounds;
    std::vector<bool> ranked(objects_of_task.size());
    for (size_t left = ranked.size(); left > 0; left -= rounds.back().size()) {
        Indexes& round = rounds.emplace_back();
        for (auto& [object, queue] : waiting) {
            for (bool has_turn = true; has_turn && !queue.empty(); queue.pop_front()) {
                if (ranked[queue.front()])
                    continue;
                ranked[round.emplace_back(queue.front())] = true;
                has_turn = fills;
            }
        }
    }
    return rounds;
}

Indexes rank_tasks(const NodeTasks& node, const Hardware& hardware, const Mapping& mapping) {
    const PlacementRequest& request = node.request;
    const bool by_objects =
        request.sets == PlacementRequest::Sets::objects && request.rank_by != Level::none;
    Indexes order;
    std::vector<Indexes> of_app; // the objects of each of its tasks
    for (size_t task = 0; task < node.tasks.size(); ++task) {
        const CpuSet& cpus = mapping.sets[mapping.set_of_task[task]].cpus;
        of_app.push_back(by_objects ? hardware.touched(cpus, request.rank_by) : Indexes{0});
        if (task + 1 < node.tasks.size() && node.tasks[task + 1].app == node.tasks[task].app)
            continue;
        const size_t first = order.size();
        for (const Indexes& round : rank_round_objects(of_app, request.ranks_fill))
            for (const size_t in_app : round)
                order.push_back(first + in_app);
        of_app.clear();
    }
    return order;
}

} // namespace jobshell
