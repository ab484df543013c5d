#include "shell/node/starter_process.hpp"

#include "support/text.hpp"

#include <array>

namespace jobshell {
namespace {

constexpr size_t kept_tail = 1000;
constexpr size_t lines_shown = 4;

} // namespace

StarterProcess::StarterProcess(EventLoop& loop, Children& children, const std::string& program,
                               const std::vector<std::string>& argv, const Environment& environment,
                               const std::string& input, Children::OnExit on_exit) {
    const Pipe in = make_pipe();
    write_all(in.write_end.get(), input);
    Pipe out = make_pipe();
    output_ = std::move(out.read_end);
    make_non_blocking(output_.get());
    readable_.emplace(loop, output_.get(), Watch::For::reading, [this] { read_more(); }).start();
    pid_ = children.start(
        {.program = program,
         .argv = argv,
         .environment = assignments(environment),
         .descriptors = {in.read_end.get(), out.write_end.get(), out.write_end.get()}},
        Guardian::Role::starter, std::move(on_exit));
}

bool StarterProcess::read_more() {
    std::array<char, 4096> block{};
    const ssize_t count = read(output_.get(), block.data(), block.size());
    if (count == 0)
        readable_.reset();
    if (count <= 0)
        return false;
    tail_.append(block.data(), count);
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kept_tail));
    return true;
}

std::string StarterProcess::last_output() {
    for (int reads = 0; reads < 16 && read_more();)
        ++reads;
    std::erase(tail_, '\r');
    std::vector<std::string> lines = split(tail_, '\n');
    std::erase(lines, "");
    std::string text;
    for (size_t line = lines.size() - std::min(lines.size(), lines_shown); line < lines.size();
         ++line)
        text += "\n  " + printable(lines[line], kept_tail);
    return text;
}

} // namespace jobshell
