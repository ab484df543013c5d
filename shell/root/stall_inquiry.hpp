#pragma once

#include "shell/plan/plan.hpp"
#include "shell/root/verdict.hpp"
#include "shell/tree/tree.hpp"

namespace jobshell {

// Finds out whom a stalled job is waiting for, by asking every node, and says so.
class StallInquiry {
public:
    using Say = std::function<void(const std::string&)>;

    StallInquiry(const JobPlan& plan, uint32_t shells, Tree& tree, Verdict& verdict, Say say);

    void stalled(const task_event::Stalled& stall);
    void tell_what_ranks_wait_in();
    // Calls back when all that the nodes had to report by now has been heard.
    void hear_from_all(const Callback& then);
    void answered(const report::Census& answer);
    void conclude(); // makes do without the answers of lost nodes

private:
    using Entries = std::vector<report::Census::Entry>;
    struct Census {
        uint32_t unanswered = 0;
        Entries entries;
        std::function<void(const Entries&)> on_complete;
    };

    void take_census(const std::optional<FenceId>& fence, std::function<void(const Entries&)> then);
    void complete(uint64_t ticket);
    bool is_news(const task_event::Stalled& stall);
    std::string describe(const Entries& entries) const;

    const JobPlan& plan_;
    uint32_t shells_;
    Tree& tree_;
    Verdict& verdict_;
    Say say_;
    std::map<std::pair<task_event::Stalled::Stage, RankSet>, uint64_t> latest_rounds_;
    std::pair<std::string, bool> last_told_; // who was missing, and whether from start-up
    unsigned warnings_of_gets_ = 0;
    std::map<uint64_t, Census> censuses_;
    uint64_t tickets_ = 0;
};

} // namespace jobshell
