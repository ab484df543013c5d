#include "shell/run/run_job.hpp"

#include "shell/control/inspection_service.hpp"
#include "shell/process/own_process.hpp"
#include "shell/run/slot_claim.hpp"

namespace jobshell {

std::vector<Limit> own_limits() {
    std::vector<Limit> limits;
    for (int resource = 0; resource < RLIMIT_NLIMITS; ++resource) {
        rlimit limit = callers_file_limit();
        if (resource != RLIMIT_NOFILE)
            getrlimit(static_cast<decltype(RLIMIT_AS)>(resource), &limit);
        limits.push_back({resource, limit.rlim_cur, ""});
    }
    return limits;
}

std::vector<Limit> limits_to_pass_on(std::vector<Limit> callers) {
    static const std::vector<Limit> own = own_limits();
    std::erase_if(callers, [](const Limit& limit) {
        const std::array always{RLIMIT_NOFILE, RLIMIT_STACK, RLIMIT_CORE, RLIMIT_MEMLOCK};
        return std::ranges::count(always, limit.resource) == 0 &&
               limit.soft == own.at(limit.resource).soft;
    });
    return callers;
}

int run_job(const CommandLine& command, const Caller& caller, Plan plan,
            std::optional<RootPort> port) {
    OpenedResults files(plan.job);
    prepare_own_process();
    EventLoop loop;
    Root root(loop, {std::move(plan.tree), std::nullopt}, plan.resources, caller.environment, {});
    int status = exit_status::own_error;
    const SlotClaim claim(plan.job);
    const std::string job_id = plan.job.job_id;
    const control::Server server(
        root.loop(), job_id,
        [&, summary = control::job_summary(plan.job)](const auto& client,
                                                      const control::Request& request) {
            if (const auto* inspect = std::get_if<control::Inspect>(&request))
                control::serve_inspection(root, job_id, *inspect, client);
            else
                client->reply({.out = summary});
        });
    Submission submission;
    submission.command = command;
    submission.caller = caller;
    submission.umask = own_umask();
    submission.limits = limits_to_pass_on(own_limits());
    submission.announcement = claim.warning();
    submission.is_debuggable = true;
    JobFamily family(root, std::move(submission), std::move(plan.job), std::move(files),
                     [&](int final_status) {
                         status = final_status;
                         root.nodes().shut_down(status, [&] { loop.stop(); });
                     });
    const SignalWatch signals(root.loop(), forwarded_signals(), [&](int number, pid_t sender) {
        const bool is_from_terminal = sender == 0;
        if (number != SIGINT || !is_from_terminal || !family.interrupt_terminal_rank())
            family.signals().sent_to_caller({number, "", scheduler_signalled_tasks(sender)},
                                            sender == getpgrp());
    });
    const PendingSignalWatch stop(root.loop(), SIGTSTP, [&] { root.suspend(); });
    root.nodes().start(std::move(port));
    root.tree().deliver_own_messages();
    loop.run();
    return status;
}

} // namespace jobshell
