#include "pmix_server/native/server/job_fence.hpp"

#include <sys/eventfd.h>

namespace jobshell::native {

JobFence::JobFence(Namespace& nspace, SharedMemory& memory, Values& values, Callback on_bell)
    : nspace_(nspace), memory_(memory), values_(values), barrier_(memory),
      bell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")),
      bell_watch_(nspace.loop(), bell_.get(), Watch::For::new_input, std::move(on_bell)) {
    collective_.front_end = FrontEndKind::native;
    collective_.procs[nspace.job().id] = nspace.everyone();
    bell_watch_.start();
}

void JobFence::pass_on_arrival() {
    if (!barrier_.all_arrived(passed_on_ + 1))
        return;
    Arrival arrival{.job = nspace_.job().id, .lists_own_waits = true};
    if (barrier_.collects(++passed_on_))
        arrival.data = values_.collect_all();
    arrival.then = [this](const CollectiveResult& result) { release(result); };
    nspace_.exchange().collectives().enter(collective_, std::move(arrival));
}

void JobFence::release(const CollectiveResult& result) {
    if (result.status != CallStatus::done)
        return barrier_.abandon();
    values_.import(result.data);
    if (barrier_.collects(passed_on_))
        values_.mark_shared();
    barrier_.release();
}

bool JobFence::has_entered(Rank rank, uint64_t round) const {
    return memory_.slot(nspace_.job().layout.local_rank_of(rank)).entered_round >= round;
}

std::vector<Wait> JobFence::waits() const {
    memory_.check();
    barrier_.check_counter();
    std::vector<Wait> waits;
    for (uint32_t local = 0; local < memory_.local_size(); ++local) {
        const Slot& slot = memory_.slot(local);
        const uint64_t round = slot.entered_round;
        if (!barrier_.is_released(round))
            waits.push_back({nspace_.local_ranks()[local], "a fence",
                             collective_.seen_from(nspace_.job().id, round), slot.timed != 0});
    }
    return waits;
}

} // namespace jobshell::native
