#pragma once

#include "shell/node/line_labeller.hpp"
#include "shell/plan/plan.hpp"
#include "shell/process/writer.hpp"

#include <sys/types.h>

namespace jobshell {

// Which of the root's streams takes a channel; none if it goes to a file.
std::optional<Channel> console_stream(const Stdio& stdio, Channel channel);

// The files of --output and --error. Every node empties its files before any node starts a task,
// and then only appends, so ranks and nodes may share one.
class OutputFiles {
public:
    OutputFiles(const JobPlan& plan, const std::vector<Rank>& ranks, Writer& writer);

    bool takes(Rank rank, Channel channel) const { return targets_.contains({rank, channel}); }

    void write(const report::Output& output);

private:
    struct File {
        Writer::Target& target;
        LineLabeller labeller;
    };

    File& open_file(const std::string& path, bool labels);

    Writer& writer_;
    std::map<std::pair<dev_t, ino_t>, File> files_;
    std::map<std::pair<Rank, Channel>, File*> targets_;
};

} // namespace jobshell
