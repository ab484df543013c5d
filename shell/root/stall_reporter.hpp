#pragma once

#include "shell/root/job_effects.hpp"

namespace jobshell {

// Finds out whom a stalled job is waiting for, by asking its nodes, and says so.
class StallReporter {
public:
    using OnTimeOut = std::function<void(const std::string& cause)>;

    StallReporter(const JobSpec& job, const TreeShape& shape, JobEffects& effects,
                  OnTimeOut on_time_out)
        : job_(job), shape_(shape), effects_(effects), on_time_out_(std::move(on_time_out)) {}

    void stalled(const task_event::Stalled& stall);
    void report_waits();

private:
    using Stage = task_event::Stalled::Stage;

    bool is_news(const task_event::Stalled& stall);
    void report_stall(Stage stage, const std::string& subject, const std::string& detail);
    void report_fence_stall(Stage stage, const FenceId& fence, const Answer& answer);
    std::string describe(std::vector<RankWait> ranks) const;
    std::string describe_silent(const Answer& answer) const;

    const JobSpec& job_;
    const TreeShape& shape_;
    JobEffects& effects_;
    OnTimeOut on_time_out_;
    // Keyed by the fence's id with round 0.
    std::map<std::pair<Stage, FenceId>, uint64_t> latest_rounds_;
    // The missing ranks, and whether the wait was in start-up.
    std::pair<std::string, bool> last_reported_;
    unsigned warnings_of_gets_ = 0;
};

} // namespace jobshell
