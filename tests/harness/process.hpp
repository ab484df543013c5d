#pragma once

#include "support/environment.hpp"
#include "support/fd.hpp"

#include <chrono>
#include <functional>
#include <optional>

namespace jobshell::test {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);
Words lines(std::string_view text);
Words sorted_lines(std::string_view text);
size_t occurrences(std::string_view text, std::string_view part);

// Long enough that only a hang reaches it, even on a busy machine.
constexpr std::chrono::seconds patience{120};

struct Result {
    int status = 0;         // as a shell gives it: 128 + N after signal N
    bool signalled = false; // the command itself died of that signal
    std::string out;
    std::string err;
};

struct Command {
    Words argv;
    Environment environment;
    std::string directory;
    std::string input;        // becomes a regular file on stdin
    bool on_terminal = false; // a new controlling terminal is stdin, stdout and stderr instead
};

// A command that runs in a session of its own, and is killed if it outlives this object.
// Every wait collects its output meanwhile, and throws when patience runs out.
class Process {
public:
    // `observer` is told of each wait's end, so that a failed check can show what happened.
    using Observer = std::function<void(const std::string& description)>;

    Process(const Command& command, Observer observer);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    pid_t pid() const { return pid_; }
    const std::string& out() const { return result_.out; } // on a terminal, all that it shows
    const std::string& err() const { return result_.err; }
    bool running();

    void signal(int number) const;
    int terminal() const { return out_.get(); }
    void type(std::string_view keys) const;

    void wait_until(const std::function<bool()>& condition, const std::string& what);
    void wait_for_out(const std::string& text, size_t times = 1);
    void wait_for_err(const std::string& text, size_t times = 1);
    Result wait();

private:
    void start_on_pipes(const Command& command);
    void start_on_terminal(const Command& command);
    bool collect(int timeout_ms);
    void wait_for(const std::string& stream, const std::string& text, size_t times);
    std::string describe() const;

    Words argv_;
    Observer observer_;
    pid_t pid_ = -1;
    bool ended_ = false;
    Fd out_;
    Fd err_;
    Result result_;
};

} // namespace jobshell::test
