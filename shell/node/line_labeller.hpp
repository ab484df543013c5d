#pragma once

#include "shell/tree/messages.hpp"

namespace jobshell {

// What stands before each of a task's lines, but for the time. Empty if the job has no labels.
std::string label_of(const JobSpec& job, const TaskFacts& task, Channel channel);

// Merges the output of many ranks into one stream. Without labels it adds no bytes. With labels,
// each line begins with its rank's label, and another rank's unfinished line is ended first.
class LineLabeller {
public:
    explicit LineLabeller(const Stdio& stdio)
        : labels_(stdio.label), timestamps_(stdio.timestamps) {}

    void append(JobId job, const report::Output& output, const std::string& label,
                std::string& stream);
    void append_own_lines(std::string_view lines, std::string& stream);

private:
    bool labels_;
    bool timestamps_;
    std::optional<std::tuple<JobId, Rank, Channel>> unfinished_;
};

} // namespace jobshell
