#include "shell/root/pool/job_queue.hpp"

#include "shell/root/control/inspection_service.hpp"
#include "shell/root/run_job.hpp"
#include "support/host_ranges.hpp"
#include "support/json.hpp"
#include "support/overloaded.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using control::Reply;

// A client that takes longer is assumed to be stopped. It gets its place back when it answers.
constexpr Duration time_to_take_turn{1000};
constexpr size_t most_waiting_shown = 10;

double seconds_between(Clock::time_point start, Clock::time_point end) {
    return std::chrono::duration<double>(end - start).count();
}

} // namespace

JobQueue::JobQueue(Root& root, PoolLog& log, bool oversubscribes, Callback on_change)
    : root_(root), log_(log), oversubscribes_(oversubscribes), on_change_(std::move(on_change)) {}

void JobQueue::enlist(const std::shared_ptr<control::Client>& client,
                      const control::Enlist& request) {
    const Ticket ticket = root_.admission().new_ticket();
    jobs_[ticket] = {client, request.command};
    if (Clock::time_point(Clock::duration(request.called_at)) < refuses_until_)
        return end_waiting(ticket, ending_signal_);
    client->on_request = std::bind_front(&JobQueue::take_request, this, ticket);
    client->on_gone = [this, ticket] {
        if (JobFamily* family = jobs_.at(ticket).family.get())
            family->kill();
        else
            finish(ticket, exit_status::signal_base + SIGKILL,
                   "its jobshell ended while it waited");
    };
    ask_for_job(ticket);
    on_change_();
}

void JobQueue::ask_for_job(Ticket ticket) {
    jobs_.at(ticket).lost_hosts = root_.nodes().lost().size();
    jobs_.at(ticket).client->reply({.kind = Reply::Kind::wants_job,
                                    .resources = root_.slots().whole(),
                                    .oversubscribes = oversubscribes_});
}

void JobQueue::take_request(Ticket ticket, const control::Request& request) {
    const auto take_job = [&](const control::Submit& submit) {
        jobs_.at(ticket).submission = {std::make_shared<const ResolvedJob>(submit.job),
                                       submit.umask, limits_to_pass_on(submit.limits)};
        queue(ticket);
    };
    std::visit(
        Overloaded{take_job,
                   [&](const control::Withdraw& end) { finish(ticket, end.status, end.cause); },
                   [&](const control::Streams& streams) { start(ticket, streams); },
                   [&](const control::Signal& signal) { take_signal(ticket, signal); },
                   [](const auto& /*is not for a client that has enlisted*/) {}},
        request);
}

// The client has checked that the job fits. If it no longer does, hosts have been lost since.
void JobQueue::queue(Ticket ticket) {
    const auto on_refused = [this, ticket](const Error& error) {
        if (jobs_.at(ticket).lost_hosts != root_.nodes().lost().size())
            return ask_for_job(ticket);
        finish(ticket, error.status(), error.what(), true);
    };
    root_.admission().submit(ticket, {jobs_.at(ticket).submission.job,
                                      std::bind_front(&JobQueue::request_streams, this, ticket),
                                      on_refused});
}

void JobQueue::request_streams(Ticket ticket, AdmittedJob admitted) {
    PoolJob& job = jobs_.at(ticket);
    Reply reply{Reply::Kind::wants_streams};
    if (job.submission.job->request.verbose || admitted.plan.display_map)
        reply.plan = admitted.plan;
    job.admitted = std::move(admitted);
    job.invitation = std::make_unique<Timer>(root_.loop(), [&job] { job.admitted.reset(); });
    job.invitation->start(time_to_take_turn);
    job.client->reply(reply);
}

void JobQueue::start(Ticket ticket, const control::Streams& streams) {
    PoolJob& job = jobs_.at(ticket);
    std::vector<Fd> descriptors = job.client->take_descriptors();
    job.invitation.reset();
    const auto is_lost = [this](const std::string& host) { return root_.slots().is_lost(host); };
    if (!job.admitted || std::ranges::any_of(job.admitted->plan.hosts, is_lost)) {
        job.admitted.reset();
        return queue(ticket);
    }
    try {
        if (descriptors.size() != 3U + streams.has_report + streams.has_trace)
            throw system_error("the pool cannot take the job's streams", EMFILE);
        const ResolvedJob& resolved = *job.submission.job;
        // A FIFO has no descriptor until it has a reader.
        const auto file = [&](const std::string& path,
                              bool is_open) -> std::optional<Writer::File> {
            Fd fd = is_open ? std::move(descriptors.back()) : Fd();
            descriptors.resize(descriptors.size() - (is_open ? 1 : 0));
            return path.empty() ? std::nullopt : std::optional(Writer::File{path, std::move(fd)});
        };
        OpenedResults files;
        files.trace = file(resolved.trace_file, streams.has_trace);
        files.report = file(resolved.report_file, streams.has_report);
        job.streams = std::move(descriptors);
        job.shares_stderr = are_one_file(job.streams[2].get(), STDERR_FILENO);
        job.submission.streams = {job.streams[0].get(), job.streams[1].get(), job.streams[2].get()};
        job.submission.label =
            fmt::format(" (job {}: {})", resolved.plan.job_id,
                        printable(join(resolved.plan.apps.at(0).argv, " "), 120));
        job.hosts = job.admitted->plan.hosts;
        job.family = std::make_unique<JobFamily>(
            root_, job.submission, std::move(*job.admitted), std::move(files),
            [this, ticket](int status) {
                finish(ticket, status, std::string(jobs_.at(ticket).family->cause()));
            });
    } catch (const std::exception& exception) {
        const Error error = as_error(exception);
        return finish(ticket, error.status(), error.what(), true);
    }
    job.admitted.reset();
    job.started = Clock::now();
    ++running_;
    on_change_();
}

