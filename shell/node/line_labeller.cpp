#include "shell/node/line_labeller.hpp"

#include <array>
#include <ctime>
#include <utility>

namespace jobshell {
namespace {

std::string time_text() {
    const std::time_t now = std::time(nullptr);
    std::array<char, 32> text{};
    const std::string line = ctime_r(&now, text.data());
    return line.substr(0, line.size() - 1);
}

} // namespace

std::string label_of(const JobSpec& job, const TaskFacts& task, Channel channel) {
    const Stdio& stdio = job.plan.stdio;
    if (!stdio.label)
        return "";
    const std::string& pattern = channel == Channel::out ? stdio.output_label : stdio.error_label;
    return (job.spawn_number > 0 ? "job " + std::to_string(job.spawn_number) + " " : "") +
           fill_template(pattern, task);
}

void LineLabeller::append(JobId job, const report::Output& output, const std::string& label,
                          std::string& stream) {
    const std::tuple source(job, output.rank, output.channel);
    if (labels_) {
        const std::string prefix = timestamps_ ? time_text() + label : label;
        if (unfinished_ && unfinished_ != source)
            stream += '\n';
        bool continues = unfinished_ == source;
        for (std::string_view rest = output.bytes; !rest.empty(); continues = false) {
            const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
            stream.append(continues ? std::string_view() : prefix).append(rest.substr(0, length));
            rest.remove_prefix(length);
        }
    } else {
        stream += output.bytes;
    }
    unfinished_ = output.bytes.ends_with('\n') ? std::nullopt : std::optional(source);
}

void LineLabeller::append_own_lines(std::string_view lines, std::string& stream) {
    if (std::exchange(unfinished_, std::nullopt))
        stream += '\n';
    stream += lines;
}

} // namespace jobshell
