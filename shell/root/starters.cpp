#include "shell/root/starters.hpp"

#include "personalities/program.hpp"
#include "shell/installation.hpp"
#include "shell/process/own_process.hpp"
#include "shell/root/wording.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <filesystem>

namespace jobshell {
namespace {

constexpr size_t most_under_way = 64;
constexpr size_t kept_tail = 1000;
constexpr size_t lines_shown = 4;
constexpr Duration time_to_end{3000};

} // namespace

Starters::Starters(EventLoop& loop, Children& children, Guardian& guardian, const Request& request,
                   Callback on_launch)
    : loop_(loop), children_(children), secret_(request.contact.secret),
      channel_(secret_channel(request.launcher)), on_launch_(std::move(on_launch)),
      wind_down_deadline_(loop, [this] { std::exchange(on_ended_, [] {})(); }),
      first_launch_(loop, [this] { launch_more(); }) {
    Environment environment = request.environment;
    const std::vector<std::string> words{installation::executable(), node_shell_words::flag,
                                         request.contact.root.text(),
                                         std::to_string(request.contact.timeout.count()) + "ms",
                                         share_secret(environment, guardian)};
    const auto remote_argv = [&](const std::string& host) {
        std::vector<std::string> argv = words;
        if (!host.empty())
            argv.push_back(host);
        return argv;
    };
    for (StartCommand& command : start_commands(request.launcher, request.hosts, remote_argv,
                                                environment, request.remote_shell))
        waiting_.push_back(std::move(command));
    first_launch_.start({}); // from the loop, so that a failure finds those that did start
}

// Returns where a shell finds it.
std::string Starters::share_secret(Environment& environment, Guardian& guardian) {
    if (channel_ == SecretChannel::standard_input)
        return node_shell_words::secret_on_stdin;
    if (channel_ == SecretChannel::environment) {
        environment[node_shell_words::secret_variable] = secret_;
        return node_shell_words::secret_variable;
    }
    const std::string home = lookup(environment, "HOME").value_or(".");
    std::string path = std::filesystem::absolute(home) / (".jobshell-secret-" + random_hex(16));
    guardian.track({{Leftover::Kind::file, path}});
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (const int error = file ? write_all(file.get(), secret_) : errno)
        throw system_error("cannot write the job's secret to " + printable(path, 4096), error);
    return path;
}

void Starters::launch_more() {
    while (!waiting_.empty() && under_way_ < most_under_way) {
        const StartCommand command = std::move(waiting_.front());
        waiting_.pop_front();
        launch(command);
    }
}

void Starters::launch(const StartCommand& command) {
    std::string program;
    try {
        program = find_program(command.argv.at(0), lookup(command.environment, "PATH"), "/");
    } catch (const Error& error) { // 127 would speak of the user's program
        throw Error(fmt::format("cannot start jobshell on {}: {}", host_phrase(command.hosts),
                                error.what()));
    }
    const Pipe input = make_pipe();
    if (channel_ == SecretChannel::standard_input)
        write_all(input.write_end.get(), secret_ + "\n");
    Pipe output = make_pipe();
    make_non_blocking(output.read_end.get());

    Starter& starter = starters_.emplace_back();
    starter.name = std::filesystem::path(program).filename();
    starter.silent_hosts = {command.hosts.begin(), command.hosts.end()};
    starter.messages = std::move(output.read_end);
    starter.readable.emplace(loop_, starter.messages.get(), Watch::For::reading,
                             [&starter] { listen_to(starter); });
    starter.readable->start();
    starter.pid = children_.start(
        {.program = program,
         .argv = command.argv,
         .environment = assignments(command.environment),
         .descriptors = {input.read_end.get(), output.write_end.get(), output.write_end.get()}},
        Guardian::Role::starter, [this, &starter](const Children::Exit& exit) {
            loop_.guard([&] { ended(starter, exit); });
        });
    for (const std::string& host : command.hosts)
        starter_of_[host] = &starter;
    ++under_way_;
    ++running_;
    on_launch_();
}

bool Starters::listen_to(Starter& starter) {
    std::array<char, 4096> block{};
    const ssize_t count = read(starter.messages.get(), block.data(), block.size());
    if (count == 0)
        starter.readable.reset();
    if (count <= 0)
        return false;
    starter.tail.append(block.data(), count);
    starter.tail.erase(0, starter.tail.size() - std::min(starter.tail.size(), kept_tail));
    return true;
}

std::string Starters::last_output(const std::string& host) {
    if (!has_launched(host))
        return "";
    Starter& starter = *starter_of_.at(host);
    for (int reads = 0; reads < 16 && listen_to(starter);)
        ++reads;
    std::erase(starter.tail, '\r');
    std::vector<std::string> lines = split(starter.tail, '\n');
    std::erase(lines, "");
    std::string text;
    for (size_t line = lines.size() - std::min(lines.size(), lines_shown); line < lines.size();
         ++line)
        text += "\n  " + printable(lines[line], kept_tail);
    return text;
}

void Starters::shell_called(const std::string& host) {
    std::set<std::string>& silent = starter_of_.at(host)->silent_hosts;
    if (silent.erase(host) > 0 && silent.empty()) {
        --under_way_;
        launch_more();
    }
}

void Starters::ended(Starter& starter, const Children::Exit& exit) {
    --running_;
    if (on_ended_) {
        if (running_ == 0)
            wind_down_deadline_.start({});
    } else if (!starter.silent_hosts.empty()) {
        const std::vector hosts(starter.silent_hosts.begin(), starter.silent_hosts.end());
        throw Error(fmt::format("cannot start jobshell on {}: {} {}{}", host_phrase(hosts),
                                starter.name, outcome(exit.status, exit.signal),
                                last_output(hosts[0])));
    }
}

void Starters::wind_down(const std::set<std::string>& lost_hosts, Callback on_ended) {
    waiting_.clear();
    on_ended_ = std::move(on_ended);
    for (const Starter& starter : starters_)
        if (!starter.silent_hosts.empty() && starter.pid != 0)
            children_.signal(starter.pid, SIGTERM);
    // A starter of its own may never hear that a lost shell has gone. A shared one serves others.
    if (starters_.size() == starter_of_.size())
        for (const std::string& host : lost_hosts)
            if (has_launched(host))
                children_.signal(starter_of_.at(host)->pid, SIGTERM);
    wind_down_deadline_.start(running_ == 0 ? Duration() : time_to_end);
}

} // namespace jobshell
