#include "shell/cli/clients/pool_client.hpp"

#include "shell/cli/clients/connection.hpp"
#include "shell/placement/fit.hpp"
#include "shell/plan/describe.hpp"
#include "shell/plan/planner.hpp"
#include "shell/root/input_relay.hpp"
#include "shell/root/run_job.hpp"
#include "support/frame.hpp"
#include "support/installation.hpp"
#include "support/local_socket.hpp"
#include "support/process/own_process.hpp"

namespace jobshell {
namespace {

using control::Reply;

// Only the foreground process group may read a terminal, and the pool need not be in it.
class TerminalPump {
public:
    explicit TerminalPump(EventLoop& loop)
        : writable_(loop, pipe_.write_end.get(), Watch::For::writing, [this] { write_some(); }),
          reader_(loop, STDIN_FILENO, [this](std::string_view bytes) {
              unwritten_ = bytes;
              bytes.empty() ? pipe_.write_end.close() : writable_.start();
          }) {
        make_non_blocking(pipe_.write_end.get());
        reader_.read_next();
    }

    int fd() const { return pipe_.read_end.get(); }

private:
    void write_some() {
        const ssize_t count = write(pipe_.write_end.get(), unwritten_.data(), unwritten_.size());
        if (!unwritten_.erase(0, std::max<ssize_t>(count, 0)).empty())
            return;
        writable_.stop();
        reader_.read_next();
    }

    Pipe pipe_ = make_pipe();
    std::string unwritten_;
    Watch writable_;
    InputReader reader_;
};

Plan as_pool_plan(JobPlan plan, const ResolvedJob& job) {
    plan.explanation = job.explanation;
    TreePlan tree{.hosts = plan.hosts, .launcher = "pool", .starts_shells = false};
    return {std::move(tree), std::move(plan)};
}

Reply next_reply(int pool) {
    std::optional<Reply> reply = control::receive_reply(pool);
    if (!reply)
        throw Error("lost the pool before the job had ended");
    return std::move(*reply);
}

void send_streams(int pool, int input, const OpenedResults& files) {
    const control::Streams streams{files.report && files.report->fd,
                                   files.trace && files.trace->fd};
    std::vector descriptors{input, STDOUT_FILENO, STDERR_FILENO};
    for (const std::optional<Writer::File>* file : {&files.report, &files.trace})
        if (*file && (*file)->fd)
            descriptors.push_back((*file)->fd.get());
    local_socket::send_descriptors(pool, frame(control::Request(streams)), descriptors);
}

// Runs until the pool says that the job is done, or must be resolved again.
Reply stand_in_for(const ResolvedJob& job, const OpenedResults& files, int pool) {
    take_over_signals();
    control::send_request(pool, control::Submit{job, own_umask(), own_limits()});

    EventLoop loop;
    std::optional<TerminalPump> pump;
    bool is_announced = false;
    Reply reply;
    Watch replies(loop, pool, Watch::For::reading, [&] {
        reply = next_reply(pool);
        if (reply.kind != Reply::Kind::wants_streams)
            return loop.stop();
        if (!std::exchange(is_announced, true))
            write_all(STDERR_FILENO,
                      announcement(as_pool_plan(reply.plan.value_or(job.plan), job), job.request));
        if (!pump && job.request.input != JobRequest::Input::none && tcgetpgrp(STDIN_FILENO) >= 0)
            pump.emplace(loop);
        send_streams(pool, pump ? pump->fd() : STDIN_FILENO, files);
    });
    replies.start();
    const auto send_signal = [&](int number, pid_t sender) {
        note_signal(number, sender);
        control::send_request(pool, control::Signal{number, sender, sender == getpgrp()});
    };
    const SignalWatch signals(loop, forwarded_signals(), send_signal);
    const PendingSignalWatch stop(loop, SIGTSTP, [&] {
        send_signal(SIGTSTP, 0);
        stop_if_asked();
        send_signal(SIGCONT, 0);
    });
    loop.run();
    return reply;
}

// A jobshell that a task runs must not become the pool's client, and the task's PATH must find its
// usual mpirun.
void hide_pool(Environment& environment) {
    environment.erase(pool_variable);
    const std::string links = installation::private_file("bin") + ":";
    if (const auto path = environment.find("PATH"); path != environment.end())
        if (const size_t at = (":" + path->second).find(":" + links); at != std::string::npos)
            path->second.erase(at, links.size());
}

} // namespace

int submit_to_pool(const std::string& socket_name, const std::vector<std::string>& command,
                   JobRequest request, Caller caller) {
    const control::Enlist enlist{command, Clock::now().time_since_epoch().count()};
    const Fd pool = control::greet_root(local_socket::connect_to(socket_name));
    if (!pool)
        throw Error(std::string("the pool that ") + pool_variable +
                    " names has ended, or is another user's or on another machine");
    hide_pool(caller.environment);
    control::send_request(pool.get(), enlist);
    Reply reply = next_reply(pool.get());
    std::optional<OpenedResults> files;
    while (reply.resources) {
        request.placement.oversubscribe |= reply.oversubscribes;
        ResolvedJob job;
        try {
            const PlanningDeadline deadline(request.settings.timeouts.job);
            job = resolve(request, caller, *reply.resources);
            if (request.dry_run != JobRequest::DryRun::no) {
                control::send_request(pool.get(), control::Withdraw{});
                return show_dry_run(as_pool_plan(fit(job, *reply.resources), job), request);
            }
            if (!files)
                files = OpenedResults::open(job);
        } catch (const Error& error) {
            control::send_request(pool.get(), control::Withdraw{error.status(), error.what()});
            throw;
        }
        reply = stand_in_for(job, *files, pool.get());
    }
    return control::show_reply(reply);
}

} // namespace jobshell
