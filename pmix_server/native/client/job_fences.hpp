#pragma once

#include "pmix_server/native/client/fence_leader.hpp"

namespace jobshell::native {

// A rank's side of whole-job fences. Concurrent fences run in the order in which they were called.
class JobFences {
public:
    JobFences(const SharedMemory& memory, const Greeting& greeting, Channel& channel,
              KeyValues& values, uint32_t local_rank);

    uint64_t take_ticket() { return next_ticket_++; }
    pmix_status_t pass(uint64_t ticket, bool collect, std::optional<Duration> timeout);

    // Makes fences fail from now on, and wakes the one that waits.
    void cancel();

private:
    pmix_status_t pass_next_round(bool collect, std::optional<Duration> timeout);
    pmix_status_t sleep_until_released(Barrier::Clock::time_point start,
                                       std::optional<Duration> timeout);
    void leave_to_shell_if_all_arrived();

    const SharedMemory& memory_;
    Barrier barrier_;
    Channel& channel_;
    std::optional<FenceLeader> leader_; // if the job has other nodes
    uint32_t local_rank_;
    uint64_t round_;
    bool still_entered_; // still counted in `round_`, though that call has returned

    std::atomic<bool> cancelled_ = false;
    std::atomic<uint64_t> next_ticket_ = 0;
    std::mutex turn_mutex_;
    std::condition_variable turn_passed_;
    uint64_t turn_ = 0;
};

} // namespace jobshell::native
