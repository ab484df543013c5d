#include "shell/root/starters.hpp"

#include "personalities/program.hpp"
#include "shell/root/wording.hpp"
#include "shell/schedulers/commands.hpp"
#include "support/installation.hpp"
#include "support/process/own_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

namespace jobshell {
namespace {

constexpr size_t most_under_way = 64;
constexpr Duration least_parent_timeout{2000};
constexpr Duration time_to_end{3000};

void write_secret(const std::string& path, const std::string& secret) {
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (const int error = file ? write_all(file.get(), secret) : errno)
        throw system_error("cannot write the job's secret to " + printable(path, 4096), error);
}

// Adds the argument that tells a shell where to find the secret. Returns the secret's file, if one
// is needed.
std::string arrange_secret(Starters::LaunchRequest& request) {
    switch (secret_channel(request.launcher)) {
    case SecretChannel::standard_input:
        request.words.emplace_back(node_shell_words::secret_on_stdin);
        return "";
    case SecretChannel::environment:
        request.environment[node_shell_words::secret_variable] = request.secret;
        request.words.emplace_back(node_shell_words::secret_variable);
        return "";
    default:
        const std::string home = lookup(request.environment, "HOME").value_or(".");
        return request.words.emplace_back(std::filesystem::absolute(home) /
                                          (".jobshell-secret-" + random_hex(16)));
    }
}

std::string program_of(const StartCommand& command) {
    try {
        return find_program(command.argv.at(0), lookup(command.environment, "PATH"), "/");
    } catch (const Error& error) { // status 127 would blame the user's program
        throw Error(fmt::format(
            "cannot start jobshell on {}: {}{}", host_phrase(command.hosts), error.what(),
            command.argv[0] == "ssh" ? ""
                                     : "; --launcher ssh needs none of the scheduler's commands"));
    }
}

} // namespace

Starters::Starters(EventLoop& loop, Children& children, Guardian& guardian, LaunchRequest request,
                   Callback on_launch, Parents parents)
    : loop_(loop), children_(children), secret_(request.secret),
      channel_(secret_channel(request.launcher)), on_launch_(std::move(on_launch)),
      parents_(std::move(parents)), parents_overdue_(loop, [this] { take_back_all(); }),
      wind_down_deadline_(loop, [this] { std::exchange(on_ended_, [] {})(); }), planner_(loop) {
    request.words.insert(request.words.begin(), installation::executable());
    const std::string secret_file = secret_.empty() ? "" : arrange_secret(request);
    if (!secret_file.empty())
        guardian.track({{Leftover::Kind::file, secret_file}});
    planner_.run([this, request = std::move(request), secret_file]() -> Callback {
        if (!secret_file.empty())
            write_secret(secret_file, request.secret);
        const auto remote_argv = [&](const std::string& host) {
            return host.empty() ? request.words : concatenated(request.words, {host});
        };
        return [this, commands = start_commands(request.launcher, request.hosts, remote_argv,
                                                request.environment, request.remote_shell)] {
            for (const StartCommand& command : commands) {
                const std::string parent = parents_.of ? parents_.of(command.hosts.at(0)) : "";
                if (parent.empty())
                    waiting_.push_back(command);
                else
                    waiting_for_parent_.emplace(parent, command);
            }
            launch_more();
        };
    });
}

void Starters::launch_more() {
    while (!waiting_.empty() && under_way_ < most_under_way) {
        const StartCommand command = std::move(waiting_.front());
        waiting_.pop_front();
        launch(command);
    }
}

void Starters::launch(const StartCommand& command) {
    const std::string program = program_of(command);
    Starter& starter = starters_.emplace_back();
    starter.name = std::filesystem::path(program).filename();
    starter.silent_hosts = {command.hosts.begin(), command.hosts.end()};
    starter.process.emplace(loop_, children_, program, command.argv, command.environment,
                            channel_ == SecretChannel::standard_input ? secret_ + "\n" : "",
                            [this, &starter](const Children::Exit& exit) {
                                loop_.guard([&] { ended(starter, exit); });
                            });
    for (const std::string& host : command.hosts)
        starter_of_[host] = &starter;
    ++under_way_;
    ++running_;
    on_launch_();
}

std::string Starters::last_output(const std::string& host) {
    return has_launched(host) ? starter_of_.at(host)->process->last_output() : "";
}

void Starters::shell_connected(const std::string& host) {
    delegated_.erase(host);
    if (was_started_twice(host))
        std::erase_if(waiting_, [&](const StartCommand& each) { return each.hosts[0] == host; });
    if (has_launched(host)) {
        std::set<std::string>& silent = starter_of_.at(host)->silent_hosts;
        under_way_ -= silent.erase(host) > 0 && silent.empty() ? 1 : 0;
    }
    delegate_children_of(host);
    launch_more();
}

// A firewall between the nodes makes ssh hang. The root's first login shows how long one takes.
void Starters::delegate_children_of(const std::string& host) {
    if (!parent_timeout_)
        parent_timeout_ =
            std::max(least_parent_timeout, 3 * std::chrono::ceil<Duration>(Clock::now() - began_));
    while (auto entry = waiting_for_parent_.extract(host)) {
        const std::string child = entry.mapped().hosts.at(0);
        std::vector<std::string> argv = entry.mapped().argv;
        argv.at(0) = program_of(entry.mapped());
        delegated_.emplace(child, std::move(entry.mapped()));
        parents_.start(child, argv, secret_ + "\n");
        on_launch_();
    }
    if (!delegated_.empty())
        parents_overdue_.start(*parent_timeout_);
}

// If one node cannot log in to another, the rest probably cannot either, so the root starts them
// all.
void Starters::take_back(const std::string& host) {
    auto entry = delegated_.extract(host);
    if (!entry)
        return;
    taken_back_.insert(host);
    waiting_.push_back(std::move(entry.mapped()));
    for (auto& [parent, command] : std::exchange(waiting_for_parent_, {}))
        waiting_.push_back(std::move(command));
    launch_more();
}

void Starters::take_back_all() {
    while (!delegated_.empty()) {
        const std::string host = delegated_.begin()->first;
        parents_.stop_waiting_for(host);
        take_back(host);
    }
}

void Starters::ended(Starter& starter, const Children::Exit& exit) {
    --running_;
    if (on_ended_) {
        under_way_ -= secret_.empty() ? 1 : 0;
        launch_more();
        if (running_ == 0)
            wind_down_deadline_.start({});
    } else if (!starter.silent_hosts.empty()) {
        const std::vector hosts(starter.silent_hosts.begin(), starter.silent_hosts.end());
        throw Error(fmt::format("cannot start jobshell on {}: {} {}{}", host_phrase(hosts),
                                starter.name, outcome(exit.status, exit.signal),
                                last_output(hosts[0])));
    }
}

void Starters::when_ended(Callback on_ended) {
    on_ended_ = std::move(on_ended);
    wind_down_deadline_.start(time_to_end);
}

void Starters::wind_down(const std::set<std::string>& lost_hosts, Callback on_ended) {
    planner_.abandon();
    waiting_.clear();
    delegated_.clear();
    on_ended_ = std::move(on_ended);
    for (const Starter& starter : starters_)
        if (!starter.silent_hosts.empty() && starter.process)
            children_.signal(starter.process->pid(), SIGTERM);
    // A starter for a single host may never notice that its shell is lost, so end it. A shared
    // starter still serves other hosts.
    if (starters_.size() == starter_of_.size())
        for (const std::string& host : lost_hosts)
            if (has_launched(host))
                children_.signal(starter_of_.at(host)->process->pid(), SIGTERM);
    wind_down_deadline_.start(running_ == 0 ? Duration() : time_to_end);
}

} // namespace jobshell
