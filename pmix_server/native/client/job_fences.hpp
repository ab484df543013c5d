#pragma once

#include "pmix_server/native/client/channel.hpp"

namespace jobshell::native {

// A rank's way through whole-job fences. Overlapping ones take their turns in the order in which
// they were called.
class JobFences {
public:
    JobFences(const SharedMemory& memory, const Greeting& greeting, Channel& channel,
              uint32_t local_rank);

    uint64_t take_ticket() { return next_ticket_++; }
    pmix_status_t pass(uint64_t ticket, bool collect, std::optional<Duration> timeout);

    // Makes fences fail from now on, and wakes the one that waits.
    void cancel();

private:
    pmix_status_t pass_next_round(bool collect, std::optional<Duration> timeout);
    pmix_status_t sleep_until_released(std::optional<Duration> timeout);

    const SharedMemory& memory_;
    Barrier barrier_;
    Channel& channel_;
    int bell_; // -1 if the job has no other node
    uint32_t local_rank_;
    uint64_t round_;
    bool still_entered_; // in `round_`, though the call that entered it has returned

    std::atomic<bool> cancelled_ = false;
    std::atomic<uint64_t> next_ticket_ = 0;
    std::mutex turn_mutex_;
    std::condition_variable turn_passed_;
    uint64_t turn_ = 0;
};

} // namespace jobshell::native
