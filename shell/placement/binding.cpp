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
        if (node_.request.picking != Picking::balanced || !bind_by_socket(units, tasks))
            bind_in_order(set, units, tasks);
    }

    // A task that needs all of an object's CPUs or more begins at the object, and runs on past it.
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

    // There are units enough. Of even shares, the first are the larger.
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

    // False if the tasks do not fit that way.
    bool bind_by_socket(const Indexes& units, std::span<const size_t> tasks) {
        // Intel's launcher takes a socket's NUMA domains for sockets if the tasks divide evenly.
        const size_t domains = hardware_.parts(Level::numa).size();
        const bool by_numa =
            domains > hardware_.parts(Level::socket).size() && tasks.size() % domains == 0;
        std::vector<Indexes> by_socket;
        size_t units_left = 0;
        for (const CpuSet& socket : hardware_.parts(by_numa ? Level::numa : Level::socket)) {
            Indexes own;
            for (const size_t unit : units)
                if (socket.overlaps(units_[unit].get()))
                    own.push_back(unit);
            units_left += own.size();
            if (!own.empty())
                by_socket.push_back(std::move(own));
        }
        const uint32_t count = node_.request.bind_count;
        if (units_left != units.size() || (count == even_share && tasks.size() < by_socket.size()))
            return false;

        std::vector<std::span<const size_t>> tasks_by_socket;
        for (const Indexes& own : by_socket) {
            const size_t share = (tasks.size() * own.size() + units_left - 1) / units_left;
            if (share * (count == even_share ? 1 : count) > own.size())
                return false;
            tasks_by_socket.push_back(tasks.first(share));
            tasks = tasks.subspan(share);
            units_left -= own.size();
        }
        for (size_t socket = 0; socket < by_socket.size(); ++socket)
            bind_consecutively(by_socket[socket], tasks_by_socket[socket]);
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

// A task whose set spans several objects takes its turn at whichever comes first.
void rank_by_objects(const NodeTasks& node, const Hardware& hardware, const Mapping& mapping,
                     const Indexes& tasks, std::vector<Indexes>& rounds) {
    std::vector<std::deque<size_t>> waiting(hardware.parts(node.request.rank_by).size());
    for (const size_t task : tasks)
        for (const size_t object :
             hardware.touched(mapping.sets[mapping.set_of_task[task]].cpus, node.request.rank_by))
            waiting[object].push_back(task);

    std::vector<bool> ranked(node.tasks.size());
    for (size_t left = tasks.size(); left > 0; left -= rounds.back().size()) {
        Indexes& round = rounds.emplace_back();
        for (std::deque<size_t>& queue : waiting) {
            for (bool has_turn = true; has_turn && !queue.empty(); queue.pop_front()) {
                if (ranked[queue.front()])
                    continue;
                ranked[round.emplace_back(queue.front())] = true;
                has_turn = node.request.ranks_fill;
            }
        }
    }
}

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

std::vector<Indexes> rank_tasks(const NodeTasks& node, const Hardware& hardware,
                                const Mapping& mapping) {
    std::vector<Indexes> rounds;
    Indexes of_app;
    for (size_t task = 0; task < node.tasks.size(); ++task) {
        of_app.push_back(task);
        if (task + 1 < node.tasks.size() && node.tasks[task + 1].app == node.tasks[task].app)
            continue;
        if (node.request.sets == PlacementRequest::Sets::objects &&
            node.request.rank_by != Level::none)
            rank_by_objects(node, hardware, mapping, of_app, rounds);
        else
            rounds.push_back(of_app);
        of_app.clear();
    }
    return rounds;
}

} // namespace jobshell
