#include "shell/pool/job_queue.hpp"

#include "shell/control/inspection_service.hpp"
#include "shell/hosts/ranges.hpp"
#include "shell/json.hpp"
#include "shell/plan/describe.hpp"
#include "shell/plan/planner.hpp"
#include "shell/process/own_process.hpp"
#include "shell/run/run_job.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using Action = CommandLine::Action;
using control::Reply;

constexpr size_t most_waiting_jobs = 15'000;
// Those further back give up their streams until their turn, and so need one descriptor, not four.
constexpr size_t most_waiting_with_streams = 64;

size_t most_waiting_under_file_limit() {
    return std::min<size_t>(most_waiting_jobs, callers_file_limit().rlim_max / 4 * 3);
}

CommandLine parse_for_pool(const control::Submit& request) {
    CommandLine command =
        parse_command_line(request.words, request.called_as, request.caller.directory);
    if (command.join)
        throw Error("--join cannot be used in a pool, whose shells run already");
    return command;
}

Plan as_pool_plan(const JobPlan& job) {
    Plan plan;
    plan.tree.hosts = job.hosts;
    plan.tree.launcher = "pool";
    plan.job = job;
    return plan;
}

Reply ended_by(int signal) {
    return Reply::failure(Error("the job was ended by " + signal_name(signal) + " while it waited",
                                exit_status::signal_base + signal));
}

double seconds_between(Clock::time_point start, Clock::time_point end) {
    return std::chrono::duration<double>(end - start).count();
}

} // namespace

JobQueue::JobQueue(Root& root, PoolLog& log, Callback on_change)
    : root_(root), log_(log), on_change_(std::move(on_change)),
      most_waiting_(most_waiting_under_file_limit()),
      next_start_(root.loop(), [this] { start_what_fits(); }) {}

void JobQueue::submit(const std::shared_ptr<control::Client>& client, control::Submit request) {
    if (waiting_.size() >= most_waiting_)
        throw Error(fmt::format("the pool takes no more than {} waiting jobs{}", most_waiting_,
                                most_waiting_ < most_waiting_jobs ? " under its ulimit -n" : ""));
    request.caller.environment.erase(control::pool_variable); // a task's own jobshell is no client
    const Number number = ++last_number_;
    Entry& job = jobs_[number];
    job.client = client;
    job.request = std::make_shared<const control::Submit>(std::move(request));
    waiting_.insert(number);
    client->on_request = std::bind_front(&JobQueue::take_request, this, number);
    client->on_gone = [this, number] {
        if (JobFamily* family = jobs_.at(number).family.get())
            family->kill();
        else
            finish(number, ended_by(SIGKILL));
    };
    plan_on_whole_pool(number);
    changed();
}

void JobQueue::take_request(Number number, const control::Request& request) {
    if (const auto* signal = std::get_if<control::Signal>(&request))
        return take_signal(number, *signal);
    Entry& job = jobs_.at(number);
    job.awaits_streams = false;
    job.streams = job.client->take_descriptors();
    if (job.streams.size() != 3)
        throw system_error("the pool cannot take the job's streams", EMFILE);
    if (waiting_.size() > most_waiting_with_streams && number != *waiting_.begin())
        job.streams.clear();
    next_start_.start({});
}

void JobQueue::take_signal(Number number, const control::Signal& signal) {
    JobFamily* family = jobs_.at(number).family.get();
    if (family == nullptr) {
        if (ends_a_job(signal.number))
            finish(number, ended_by(signal.number));
    } else if (signal.number == SIGTSTP || signal.number == SIGCONT) {
        for (Job* job : family->jobs())
            job->suspend(signal.number == SIGTSTP);
    } else {
        family->signals().sent_to_caller({signal.number}, signal.from_group_leader);
    }
}

void JobQueue::signal_all(int number) {
    if (ends_a_job(number))
        while (!waiting_.empty())
            finish(*waiting_.begin(), ended_by(number));
    for (JobFamily* family : root_.families())
        family->signals().sent_to_other({number, ", sent to the pool"});
}

// This settles the job's size, and refuses at once what could never run.
void JobQueue::plan_on_whole_pool(Number number) {
    Entry& job = jobs_.at(number);
    job.planner = std::make_unique<Worker>(root_.loop());
    job.planner->run([this, number, request = job.request, files = job.files,
                      whole = root_.slots().whole()]() mutable -> Callback {
        Reply reply;
        try {
            set_thread_umask(request->umask);
            const auto planned = std::make_shared<Planned>();
            planned->command = parse_for_pool(*request);
            planned->plan = plan_job(planned->command, request->caller, whole);
            const Plan shown = as_pool_plan(planned->plan);
            reply.err = planned->announcement = announcement(shown, planned->command);
            if (planned->command.action == Action::run) {
                files = files ? files : std::make_shared<OpenedResults>(planned->plan);
                return [this, number, planned, files] {
                    Entry& entry = jobs_.at(number);
                    if (entry.planned)
                        planned->plan.job_id = entry.planned->plan.job_id;
                    entry.planned = planned;
                    entry.files = files;
                    entry.planner.reset();
                    start_what_fits();
                };
            }
            reply.out = planned->command.action == Action::dry_run ? plan_as_text(shown)
                                                                   : plan_as_json(shown);
        } catch (const std::exception& exception) {
            reply = Reply::failure(as_error(exception));
        }
        return [this, number, reply] { finish(number, reply); };
    });
}

