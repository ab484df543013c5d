#include "shell/placement/set_layout.hpp"

#include "shell/placement/turns.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

uint64_t divided_up(uint64_t count, uint64_t parts) {
    return (count + parts - 1) / parts;
}

class SetLayouter {
public:
    SetLayouter(const ResolvedJob& job, const Resources& resources, const std::vector<Host>& hosts,
                PlacementRequest& placement)
        : resources_(resources), hosts_(hosts), typical_(job.typical_host),
          counts_(job.request.mapping.sets), placement_(placement), per_host_(counts_.per_host),
          prefers_one_host_(resources.is_shared && job.request.mapping.prefers_one_host) {
        if (placement.sets_per_socket > 0 && !per_host_)
            per_host_ = placement.sets_per_socket * typical_.count(Level::socket);
        if (counts_.total == even_share && !per_host_)
            per_host_ = 1;
    }

    std::vector<NodeId> lay_out() {
        const std::optional<uint64_t> wanted = wanted_sets();
        TaskCounts room = room_for(wanted);
        const auto roomy =
            std::ranges::find_if(room, [&](uint32_t sets) { return sets >= wanted; });
        if (prefers_one_host_ && wanted && roomy != room.end())
            std::fill(room.begin(), roomy, 0);
        const uint64_t sets = sets_within(wanted, sum_of(room));
        const uint64_t quota = tasks_per_set(sets);
        uint64_t left = counts_.tasks.value_or(sets * quota);
        if (left > max_job_ranks || quota > max_node_ranks)
            throw Error(fmt::format("{} tasks are over the limits of {} in a job and {} on a host",
                                    left, max_job_ranks, max_node_ranks));
        placement_.tasks_per_set = static_cast<uint32_t>(quota);

        TaskCounts tasks;
        for (size_t host = 0; host < room.size(); ++host) {
            left -= tasks.emplace_back(std::min(left, room[host] * quota));
            if (resources_.is_shared && tasks[host] > hosts_[host].slots)
                refuse(sets, sum_of(room));
        }
        const uint64_t turn = placement_.tasks_per_turn == 0 ? quota : placement_.tasks_per_turn;
        return deal_in_turns(tasks, [&](NodeId host, uint32_t round) {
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

    // With only -p and -r, the tasks are divided among as many sets as fit.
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
        const uint64_t tasks = *counts_.tasks;
        if (tasks % sets == 0)
            return tasks / sets;
        // Dealing may leave the last set short, but no other.
        const uint64_t turn =
            placement_.tasks_per_turn > 0 ? placement_.tasks_per_turn : divided_up(tasks, sets);
        const uint64_t rest = tasks % (sets * turn);
        if (rest < (sets - 1) * turn || tasks <= (sets - 1) * turn)
            throw Error(fmt::format("the {} tasks of -p do not divide evenly among {} resource "
                                    "sets; -a says how many each takes",
                                    tasks, sets));
        return tasks / (sets * turn) * turn + turn;
    }

    static uint32_t fitting(uint32_t count, uint32_t size) {
        return size == even_share ? std::min(count, 1U) : count / size;
    }

    // `gpus` is the count to assume if the host states none.
    uint32_t room_on(const Host& host, std::optional<uint32_t> gpus) {
        const uint32_t size = placement_.set_size;
        const uint32_t gpus_each = placement_.gpus_per_set;
        const uint32_t cores = host.cores.value_or(host.slots);
        gpus = host.gpus ? host.gpus : gpus;
        if (!per_host_) {
            uint32_t room = fitting(cores, size);
            if (resources_.is_shared)
                room = std::min(room, host.slots / std::max(placement_.tasks_per_set, 1U));
            return gpus && gpus_each > 0 ? std::min(room, fitting(*gpus, gpus_each)) : room;
        }
        // An allocation's slots may count tasks rather than cores, so slots alone never rule a host
        // out.
        const uint32_t most = host.cores || resources_.is_shared
                                  ? cores
                                  : std::max(cores, typical_.count(Level::core));
        const uint64_t sets = *per_host_;
        const bool fits =
            sets * (size == even_share ? 1 : size) <= most &&
            (!gpus || sets * (gpus_each == even_share ? 0 : gpus_each) <= *gpus) &&
            (!resources_.is_shared || sets * std::max(placement_.tasks_per_set, 1U) <= host.slots);
        return fits || placement_.oversubscribe ? *per_host_ : 0;
    }

    TaskCounts room_with(std::optional<uint32_t> gpus) {
        TaskCounts room;
        for (const Host& host : hosts_)
            room.push_back(room_on(host, gpus));
        return room;
    }

    TaskCounts room_for(std::optional<uint64_t> wanted) {
        TaskCounts room = room_with(typical_.gpus);
        if (per_host_ || sum_of(room) >= wanted.value_or(1) || room.empty())
            return room;
        // A launch node may lack the compute nodes' GPUs. Then assume that the job fills its hosts,
        // as most do.
        const bool is_elsewhere =
            typical_.gpus && std::ranges::none_of(hosts_, [&](const Host& host) {
                return host.gpus || host.name == typical_.name;
            });
        if (is_elsewhere && !wanted)
            throw Error("jobshell cannot see the hosts' GPUs from here; say how many resource sets "
                        "there are with -n or -r");
        const auto even = static_cast<uint32_t>(divided_up(wanted.value_or(1), room.size()));
        if (placement_.oversubscribe) {
            room.assign(room.size(), even);
        } else if (is_elsewhere) {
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
            counted(static_cast<uint32_t>(hosts_.size()), "host"), resources_.origin, room));
    }

    const Resources& resources_;
    const std::vector<Host>& hosts_;
    const TypicalHost& typical_;
    const SetCounts& counts_;
    PlacementRequest& placement_;
    std::optional<uint32_t> per_host_;
    bool prefers_one_host_;
};

} // namespace

std::vector<NodeId> lay_out_sets(const ResolvedJob& job, const Resources& resources,
                                 const std::vector<Host>& hosts, PlacementRequest& placement) {
    return SetLayouter(job, resources, hosts, placement).lay_out();
}

} // namespace jobshell
