#pragma once

#include "shell/model/plan.hpp"
#include "support/process/writer.hpp"

namespace jobshell {

// What a pool tells its user: messages, counts of jobs, and the report. Each job's entry is
// written as it ends, so the pool does not grow with their number.
class PoolLog {
public:
    struct Counts {
        size_t running = 0;
        size_t waiting = 0;
    };
    struct EndedJob {
        std::string job_id;
        std::vector<std::string> command;
        uint32_t tasks = 0; // 0 if it never started
        std::vector<std::string> hosts;
        int status = 0;
        std::string cause;
        bool was_interrupted = false; // by a signal, of which the user has been told
        uint64_t peak_memory_bytes = 0;
        std::chrono::duration<double> wait{};
        std::chrono::duration<double> run{};
    };

    PoolLog(EventLoop& loop, const std::string& pool_id, std::optional<Writer::File> report,
            bool is_verbose);

    void say(const std::string& message);
    void show(Counts counts);
    void job_ended(const EndedJob& job);
    uint64_t done() const { return done_; }
    uint64_t failed() const { return failed_; }
    // "2 running, 300 waiting, 5 done, 1 failed"
    std::string counts_text(Counts counts) const;
    void set_deadline(const OutputDeadline& deadline);

    // `then` is told whether everything was written.
    void close(int status, uint64_t slots, std::function<void(bool)> then);

private:
    void say_counts();
    void notify_if_written();

    Writer console_;
    Writer::Target& stderr_;
    Writer file_;
    Writer::Target* report_;
    bool is_verbose_;
    bool shows_progress_;
    Clock::time_point start_ = Clock::now();
    Counts counts_;
    uint64_t done_ = 0;
    uint64_t failed_ = 0;
    std::vector<std::string> failures_; // a line for each of the first few failed jobs
    uint64_t unlisted_failures_ = 0;
    double task_seconds_ = 0;
    bool lost_report_ = false;
    std::function<void(bool)> on_written_;
    Timer next_counts_;
};

} // namespace jobshell
