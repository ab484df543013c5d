#include "pmix_server/native/client/job_fences.hpp"

#include <sys/eventfd.h>

namespace jobshell::native {

using Outcome = Barrier::Outcome;
using Notice = request::Notice;

JobFences::JobFences(const SharedMemory& memory, const Greeting& greeting, Channel& channel,
                     uint32_t local_rank)
    : memory_(memory), barrier_(memory, static_cast<Barrier::Pace>(greeting.welcome.pace)),
      channel_(channel),
      bell_(greeting.welcome.local_size < greeting.welcome.job_size ? greeting.bell.get() : -1),
      local_rank_(local_rank), round_(memory.slot(local_rank).entered_round),
      still_entered_(!barrier_.is_released(round_)) {}

pmix_status_t JobFences::pass(uint64_t ticket, bool collect, std::optional<Duration> timeout) {
    std::unique_lock lock(turn_mutex_);
    turn_passed_.wait(lock, [&] { return turn_ == ticket; });
    // Holding the lock is what keeps the turn; a Damaged from below must not keep it too.
    ++turn_;
    turn_passed_.notify_all();
    return pass_next_round(collect, timeout);
}

pmix_status_t JobFences::pass_next_round(bool collect, std::optional<Duration> timeout) {
    if (barrier_.is_abandoned())
        return PMIX_ERR_UNREACH;
    if (!std::exchange(still_entered_, false) &&
        barrier_.arrive(local_rank_, ++round_, collect, timeout.has_value())) {
        if (bell_ >= 0)
            eventfd_write(bell_, 1);
        else
            barrier_.release();
    }
    if (barrier_.wait_briefly(round_) == Outcome::released)
        return PMIX_SUCCESS;

    const pmix_status_t status = sleep_until_released(timeout);
    if (status != PMIX_SUCCESS) {
        if (barrier_.withdraw(local_rank_, round_))
            --round_;
        else
            still_entered_ = true;
    }
    return status;
}

pmix_status_t JobFences::sleep_until_released(std::optional<Duration> timeout) {
    constexpr Duration longest_sleep = std::chrono::seconds(2); // then looks for damage
    const auto start = Barrier::Clock::now();
    bool told_shell = false;
    for (Barrier::Clock::duration waited{}; !cancelled_; waited = Barrier::Clock::now() - start) {
        if (timeout && waited >= *timeout)
            return PMIX_ERR_TIMEOUT;
        if (waited >= long_wait && !std::exchange(told_shell, true))
            channel_.tell(Notice{Notice::Of::long_fence});
        Barrier::Clock::duration nap = told_shell ? longest_sleep : long_wait - waited;
        if (timeout)
            nap = std::min(nap, *timeout - waited);
        const Outcome outcome = barrier_.sleep(round_, nap);
        if (outcome != Outcome::waiting)
            return outcome == Outcome::released ? PMIX_SUCCESS : PMIX_ERR_UNREACH;
        memory_.check();
    }
    return PMIX_ERR_LOST_CONNECTION;
}

void JobFences::cancel() {
    cancelled_ = true;
    if (const std::unique_lock idle(turn_mutex_, std::try_to_lock); !idle)
        barrier_.wake_sleepers();
}

} // namespace jobshell::native
