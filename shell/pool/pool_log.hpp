#pragma once

#include "shell/plan/plan.hpp"
#include "shell/process/writer.hpp"

namespace jobshell {

// What a pool tells its user: messages, the status line of -v, and the report. Each job's entry is
// written as it ends, so the pool does not grow with their number.
class PoolLog {
public:
    struct Counts {
        size_t running = 0;
        size_t waiting = 0;
    };
    struct Entry {
        std::string job_id;
        std::vector<std::string> words;
        const JobPlan* plan = nullptr; // none if it never started
        int status = 0;
        std::chrono::duration<double> wait{};
        std::chrono::duration<double> run{};
    };

    PoolLog(EventLoop& loop, const std::string& pool_id, std::optional<Writer::File> report,
            bool shows_progress);

    void say(const std::string& message);
    void show(Counts counts);
    void job_ended(const Entry& entry);
    void set_deadline(const OutputDeadline& deadline);

    // `then` learns whether all was written.
    void close(int status, uint64_t slots, std::function<void(bool)> then);

private:
    void draw();
    void tell_if_written();

    Writer console_;
    Writer::Target& stderr_;
    Writer file_;
    Writer::Target* report_;
    bool shows_progress_;
    Clock::time_point start_ = Clock::now();
    Counts counts_;
    uint64_t done_ = 0;
    uint64_t failed_ = 0;
    double task_seconds_ = 0;
    bool lost_report_ = false;
    std::function<void(bool)> on_written_;
    Timer next_drawing_;
};

} // namespace jobshell
