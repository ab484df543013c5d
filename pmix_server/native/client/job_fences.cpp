#include "pmix_server/native/client/job_fences.hpp"

#include "pmix_server/native/shared/log_tail.hpp"

namespace jobshell::native {

using Outcome = Barrier::Outcome;
using Notice = request::Notice;

JobFences::JobFences(const SharedMemory& memory, const Greeting& greeting, Channel& channel,
                     KeyValues& values, uint32_t local_rank)
    : memory_(memory), barrier_(memory, static_cast<Barrier::Pace>(greeting.welcome.pace)),
      channel_(channel), local_rank_(local_rank), round_(memory.slot(local_rank).entered_round),
      still_entered_(!barrier_.is_released(round_)) {
    if (greeting.wake_shell)
        leader_.emplace(memory, greeting, values);
}

pmix_status_t JobFences::pass(uint64_t ticket, bool collect, std::optional<Duration> timeout) {
    std::unique_lock lock(turn_mutex_);
    turn_passed_.wait(lock, [&] { return turn_ == ticket; });
    // Advance the turn now. The lock alone excludes the next caller, so an exception below cannot
    // block later fences.
    ++turn_;
    turn_passed_.notify_all();
    return pass_next_round(collect, timeout);
}

pmix_status_t JobFences::pass_next_round(bool collect, std::optional<Duration> timeout) {
    if (barrier_.is_abandoned())
        return PMIX_ERR_UNREACH;
    const auto start = leader_ ? std::optional(Barrier::Clock::now()) : std::nullopt;
    if (!std::exchange(still_entered_, false)) {
        ++round_;
        if (leader_)
            mark_unshared(memory_, local_rank_, round_);
        const bool is_last = barrier_.arrive(local_rank_, round_, collect, timeout.has_value());
        if (is_last && leader_)
            leader_->lead(round_, timeout);
        else if (is_last)
            barrier_.release(round_);
    }
    if (barrier_.wait_briefly(round_) == Outcome::released)
        return PMIX_SUCCESS;

    const pmix_status_t status =
        sleep_until_released(start.value_or(Barrier::Clock::now()), timeout);
    if (status == PMIX_SUCCESS)
        return status;
    still_entered_ = !barrier_.withdraw(local_rank_, round_);
    if (still_entered_)
        leave_to_shell_if_all_arrived();
    else
        --round_;
    return status;
}

// The round's leader may have stopped or died.
void JobFences::leave_to_shell_if_all_arrived() {
    if (leader_ && barrier_.all_arrived(round_))
        leader_->leave_to_shell(round_);
}

pmix_status_t JobFences::sleep_until_released(Barrier::Clock::time_point start,
                                              std::optional<Duration> timeout) {
    constexpr Duration longest_sleep = std::chrono::seconds(2); // then looks for damage
    bool notified_shell = false;
    while (!cancelled_) {
        const auto waited = Barrier::Clock::now() - start;
        if (timeout && waited >= *timeout)
            return barrier_.is_released(round_) ? PMIX_SUCCESS : PMIX_ERR_TIMEOUT;
        if (waited >= long_wait)
            leave_to_shell_if_all_arrived();
        if (waited >= long_wait && !std::exchange(notified_shell, true))
            channel_.send_notice(Notice{Notice::Of::long_fence});
        Barrier::Clock::duration nap = notified_shell ? longest_sleep : long_wait - waited;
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
    if (const std::unique_lock idle(turn_mutex_, std::try_to_lock); !idle) {
        barrier_.wake_sleepers();
        if (leader_)
            leader_->cancel();
    }
}

} // namespace jobshell::native
