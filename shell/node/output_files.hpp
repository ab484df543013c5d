#pragma once

#include "shell/node/line_labeller.hpp"
#include "shell/node/task_setup.hpp"
#include "support/process/writer.hpp"

namespace jobshell {

// Which of the root's streams takes a channel; none if it goes to a file.
std::optional<Channel> console_stream(const Stdio& stdio, Channel channel);

// The files of --output and --error. Every node empties its files before any node starts a task,
// and then only appends, so ranks and nodes may share one. A spawned job empties none.
struct OpenedOutput {
    struct Use {
        size_t file = 0;
        std::string label;
    };

    std::vector<Writer::File> files;
    std::map<std::pair<Rank, Channel>, Use> uses;
};

// This can block, so it is not for the loop.
OpenedOutput open_output_files(const JobSpec& job, const TaskSetup& tasks);

class OutputFiles {
public:
    OutputFiles(const Stdio& stdio, OpenedOutput opened, Writer& writer);

    bool takes(Rank rank, Channel channel) const { return uses_.contains({rank, channel}); }
    void write(const report::Output& output);

private:
    struct File {
        Writer::Target& target;
        LineLabeller labeller;
    };

    Writer& writer_;
    std::vector<File> files_;
    std::map<std::pair<Rank, Channel>, OpenedOutput::Use> uses_;
};

} // namespace jobshell
