#include "shell/root/job_family.hpp"

#include "shell/inspect/mpir.hpp"
#include "shell/process/own_process.hpp"
#include "shell/root/root.hpp"
#include "shell/root/spawn_plan.hpp"
#include "shell/root/wording.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>

namespace jobshell {
namespace {

constexpr Duration shortest_time_for_output{1000};
constexpr Duration time_for_output_after_kill{100};
constexpr Duration time_to_interrupt_twice{1000};
constexpr uint32_t deepest_spawn = 100;
constexpr size_t most_jobs = 10'000;
// Others may take the slots while a spawn is being planned.
constexpr int tries_to_plan = 20;

std::optional<TerminalRank> terminal_rank(const Stdio& stdio, int input) {
    if (!stdio.pty || stdio.stdin_ranks.size() != 1 || tcgetpgrp(input) < 0)
        return std::nullopt;
    winsize size{};
    ioctl(input, TIOCGWINSZ, &size);
    return TerminalRank{stdio.stdin_ranks.ranges()[0].first, size.ws_row, size.ws_col};
}

void publish_for_debuggers(const JobPlan& plan, const std::vector<int>& pids) {
    std::vector<mpir::Process> processes;
    processes.reserve(pids.size());
    for (Rank rank = 0; rank < pids.size(); ++rank) {
        const uint32_t app = plan.app_of(rank);
        const std::string& found = plan.explanation.apps.at(app).program;
        processes.push_back({plan.hosts[plan.layout.node_of(rank)],
                             found.empty() ? plan.apps[app].argv.at(0) : found, pids[rank]});
    }
    mpir::publish(processes);
}

} // namespace

JobFamily::JobFamily(Root& root, Submission submission, JobPlan plan, OpenedResults files,
                     std::function<void(int status)> on_done)
    : root_(root), submission_(std::move(submission)), job_id_(plan.job_id), stdio_(plan.stdio),
      timeouts_(plan.timeouts), on_done_(std::move(on_done)),
      scope_(root.loop(),
             [this](const Error& error) {
                 for (Job* job : jobs())
                     job->fail(error.status(), error.what());
             }),
      console_(scope_, stdio_, root.tree(), submission_.streams[1], submission_.streams[2],
               std::bind_front(&JobFamily::lose_output, this)),
      files_(scope_, std::move(files), std::bind_front(&JobFamily::lose_output, this)),
      signals_({std::bind_front(&JobFamily::pass_on, this), [this] { kill(); }}),
      time_limit_(scope_, [this] { run_out_of_time(); }),
      removal_(scope_, [this] { close_if_empty(); }),
      done_(root.loop(), [this] { std::exchange(on_done_, {})(status_); }) {
    if (timeouts_.job)
        time_limit_.start(*timeouts_.job);
    const std::shared_ptr<JobSpec> spec = root.admit(std::move(plan));
    spec->starts_stopped = submission_.is_debuggable && mpir::is_being_debugged();
    if (!submission_.announcement.empty())
        console_.print(submission_.announcement);
    spec->terminal = terminal_rank(stdio_, submission_.streams[0]);
    add_job(spec, {.command = std::make_shared<const CommandLine>(submission_.command)},
            submission_.streams[0]);
    root.add(*this);
}

JobFamily::~JobFamily() {
    root_.remove(*this);
}

std::vector<Job*> JobFamily::jobs() const {
    std::vector<Job*> all;
    all.reserve(members_.size());
    for (const auto& [id, member] : members_)
        all.push_back(member.job.get());
    return all;
}

void JobFamily::add_job(const std::shared_ptr<JobSpec>& spec, Member added, int input) {
    spec->umask = submission_.umask;
    spec->caller_limits = submission_.limits;
    Member& member = members_[spec->id] = std::move(added);
    member.job = std::make_unique<Job>(
        root_, spec, input,
        Job::Handlers{.say = [this](const std::string& message) { console_.say(message); },
                      .failed = std::bind_front(&JobFamily::job_failed, this, std::ref(member)),
                      .output =
                          [this, &member](Vertex origin, const Report& report) {
                              take_output(*member.job, origin, report);
                          },
                      .started = [this, &member] { job_started(member); },
                      .ending = [this, &member] { job_is_ending(*member.job); },
                      .closed = [this, id = spec->id] { job_closed(id); }});
}

void JobFamily::spawn(JobId parent, const question::Spawn& spawn, const OnSpawned& then) {
    const Member& from = members_.at(parent);
    Member member{.depth = from.depth + 1, .on_spawned = then};
    member.parent_phrase = rank_phrase(from.job->spec(), spawn.parent);
    member.programs = spawned_programs(spawn.request);
    if (expects_mpi_program(spawn.request))
        member.waiting_parent = parent;
    try {
        if (member.depth > deepest_spawn)
            throw Error(fmt::format("spawns may be nested {} deep", deepest_spawn));
        if (members_.size() >= most_jobs)
            throw Error(fmt::format("{} spawned jobs may run at once", most_jobs));
        member.command = std::make_shared<const CommandLine>(
            command_for_spawn(*from.command, from.job->spec().plan, spawn));
    } catch (const Error& error) {
        return refuse_spawn(member, error.what());
    }
    plan_spawn(parent, spawn, std::move(member), tries_to_plan);
}

void JobFamily::plan_spawn(JobId parent, const question::Spawn& spawn, Member planned,
                           int tries_left) {
    if (!planner_)
        planner_ = std::make_unique<Worker>(scope_);
    const auto member = std::make_shared<Member>(std::move(planned));
    planner_->run([=, this, command = member->command, caller = submission_.caller,
                   free = root_.slots().free(), overfull = root_.slots().overfull()]() -> Callback {
        try {
            const auto plan =
                std::make_shared<SpawnPlan>(plan_spawned_job(*command, caller, free, overfull));
            return [=, this] {
                if (plan->takes_free_slots && !root_.slots().has_room(plan->job) && tries_left > 0)
                    plan_spawn(parent, spawn, std::move(*member), tries_left - 1);
                else
                    start_spawned(parent, spawn, std::move(*member), std::move(plan->job));
            };
        } catch (const std::exception& exception) {
            return [=, this, error = as_error(exception)] { refuse_spawn(*member, error.what()); };
        }
    });
}

void JobFamily::start_spawned(JobId parent, const question::Spawn& spawn, Member member,
                              JobPlan plan) {
    const auto from = members_.find(parent);
    if (from == members_.end() || from->second.job->is_ending() || interruption_)
        return member.on_spawned({.error = "the job is ending"});
    const JobPlan& parents = from->second.job->spec().plan;
    plan.universe_size =
        std::max(parents.universe_size, parents.layout.size() + plan.layout.size());
    std::shared_ptr<JobSpec> spec;
    try {
        spec = root_.admit(std::move(plan));
    } catch (const Error& error) {
        return refuse_spawn(member, error.what());
    }
    spec->spawn_number = ++spawns_;
    spec->parent_name_space = from->second.job->spec().name_space;
    spec->parent_rank = spawn.parent;
    spec->preput = spawn.request.preput;
    root_.introduce(parent);
    add_job(spec, std::move(member), -1);
    root_.introduce(spec->id);
    root_.connections().spawn(parent, spec->id);
}

void JobFamily::refuse_spawn(Member& member, const std::string& why) {
    const bool names_program = why.starts_with(member.programs + ": ");
    console_.say(fmt::format("{} could not spawn {}", member.parent_phrase,
                             names_program ? why : member.programs + ": " + why));
    std::exchange(member.on_spawned, {})({.error = why});
}

void JobFamily::job_started(Member& member) {
    const JobSpec& spec = member.job->spec();
    if (member.on_spawned)
        return std::exchange(member.on_spawned, {})({spec.id, spec.name_space, ""});
    if (submission_.is_debuggable)
        publish_for_debuggers(spec.plan, member.job->pids());
    if (spec.starts_stopped) {
        root_.tree().announce_stop(); // for good, as a debugger holds us whenever it likes
        mpir::announce_start();
        member.job->release_tasks();
    }
}

void JobFamily::take_output(const Job& job, Vertex origin, const Report& report) {
    if (const auto* output = std::get_if<report::Output>(&report)) {
        console_.write(job.spec(), origin, *output);
    } else if (const auto* trace = std::get_if<report::PmixTrace>(&report)) {
        files_.add_trace(trace->lines);
    } else if (const auto* loss = std::get_if<report::OutputLost>(&report)) {
        if (!std::exchange(has_lost_a_file_, true)) // a full disk is full for every node
            lose_output(origin == 0 ? loss->what
                                    : "on " + root_.nodes().host_of(origin) + ": " + loss->what);
    }
}

void JobFamily::job_failed(Member& member, int status, const std::string& cause) {
    if (member.job->could_not_start())
        member.start_error = cause;
    else
        record(status, cause);
}

// A signal or a time limit is the cause in every job, and is told once.
void JobFamily::record(int status, const std::string& cause) {
    if (cause != cause_)
        console_.say(cause);
    if (status_ == 0) {
        status_ = status;
        cause_ = cause;
    }
}

void JobFamily::job_is_ending(const Job& job) {
    if (job.could_not_start())
        return;
    if (job.spec().starts_stopped)
        mpir::announce_abort();
    if (!interruption_) // else each has had its own signal
        root_.end_jobs_connected_to(job);
    if (std::ranges::all_of(jobs(), &Job::is_ending))
        set_deadline({std::max(timeouts_.kill, shortest_time_for_output)});
}

void JobFamily::fail_parent_if_left_waiting(const Member& member) {
    const auto parent = members_.find(member.waiting_parent.value_or(no_job));
    const auto called_init = [](const auto& exit) {
        return exit.second.finalized || exit.second.skipped_finalize;
    };
    if (parent != members_.end() && !parent->second.job->is_ending() &&
        std::ranges::none_of(member.job->verdict().exits(), called_init))
        parent->second.job->fail(
            exit_status::failure,
            fmt::format("{} spawned {}, which ended before MPI_Init, so the spawn cannot return",
                        member.parent_phrase, member.programs));
}

void JobFamily::job_closed(JobId id) {
    Member& member = members_.at(id);
    if (!member.start_error.empty())
        refuse_spawn(member, member.start_error);
    else if (member.on_spawned)
        member.on_spawned({.error = "the job ended as it started"});
    else
        fail_parent_if_left_waiting(member);
    if (!member.job->could_not_start())
        files_.add_job(member.job->spec(), member.job->verdict().status(),
                       member.job->verdict().exits());
    closed_.push_back(id);
    removal_.start({});
}

// An outer launcher may kill the root once another shell exits, so all is written before then.
void JobFamily::close_if_empty() {
    for (const JobId id : std::exchange(closed_, {})) {
        console_.forget(id);
        members_.erase(id);
    }
    if (!members_.empty())
        return;
    console_.when_flushed([this] {
        files_.write(job_id_, status_, cause_,
                     [this] { console_.when_flushed([this] { done_.start({}); }); });
    });
}

void JobFamily::signal_from_node(Vertex origin, const SignalRelay::Signal& signal) {
    if (std::ranges::any_of(
            jobs(), [&](const Job* job) { return job->has_tasks_on(origin) && !job->is_ending(); }))
        signals_.sent_to_other(signal);
}

bool JobFamily::interrupt_terminal_rank() {
    const auto before = std::exchange(last_terminal_interrupt_, Clock::now());
    if (members_.empty() || (before && Clock::now() - *before < time_to_interrupt_twice))
        return false;
    Job& job = *members_.begin()->second.job;
    if (!job.interrupt_terminal_rank())
        return false;
    if (!before)
        console_.say(fmt::format("Ctrl-C went to {}; press it twice in a second to end the job",
                                 job.spec().plan.stdio.stdin_ranks.phrase()));
    return true;
}

void JobFamily::pass_on(const SignalRelay::Signal& signal) {
    if (ends_a_job(signal.number))
        interrupt(
            exit_status::signal_base + signal.number,
            fmt::format("the job was ended by {}{}", signal_name(signal.number), signal.route));
    for (Job* job : jobs())
        job->signal(signal);
}

void JobFamily::kill() {
    set_deadline({time_for_output_after_kill, time_for_output_after_kill});
    for (Job* job : jobs())
        job->kill();
}

void JobFamily::run_out_of_time() {
    const std::string cause =
        "the job reached its time limit of " + duration_text(timeouts_.job.value_or(Duration()));
    interrupt(exit_status::time_limit, cause);
    for (Job* job : jobs())
        job->run_out_of_time(cause);
}

// However slowly the output is read, jobshell is now to end soon.
void JobFamily::interrupt(int status, const std::string& cause) {
    if (interruption_)
        return;
    interruption_ = {status, cause};
    const Duration time = std::max(timeouts_.kill, shortest_time_for_output);
    set_deadline({time, time});
}

void JobFamily::set_deadline(const OutputDeadline& deadline) {
    console_.set_deadline(deadline);
    files_.set_deadline(deadline);
    for (Job* job : jobs())
        job->set_deadline(deadline);
}

void JobFamily::lose_output(const std::string& what) {
    if (interruption_ && status_ == 0)
        record(interruption_->first, interruption_->second);
    record(exit_status::failure, what);
    for (Job* job : jobs())
        job->end();
}

} // namespace jobshell