void JobQueue::take_signal(Ticket ticket, const control::Signal& signal) {
    PoolJob& job = jobs_.at(ticket);
    if (!job.family) {
        if (ends_a_job(signal.number))
            end_waiting(ticket, signal.number);
    } else if (signal.number == SIGTSTP || signal.number == SIGCONT) {
        for (Job* member : job.family->jobs())
            member->suspend(signal.number == SIGTSTP);
    } else { // the pool gets a terminal's signal too, and announces it once
        job.is_interrupted |= signal.sender == 0 && ends_a_job(signal.number);
        job.family->signal({signal.number, "", false, signal.sender, signal.from_group_leader},
                           signal.sender == 0 && job.shares_stderr);
    }
}

void JobQueue::signal_all(const SignalRelay::Signal& signal, bool refuses_later_jobs) {
    const bool ends_jobs = ends_a_job(signal.number);
    if (ends_jobs) {
        ending_signal_ = signal.number;
        refuses_until_ =
            std::max(refuses_until_, refuses_later_jobs ? Clock::time_point::max() : Clock::now());
    }
    for (auto next = jobs_.begin(); next != jobs_.end();) {
        auto& [ticket, job] = *next++;
        job.is_interrupted |= ends_jobs;
        if (job.family)
            job.family->signal(signal, job.shares_stderr);
        else if (ends_jobs)
            end_waiting(ticket, signal.number);
    }
}

// The client prints nothing, like any program that a signal ends.
void JobQueue::end_waiting(Ticket ticket, int signal) {
    jobs_.at(ticket).is_interrupted = true;
    finish(ticket, exit_status::signal_base + signal,
           "the job was ended by " + signal_name(signal) + " while it waited");
}

// The streams are closed before the client exits, as they would be with a jobshell of its own.
void JobQueue::finish(Ticket ticket, int status, const std::string& cause, bool sends_cause) {
    const std::shared_ptr<control::Client> client = jobs_.at(ticket).client;
    client->on_request = [](const control::Request& /*comes too late*/) {};
    client->on_gone = {};
    root_.admission().withdraw(ticket);
    {
        const PoolJob job = std::move(jobs_.extract(ticket).mapped());
        const Clock::time_point now = Clock::now();
        const Clock::time_point started = job.family ? job.started : now;
        PoolLog::EndedJob ended{.command = job.command,
                                .hosts = job.hosts,
                                .status = status,
                                .cause = cause,
                                .was_interrupted = job.is_interrupted,
                                .wait = started - job.submitted,
                                .run = now - started};
        if (job.submission.job)
            ended.job_id = job.submission.job->plan.job_id;
        if (job.family) {
            ended.tasks = job.submission.job->plan.layout.size();
            ended.peak_memory_bytes = job.family->peak_memory_bytes();
            --running_;
        }
        log_.job_ended(ended);
    }
    client->reply(sends_cause ? Reply::failure(Error(cause, status)) : Reply{.status = status});
    on_change_();
}

bool JobQueue::has_waiting(const std::string& job_id) const {
    return std::ranges::any_of(jobs_, [&](const auto& entry) {
        const PoolJob& job = entry.second;
        return !job.family && job.submission.job && job.submission.job->plan.job_id == job_id;
    });
}

std::string JobQueue::table() const {
    constexpr const char* row = "{:<10} {:<8} {:>8}  {:<16} {}\n";
    std::string text = fmt::format(row, "JOB", "STATE", "SECONDS", "HOSTS", "WHAT");
    PoolLog::Counts listed;
    for (const auto& [ticket, job] : jobs_) {
        if (!job.submission.job ||
            (++(job.family ? listed.running : listed.waiting) > most_waiting_shown && !job.family))
            continue;
        const JobPlan& plan = job.submission.job->plan;
        const double seconds =
            seconds_between(job.family ? job.started : job.submitted, Clock::now());
        text += fmt::format(
            row, plan.job_id, job.family ? "running" : "waiting", fmt::format("{:.1f}", seconds),
            job.family ? compress_ranges(job.hosts) : "-", control::job_summary(plan));
    }
    return text + log_.counts_text(listed) + "\n";
}

std::string JobQueue::json(const std::string& pool_id) const {
    Json jobs = Json::array();
    for (const auto& [ticket, job] : jobs_) {
        if (!job.submission.job)
            continue;
        const JobPlan& plan = job.submission.job->plan;
        const Clock::time_point started = job.family ? job.started : Clock::now();
        jobs.push_back(
            {{"job", plan.job_id},
             {"state", job.family ? "running" : "waiting"},
             {"command", plan.apps.at(0).argv},
             {"tasks", plan.layout.size()},
             {"hosts", job.hosts},
             {"wait_seconds", seconds_between(job.submitted, started)},
             {"run_seconds", job.family ? seconds_between(started, Clock::now()) : 0.0}});
    }
    return json_text({{"version", 1},
                      {"job", pool_id},
                      {"ranks", Json::array()},
                      {"jobs", jobs},
                      {"done", log_.done()},
                      {"failed", log_.failed()}}) +
           "\n";
}

} // namespace jobshell
