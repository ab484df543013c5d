#include "shell/plan/set_layout.hpp"

#include "shell/hosts/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace jobshell {
namespace {

uint64_t divided_up(uint64_t count, uint64_t parts) {
    return (count + parts - 1) / parts;
}

uint64_t sum(const TaskCounts& counts) {
    return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

class SetLayouter {
public:
    SetLayouter(const SetRequest& request, PlacementRequest& placement, ThisMachine& machine)
        : request_(request), counts_(request.command.sets), placement_(placement),
          machine_(machine), per_host_(counts_.per_host) {
        if (placement.sets_per_socket > 0 && !per_host_)
            per_host_ = placement.sets_per_socket * machine.count(Level::socket);
        if (counts_.total == even_share && !per_host_)
            per_host_ = 1;
        if (placement.gpus_per_set > 0 && !per_host_)
            own_gpus_ = ThisMachine::gpus(request.environment);
    }

    std::vector<NodeId> lay_out() {
        const std::optional<uint64_t> wanted = wanted_sets();
        const TaskCounts room = room_for(wanted);
        const uint64_t sets = sets_within(wanted, sum(room));
        const uint64_t quota = tasks_per_set(sets);
        uint64_t left = counts_.tasks.value_or(sets * quota);
        if (left > max_job_ranks || quota > max_node_ranks)
            throw Error(fmt::format("{} tasks are over the limits of {} in a job and {} on a host",
                                    left, max_job_ranks, max_node_ranks));
        placement_.tasks_per_set = static_cast<uint32_t>(quota);

        TaskCounts tasks;
        for (size_t host = 0; host < room.size(); ++host) {
            left -= tasks.emplace_back(std::min(left, room[host] * quota));
            if (request_.shared && tasks[host] > request_.hosts[host].slots)
                refuse(sets, sum(room));
        }
        const uint64_t turn = placement_.tasks_per_turn == 0 ? quota : placement_.tasks_per_turn;
        return rank_in_turns(tasks, [&](NodeId host, uint32_t round) {
            const auto of_set = [&](uint64_t size) {
                return std::min(turn, size - std::min(size, round * turn));
            };
            return static_cast<uint32_t>(tasks[host] / quota * of_set(quota) +
                                         of_set(tasks[host] % quota));
        });
    }

private:
    // Empty for as many as fit.
    std::optional<uint64_t> wanted_sets() const {
        std::optional<uint64_t> sets;
        if (counts_.total && counts_.total != even_share)
            sets = counts_.total;
        if (!counts_.tasks)
            return sets;
        const uint64_t needed = divided_up(*counts_.tasks, std::max(placement_.tasks_per_set, 1U));
        if (sets && placement_.tasks_per_set > 0 && *sets < needed)
            throw Error(fmt::format("{} resource sets of {} tasks do not make the {} of -p", *sets,
                                    placement_.tasks_per_set, *counts_.tasks));
        return std::min(sets.value_or(needed), needed);
    }

    // With -p and -r alone, the sets that there are share the tasks.
    uint64_t sets_within(std::optional<uint64_t> wanted, uint64_t room) const {
        const bool stretches = per_host_ && placement_.tasks_per_set == 0 &&
                               counts_.total.value_or(even_share) == even_share;
        if (room == 0 || (wanted > room && !stretches))
            refuse(wanted.value_or(1), room);
        return std::min(wanted.value_or(room), room);
    }

    uint64_t tasks_per_set(uint64_t sets) const {
        if (placement_.tasks_per_set > 0 || !counts_.tasks)
            return std::max(placement_.tasks_per_set, 1U);
        if (*counts_.tasks % sets != 0)
            throw Error(fmt::format("the {} tasks of -p do not divide evenly among {} resource "
                                    "sets; -a says how many each takes",
                                    *counts_.tasks, sets));
        return *counts_.tasks / sets;
    }

    static uint32_t fitting(uint32_t count, uint32_t size) {
        return size == even_share ? std::min(count, 1U) : count / size;
    }

    // `gpus` stands for a count that the host does not state.
    uint32_t room_on(const Host& host, std::optional<uint32_t> gpus) {
        const uint32_t size = placement_.set_size;
        const uint32_t gpus_each = placement_.gpus_per_set;
        const uint32_t cores = host.cores.value_or(host.slots);
        gpus = host.gpus ? host.gpus : gpus;
        if (!per_host_) {
            uint32_t room = fitting(cores, size);
            if (request_.shared)
                room = std::min(room, host.slots / std::max(placement_.tasks_per_set, 1U));
            return gpus && gpus_each > 0 ? std::min(room, fitting(*gpus, gpus_each)) : room;
        }
        // An allocation's slots may be tasks rather than cores, so they alone rule nothing out.
        const uint32_t most =
            host.cores || request_.shared ? cores : std::max(cores, machine_.count(Level::core));
        const uint64_t sets = *per_host_;
        const bool fits =
            sets * (size == even_share ? 1 : size) <= most &&
            (!gpus || sets * (gpus_each == even_share ? 0 : gpus_each) <= *gpus) &&
            (!request_.shared || sets * std::max(placement_.tasks_per_set, 1U) <= host.slots);
        return fits || placement_.oversubscribe ? *per_host_ : 0;
    }

    TaskCounts room_with(std::optional<uint32_t> gpus) {
        TaskCounts room;
        for (const Host& host : request_.hosts)
            room.push_back(room_on(host, gpus));
        return room;
    }

    TaskCounts room_for(std::optional<uint64_t> wanted) {
        TaskCounts room = room_with(own_gpus_);
        if (per_host_ || sum(room) >= wanted.value_or(1) || room.empty())
            return room;
        // A launch node need not have the GPUs of the others. A job mostly fills its hosts.
        const bool is_elsewhere = std::ranges::none_of(request_.hosts, [](const Host& host) {
            return host.gpus || find_host({machine_name()}, host.name);
        });
        if (own_gpus_ && is_elsewhere && !wanted)
            throw Error("jobshell cannot see the hosts' GPUs from here; say how many resource sets "
                        "there are with -n or -r");
        const auto even = static_cast<uint32_t>(divided_up(wanted.value_or(1), room.size()));
        if (placement_.oversubscribe) {
            room.assign(room.size(), even);
        } else if (own_gpus_ && is_elsewhere) {
            room = room_with(std::nullopt);
            for (uint32_t& sets : room)
                sets = std::min(sets, even);
        }
        return room;
    }

    [[noreturn]] void refuse(uint64_t sets, uint64_t room) const {
        const auto counted = [](uint32_t count, const char* noun) {
            return count == even_share ? fmt::format("all {}s", noun)
                                       : fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
        };
        throw DoesNotFit(fmt::format(
            "{} of {} and {}{} do not fit: the {} of {} can hold {}",
            counted(static_cast<uint32_t>(sets), "resource set"),
            counted(placement_.set_size, "core"), counted(placement_.gpus_per_set, "GPU"),
            per_host_ ? fmt::format(", {} on each host,", *per_host_) : "",
            counted(static_cast<uint32_t>(request_.hosts.size()), "host"), request_.origin, room));
    }

    const SetRequest& request_;
    const SetCounts& counts_;
    PlacementRequest& placement_;
    ThisMachine& machine_;
    std::optional<uint32_t> per_host_;
    std::optional<uint32_t> own_gpus_;
};

} // namespace

std::vector<NodeId> lay_out_sets(const SetRequest& request, PlacementRequest& placement,
                                 ThisMachine& machine) {
    return SetLayouter(request, placement, machine).lay_out();
}

} // namespace jobshell
