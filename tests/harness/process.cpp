#include "harness/process.hpp"

#include "support/error.hpp"
#include "support/libc.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace jobshell::test {
namespace {

std::vector<char*> pointers(Words& words) {
    std::vector<char*> result;
    for (std::string& word : words)
        result.push_back(word.data());
    result.push_back(nullptr);
    return result;
}

// Whatever started the tests must not show through: no descriptor, no signal setting.
[[noreturn]] void become(const Command& command) {
    libc::close_from(STDERR_FILENO + 1);
    for (int number = 1; number < NSIG; ++number)
        std::signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);

    Words argv = command.argv;
    Words variables = assignments(command.environment);
    std::vector<char*> envp = pointers(variables);
    environ = envp.data();
    if (chdir(command.directory.c_str()) == 0)
        execvp(argv.front().c_str(), pointers(argv).data());
    perror(argv.front().c_str());
    _exit(exit_status::not_found);
}

std::string excerpt(const std::string& text) {
    constexpr size_t limit = 3000;
    return text.size() <= limit ? text : text.substr(0, limit) + "[...]\n";
}

bool read_into(std::string& text, Fd& source, const pollfd& polled) {
    if (polled.revents == 0)
        return false;
    std::array<char, 65536> buffer;
    const ssize_t size = read(source.get(), buffer.data(), buffer.size());
    if (size > 0)
        text.append(buffer.data(), size);
    else
        source.close();
    return true;
}

} // namespace

Words operator+(Words left, const Words& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

Words lines(std::string_view text) {
    Words result = split(text, '\n');
    if (text.ends_with('\n'))
        result.pop_back();
    return result;
}

Words sorted_lines(std::string_view text) {
    Words result = lines(text);
    std::sort(result.begin(), result.end());
    return result;
}

size_t occurrences(std::string_view text, std::string_view part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + part.size()))
        ++count;
    return count;
}

Process::Process(const Command& command, Observer observer)
    : argv_(command.argv), observer_(std::move(observer)) {
    if (command.on_terminal)
        start_on_terminal(command);
    else
        start_on_pipes(command);
}

Process::~Process() {
    if (ended_)
        return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Process::start_on_pipes(const Command& command) {
    const Fd input(checked(libc::memory_file("input"), "memfd_create"));
    write_all(input.get(), command.input);
    lseek(input.get(), 0, SEEK_SET);
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    pid_ = checked(fork(), "fork");
    if (pid_ == 0) {
        setsid();
        dup2(input.get(), STDIN_FILENO);
        dup2(out.write_end.get(), STDOUT_FILENO);
        dup2(err.write_end.get(), STDERR_FILENO);
        become(command);
    }
    out_ = std::move(out.read_end);
    err_ = std::move(err.read_end);
}

void Process::start_on_terminal(const Command& command) {
    int master = -1;
    const winsize size{.ws_row = 50, .ws_col = 500};
    pid_ = checked(forkpty(&master, nullptr, nullptr, &size), "forkpty");
    if (pid_ == 0)
        become(command);
    out_ = Fd(master);
}

bool Process::collect(int timeout_ms) {
    std::array<pollfd, 2> polled{{{out_.get(), POLLIN, 0}, {err_.get(), POLLIN, 0}}};
    poll(polled.data(), polled.size(), out_ || err_ ? timeout_ms : std::min(timeout_ms, 1));
    const bool got_out = read_into(result_.out, out_, polled[0]);
    return read_into(result_.err, err_, polled[1]) || got_out;
}

bool Process::running() {
    int status = 0;
    if (!ended_ && waitpid(pid_, &status, WNOHANG) == pid_) {
        ended_ = true;
        result_.signalled = WIFSIGNALED(status);
        result_.status =
            WIFEXITED(status) ? WEXITSTATUS(status) : exit_status::signal_base + WTERMSIG(status);
        while (collect(0)) {
        }
    }
    return !ended_;
}

void Process::signal(int number) const {
    if (ended_)
        throw Error("cannot signal a command that has ended\n" + describe());
    kill(pid_, number);
}

void Process::type(std::string_view keys) const {
    write_all(terminal(), keys);
}

void Process::wait_until(const std::function<bool()>& condition, const std::string& what) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline)
            throw Error("gave up waiting for " + what + "\n" + describe());
        collect(10);
    }
    observer_(describe());
}

void Process::wait_for(const std::string& stream, const std::string& text, size_t times) {
    const auto shown = [&] { return occurrences(stream, text) >= times; };
    wait_until([&] { return shown() || !running(); }, "'" + text + "'");
    if (!shown())
        throw Error("the command ended without printing '" + text + "'\n" + describe());
}

void Process::wait_for_out(const std::string& text, size_t times) {
    wait_for(result_.out, text, times);
}

void Process::wait_for_err(const std::string& text, size_t times) {
    wait_for(result_.err, text, times);
}

Result Process::wait() {
    wait_until([this] { return !running(); }, "the command to end");
    return result_;
}

std::string Process::describe() const {
    return "$ " + excerpt(join(argv_, " ")) + "\n" +
           (ended_ ? "status " + std::to_string(result_.status) : "still running") + "\nstdout:\n" +
           excerpt(result_.out) + "stderr:\n" + excerpt(result_.err);
}

} // namespace jobshell::test
