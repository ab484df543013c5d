#include "shell/placement/turns.hpp"

#include <numeric>

namespace jobshell {

std::vector<uint32_t> deal_in_turns(size_t takers, const Turn& turn, uint64_t tasks) {
    std::vector<uint32_t> dealt;
    std::vector<uint32_t> open(takers);
    std::iota(open.begin(), open.end(), 0);
    for (uint32_t round = 0; !open.empty(); ++round) {
        std::erase_if(open, [&](uint32_t taker) {
            const auto count = std::min<uint64_t>(turn(taker, round), tasks - dealt.size());
            dealt.insert(dealt.end(), count, taker);
            return count == 0;
        });
    }
    return dealt;
}

std::vector<uint32_t> deal_in_turns(TaskCounts room, const Turn& turn, uint64_t tasks) {
    const auto within_room = [&](uint32_t taker, uint32_t round) {
        const uint32_t count = room[taker] == 0 ? 0 : std::min(room[taker], turn(taker, round));
        room[taker] -= count;
        return count;
    };
    return deal_in_turns(room.size(), within_room, tasks);
}

std::vector<uint32_t> deal_in_turns(TaskCounts room, uint32_t each_turn, uint64_t tasks) {
    return deal_in_turns(
        std::move(room), [=](uint32_t, uint32_t) { return each_turn; }, tasks);
}

TaskCounts count_by_taker(const std::vector<uint32_t>& takers, size_t count) {
    TaskCounts counts(count);
    for (const uint32_t taker : takers)
        ++counts[taker];
    return counts;
}

uint64_t sum_of(const TaskCounts& counts) {
    return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

} // namespace jobshell