void JobQueue::plan_on_free_slots(Number number) {
    Entry& job = jobs_.at(number);
    job.tried_at = releases_;
    job.planner = std::make_unique<Worker>(root_.loop());
    job.planner->run([this, number, request = job.request, first = job.planned,
                      free = root_.slots().free()]() -> Callback {
        std::shared_ptr<Planned> planned = first;
        try {
            JobPlan plan = plan_job(first->command, request->caller, free);
            plan.job_id = first->plan.job_id;
            plan.universe_size = first->plan.universe_size;
            if (plan.layout.size() == first->plan.layout.size()) {
                std::string text = announcement(as_pool_plan(plan), first->command);
                planned = std::make_shared<Planned>(
                    Planned{first->command, std::move(plan), std::move(text)});
            }
        } catch (const Error& /*does not fit yet*/) {
        }
        return [this, number, planned] {
            jobs_.at(number).planned = planned;
            jobs_.at(number).planner.reset();
            start_what_fits();
        };
    });
}

void JobQueue::slots_were_freed() {
    ++releases_;
    next_start_.start({});
}

void JobQueue::hosts_were_lost() {
    ++releases_;
    for (const Number number : waiting_)
        plan_on_whole_pool(number);
}

void JobQueue::start_what_fits() {
    while (!waiting_.empty()) {
        const Number number = *waiting_.begin();
        Entry& job = jobs_.at(number);
        if (job.planner || job.awaits_streams)
            return;
        if (job.streams.empty()) {
            job.awaits_streams = true;
            return job.client->reply({Reply::Kind::wants_streams});
        }
        if (root_.slots().has_room(job.planned->plan)) {
            start(number);
            continue;
        }
        if (job.tried_at != releases_ && !takes_every_slot(job.planned->command) &&
            root_.slots().count_free() >= job.planned->plan.layout.size())
            plan_on_free_slots(number);
        return;
    }
}

void JobQueue::start(Number number) {
    Entry& job = jobs_.at(number);
    const control::Submit& request = *job.request;
    Submission submission;
    submission.command = job.planned->command;
    submission.caller = request.caller;
    submission.umask = request.umask;
    submission.limits = limits_to_pass_on(request.limits);
    submission.streams = {job.streams[0].get(), job.streams[1].get(), job.streams[2].get()};
    submission.announcement = job.planned->announcement;
    try {
        job.family = std::make_unique<JobFamily>(
            root_, std::move(submission), job.planned->plan, std::move(*job.files),
            [this, number](int status) { finish(number, {.status = status}); });
    } catch (const std::exception& exception) {
        return finish(number, Reply::failure(as_error(exception)));
    }
    job.started = Clock::now();
    waiting_.erase(number);
    changed();
}

// The streams are closed before the client exits, as they would be with a jobshell of its own.
void JobQueue::finish(Number number, const Reply& reply) {
    const std::shared_ptr<control::Client> client = jobs_.at(number).client;
    client->on_request = [](const control::Request& /*comes too late*/) {};
    client->on_gone = {};
    {
        const Entry job = std::move(jobs_.extract(number).mapped());
        const Clock::time_point now = Clock::now();
        const Clock::time_point started = job.family ? job.started : now;
        std::vector<std::string> words = job.request->words;
        words.insert(words.begin(), job.request->called_as);
        log_.job_ended({job.planned ? job.planned->plan.job_id : "", std::move(words),
                        job.family ? &job.planned->plan : nullptr, reply.status,
                        started - job.submitted, now - started});
    }
    waiting_.erase(number);
    client->reply(reply);
    next_start_.start({});
    changed();
}

void JobQueue::changed() {
    log_.show({jobs_.size() - waiting_.size(), waiting_.size()});
    on_change_();
}

bool JobQueue::has_waiting(const std::string& job_id) const {
    return std::ranges::any_of(waiting_, [&](Number number) {
        const Entry& job = jobs_.at(number);
        return job.planned && job.planned->plan.job_id == job_id;
    });
}

std::string JobQueue::table() const {
    constexpr const char* row = "{:<10} {:<8} {:>8}  {:<16} {}\n";
    std::string text = fmt::format(row, "JOB", "STATE", "SECONDS", "HOSTS", "WHAT");
    for (const auto& [number, job] : jobs_) {
        if (!job.planned)
            continue;
        const JobPlan& plan = job.planned->plan;
        const double seconds =
            seconds_between(job.family ? job.started : job.submitted, Clock::now());
        text += fmt::format(
            row, plan.job_id, job.family ? "running" : "waiting", fmt::format("{:.1f}", seconds),
            job.family ? compress_ranges(plan.hosts) : "-", control::job_summary(plan));
    }
    return text;
}

std::string JobQueue::json(const std::string& pool_id) const {
    Json jobs = Json::array();
    for (const auto& [number, job] : jobs_) {
        if (!job.planned)
            continue;
        const JobPlan& plan = job.planned->plan;
        const Clock::time_point started = job.family ? job.started : Clock::now();
        jobs.push_back(
            {{"job", plan.job_id},
             {"state", job.family ? "running" : "waiting"},
             {"command", plan.apps.at(0).argv},
             {"tasks", plan.layout.size()},
             {"hosts", job.family ? Json(plan.hosts) : Json::array()},
             {"wait_seconds", seconds_between(job.submitted, started)},
             {"run_seconds", job.family ? seconds_between(started, Clock::now()) : 0.0}});
    }
    return json_text({{"version", 1}, {"job", pool_id}, {"ranks", Json::array()}, {"jobs", jobs}}) +
           "\n";
}

} // namespace jobshell
