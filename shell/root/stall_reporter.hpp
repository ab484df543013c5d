#pragma once

#include "shell/tree/queries.hpp"

namespace jobshell {

// Finds out whom a stalled job is waiting for, by asking its nodes, and says so.
class StallReporter {
public:
    struct Actions {
        std::function<void(const std::string&)> say;
        std::function<void(const std::string& cause)> time_out;
        std::function<void(const FenceId&)> expect;
        std::function<void(question::Waits, OnAnswer)> ask;
    };

    StallReporter(const JobSpec& job, const TreeShape& shape, Actions actions)
        : job_(job), shape_(shape), actions_(std::move(actions)) {}

    void stalled(const task_event::Stalled& stall);
    void tell_what_ranks_wait_in();

private:
    using Stage = task_event::Stalled::Stage;

    bool is_news(const task_event::Stalled& stall);
    void tell(Stage stage, const std::string& subject, const std::string& detail);
    void tell_of_fence(Stage stage, const FenceId& fence, const Answer& answer);
    std::string describe(std::vector<RankWait> ranks) const;
    std::string describe_silent(const Answer& answer) const;

    const JobSpec& job_;
    const TreeShape& shape_;
    Actions actions_;
    std::map<std::pair<Stage, FenceId>, uint64_t> latest_rounds_; // by the fence with round 0
    std::pair<std::string, bool> last_told_; // who was missing, and whether from start-up
    unsigned warnings_of_gets_ = 0;
};

} // namespace jobshell
