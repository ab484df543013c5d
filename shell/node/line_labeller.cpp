#include "shell/node/line_labeller.hpp"

#include <utility>

namespace jobshell {

void LineLabeller::append(const report::Output& output, std::string& stream) {
    const std::pair source(output.rank, output.channel);
    if (labels_) {
        const std::string label = std::to_string(output.rank) + ": ";
        if (unfinished_ && unfinished_ != source)
            stream += '\n';
        bool continues = unfinished_ == source;
        for (std::string_view rest = output.bytes; !rest.empty(); continues = false) {
            const size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
            stream.append(continues ? std::string_view() : label).append(rest.substr(0, length));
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
