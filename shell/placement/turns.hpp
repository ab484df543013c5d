#pragma once

// Deals tasks in turns, to hosts, entries of a host list or resource sets.

#include "support/layout.hpp"

#include <functional>

namespace jobshell {

using TaskCounts = std::vector<uint32_t>;

// How many tasks a taker (a host, list entry or resource set) gets in a round.
using Turn = std::function<uint32_t(uint32_t taker, uint32_t round)>;

// Returns each task's taker. A taker that gets nothing in a round drops out. Dealing ends when all
// have dropped out, or after `tasks` tasks.
std::vector<uint32_t> deal_in_turns(size_t takers, const Turn& turn, uint64_t tasks);

// The same, for takers that get at most their `room`.
std::vector<uint32_t> deal_in_turns(TaskCounts room, const Turn& turn, uint64_t tasks = UINT64_MAX);
std::vector<uint32_t> deal_in_turns(TaskCounts room, uint32_t each_turn,
                                    uint64_t tasks = UINT64_MAX);

// How many of the tasks each taker has got.
TaskCounts count_by_taker(const std::vector<uint32_t>& takers, size_t count);

uint64_t sum_of(const TaskCounts& counts);

} // namespace jobshell
