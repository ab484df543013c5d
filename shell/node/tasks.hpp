#pragma once

#include "shell/tree/messages.hpp"
#include "support/process/children.hpp"
#include "support/process/worker.hpp"

#include <array>

namespace jobshell {

// One job's processes on one node: starts them, signals them, and tells when each has ended.
class Tasks {
public:
    struct Start {
        Launch launch;
        std::array<Fd, 4> descriptors;
        std::shared_ptr<const void> keep_alive; // what the launch points into
    };
    struct Handlers {
        std::function<Start(uint32_t local_rank)> prepare;
        std::function<void(report::TaskExit, const rusage&)> ended;
        std::function<void(const Report&)> report; // Started, Survivors and Stage::idle
    };

    Tasks(EventLoop& loop, Children& children, Worker& worker, std::vector<Rank> ranks,
          Duration time_to_die, Handlers handlers);
    ~Tasks(); // kills those that still run
    Tasks(const Tasks&) = delete;
    Tasks& operator=(const Tasks&) = delete;

    void start_more();
    void signal(int number);
    void suspend();
    void resume();
    // Starts no more tasks, and signals those that run. `before_signal` is called after the tasks
    // that were already dying have been identified.
    void end(int signal, const Callback& before_signal);
    void reap_if_dying(Rank rank);

    std::map<Rank, pid_t> running() const;
    pid_t pid_of(Rank rank) const; // 0 unless it runs
    const std::vector<int>& pids() const {
        return pids_;
    } // by local rank, also of those that ended
    bool were_ended() const { return ending_; }
    bool has_survivors() const { return has_survivors_; }
    bool any_started() const { return next_ > 0; }
    bool has_group(pid_t group) const { return std::ranges::count(pids_, group) > 0; }

private:
    struct Task {
        uint32_t local_rank = 0;
        std::shared_ptr<PendingChild> child;
        Clock::time_point started = Clock::now();
        std::chrono::system_clock::time_point start_time = std::chrono::system_clock::now();
        bool is_starting = true;
        bool ended_by_jobshell = false;
        std::optional<Error> start_error;
        std::optional<Children::Exit> exit;
    };

    void start_task(uint32_t local_rank);
    void executed(Rank rank, const std::optional<Error>& error);
    void conclude_if_ended(Rank rank);
    void report_progress();
    void give_up_on_survivors();

    EventLoop& loop_;
    Children& children_;
    Worker& worker_;
    std::vector<Rank> ranks_;
    Duration time_to_die_;
    Handlers handlers_;
    // Null once destroyed, for late exits.
    std::shared_ptr<Tasks*> self_ = std::make_shared<Tasks*>(this);

    std::map<Rank, Task> tasks_;          // from being queued until they have been reported
    std::vector<int> pids_;               // by local rank
    std::vector<pid_t> signalled_groups_; // those that may still have a process
    uint32_t next_ = 0;
    uint32_t starting_ = 0;
    bool suspended_ = false;
    bool ending_ = false;
    bool has_survivors_ = false;
    bool reported_started_ = false;
    bool reported_idle_ = false;
    Timer next_idle_check_;
    Timer kill_deadline_;
};

} // namespace jobshell
