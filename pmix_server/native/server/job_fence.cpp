#include "pmix_server/native/server/job_fence.hpp"

#include <sys/eventfd.h>

namespace jobshell::native {

JobFence::JobFence(Namespace& nspace, SharedMemory& memory, Values& values, Callback on_bell)
    : nspace_(nspace), memory_(memory), values_(values), barrier_(memory),
      bell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")),
      bell_watch_(nspace.loop(), bell_.get(), Watch::For::new_input, std::move(on_bell)) {
    bell_watch_.start();
}

void JobFence::pass_on_arrival() {
    if (!barrier_.all_arrived(passed_on_ + 1))
        return;
    const RankSet& everyone = nspace_.everyone();
    ++passed_on_;
    FenceStep step;
    step.id = {FrontEndKind::native, everyone, passed_on_};
    if (barrier_.collects(passed_on_))
        step.data = values_.collect(everyone);
    nspace_.enter_fence(std::move(step));
}

void JobFence::release() {
    if (barrier_.collects(passed_on_))
        values_.mark_shared();
    barrier_.release();
}

bool JobFence::has_entered(Rank rank, uint64_t round) const {
    return memory_.slot(nspace_.job().layout.local_rank_of(rank)).entered_round >= round;
}

void JobFence::list_waits(std::vector<Wait>& waits) const {
    memory_.check();
    for (uint32_t local = 0; local < memory_.local_size(); ++local) {
        const Slot& slot = memory_.slot(local);
        const uint64_t round = slot.entered_round;
        if (!barrier_.is_released(round))
            waits.push_back({nspace_.local_ranks()[local], "a fence",
                             FenceId{FrontEndKind::native, nspace_.everyone(), round},
                             slot.timed != 0});
    }
}

} // namespace jobshell::native
