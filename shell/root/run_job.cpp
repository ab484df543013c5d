#include "shell/root/run_job.hpp"

#include "shell/plan/describe.hpp"
#include "shell/plan/slot_claim.hpp"
#include "shell/root/control/inspection_service.hpp"
#include "support/process/own_process.hpp"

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

int show(const std::string& text) {
    if (const int error = write_all(STDOUT_FILENO, text))
        throw system_error("cannot write to standard output", error);
    return 0;
}

int show_dry_run(const Plan& plan, const JobRequest& request) {
    write_all(STDERR_FILENO, announcement(plan, request));
    return show(request.dry_run == JobRequest::DryRun::json ? plan_as_json(plan)
                                                            : plan_as_text(plan));
}

int run_job(PlannedRun run, std::optional<RootPort> port) {
    Plan& plan = run.plan;
    const std::shared_ptr<const ResolvedJob>& job = run.job;
    const SlotClaim claim(run);
    if (job->request.dry_run != JobRequest::DryRun::no)
        return show_dry_run(plan, job->request);
    write_all(STDERR_FILENO, announcement(plan, job->request));
    OpenedResults files = OpenedResults::open(*job);
    prepare_own_process();
    EventLoop loop;
    Root root(loop, {std::move(plan.tree), std::nullopt}, plan.resources, job->caller.environment,
              {});
    int status = exit_status::own_error;
    const std::string job_id = plan.job.job_id;
    const control::Server server(
        root.loop(), control::socket_prefix() + job_id,
        [&, summary = control::job_summary(plan.job)](const auto& client,
                                                      const control::Request& request) {
            if (const auto* inspect = std::get_if<control::Inspect>(&request))
                control::serve_inspection(root, job_id, *inspect, client);
            else
                client->reply({.out = summary});
        });
    Submission submission;
    submission.job = job;
    submission.umask = own_umask();
    submission.limits = limits_to_pass_on(own_limits());
    submission.is_debuggable = true;
    JobFamily family(root, std::move(submission), root.admission().admit_now(std::move(plan.job)),
                     std::move(files), [&](int final_status) {
                         status = final_status;
                         root.nodes().shut_down(status, [&] { loop.stop(); });
                     });
    const SignalWatch signals(root.loop(), forwarded_signals(), [&](int number, pid_t sender) {
        if (number == SIGINT && sender == 0 && family.interrupt_terminal_rank())
            return;
        note_signal(number, sender);
        family.signal({number, "", scheduler_signalled_tasks(sender), sender, sender == getpgrp()});
    });
    const PendingSignalWatch stop(root.loop(), SIGTSTP, [&] { root.suspend(); });
    root.nodes().start(std::move(port));
    root.tree().deliver_own_messages();
    loop.run();
    return status;
}

} // namespace jobshell
