#include "shell/inspect/render.hpp"

#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell::inspect {
namespace {

constexpr size_t longest_name = 200;

std::vector<std::string> functions_of(const Stack& stack) {
    std::vector<std::string> functions;
    for (const Frame& frame : stack)
        functions.push_back(frame.function);
    return functions;
}

// Shows a line number for each library's last frame that has one, and wherever only the line
// differs from another stack with the same functions.
std::string path_text(const Stack& stack, const std::vector<const Stack*>& twins) {
    std::map<std::string, const Frame*> last_located;
    for (const Frame& frame : stack)
        if (frame.line != 0)
            last_located[frame.library] = &frame;
    std::string owner;
    std::vector<std::string> labels;
    for (const Frame& frame : stack) {
        const bool shows_line = last_located[frame.library] == &frame ||
                                std::ranges::any_of(twins, [&](const Stack* twin) {
                                    return (*twin)[&frame - stack.data()] != frame;
                                });
        if (frame.kind != Frame::Kind::call)
            owner += frame_label(frame) + ": ";
        else
            labels.push_back(shows_line ? frame_label(frame)
                                        : printable(frame.function, longest_name));
    }
    std::vector<std::string> parts;
    for (auto first = labels.begin(); first != labels.end();) {
        const auto end = std::find_if(first, labels.end(),
                                      [&](const std::string& label) { return label != *first; });
        parts.push_back(end - first == 1 ? *first
                                         : fmt::format("{} ({} times)", *first, end - first));
        first = end;
    }
    return owner + join(parts, " > ");
}

} // namespace

std::string ranks_label(const RankSet& ranks, const JobNames& job) {
    return ranks.phrase() +
           (ranks.size() == 1 ? " on " + job.host_of(ranks.ranges()[0].first) : "");
}

std::string frame_label(const Frame& frame) {
    std::string label = printable(frame.function, longest_name);
    if (frame.kind != Frame::Kind::call)
        return (frame.kind == Frame::Kind::thread ? "thread " : "process ") + label;
    if (frame.line != 0)
        label +=
            fmt::format(" ({}:{}{})", printable(frame.file), frame.line,
                        frame.last_line > frame.line ? fmt::format("-{}", frame.last_line) : "");
    return label;
}

std::string stack_text(const Stack& stack) {
    return path_text(stack, {});
}

std::string stacks_text(const Findings& findings, const JobNames& job) {
    const std::vector<StackTree::Group> groups = findings.stacks.groups();
    std::map<std::vector<std::string>, std::vector<const Stack*>> twins;
    for (const StackTree::Group& group : groups)
        twins[functions_of(group.stack)].push_back(&group.stack);

    std::vector<std::pair<std::string, std::string>> rows;
    rows.reserve(groups.size() + findings.notes.size());
    for (const StackTree::Group& group : groups)
        rows.emplace_back(ranks_label(group.ranks, job),
                          path_text(group.stack, twins[functions_of(group.stack)]));
    for (const auto& [note, ranks] : findings.notes)
        rows.emplace_back(ranks_label(ranks, job), printable(note, 1000));

    constexpr size_t widest_column = 36; // one long list of ranks need not push all the rest aside
    size_t width = 0;
    for (const auto& [ranks, what] : rows)
        width = std::max(width, ranks.size() <= widest_column ? ranks.size() : 0);
    std::string text;
    for (const auto& [ranks, what] : rows)
        text += fmt::format("{:{}}  {}\n", ranks, width, what);
    return text;
}

} // namespace jobshell::inspect
