#include "shell/root/job_family.hpp"

#include "shell/inspect/mpir.hpp"
#include "shell/plan/planner.hpp"
#include "shell/root/root.hpp"
#include "shell/root/spawn_plan.hpp"
#include "shell/root/wording.hpp"
#include "support/overloaded.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>

namespace jobshell {
namespace {

constexpr Duration shortest_time_for_output{1000};
constexpr Duration time_for_output_after_kill{100};
constexpr Duration time_to_interrupt_twice{1000};
constexpr Duration time_before_ctrl_c_hint{2000};
constexpr Duration time_for_workers_to_end{10'000};
constexpr Duration time_for_disconnected_to_end{30'000};
constexpr uint32_t deepest_spawn = 100;
constexpr size_t most_jobs = 10'000;

std::optional<TerminalRank> terminal_rank(const Stdio& stdio, int input) {
    if (!stdio.passes_terminal || stdio.stdin_ranks.size() != 1 || tcgetpgrp(input) < 0)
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

JobFamily::JobFamily(Root& root, Submission submission, AdmittedJob first, OpenedResults files,
                     std::function<void(int status)> on_done)
    : root_(root), submission_(std::move(submission)), ticket_(root.admission().new_ticket()),
      job_id_(first.plan.job_id), stdio_(first.plan.stdio), timeouts_(first.plan.timeouts),
      on_done_(std::move(on_done)),
      scope_(root.loop(),
             [this](const Error& error) {
                 for (Job* job : jobs())
                     job->handle(job_event::Fail{error.status(), error.what()});
             }),
      console_(scope_, stdio_, root.tree(), submission_.streams[1], submission_.streams[2],
               std::bind_front(&JobFamily::lose_output, this)),
      files_(scope_, std::move(files), std::bind_front(&JobFamily::lose_output, this)),
      time_limit_(scope_, [this] { run_out_of_time(); }),
      ctrl_c_hint_(scope_,
                   [this] {
                       if (!members_.empty())
                           console_.say(
                               "waiting for the tasks to end; press Ctrl-C again to kill them");
                   }),
      removal_(scope_, [this] { close_if_empty(); }),
      done_(root.loop(), [this] { std::exchange(on_done_, {})(status_); }) {
    if (timeouts_.job)
        time_limit_.start(*timeouts_.job);
    const std::shared_ptr<JobSpec> spec = root.make_spec(std::move(first.plan));
    spec->starts_stopped = submission_.is_debuggable && mpir::is_being_debugged();
    spec->terminal = terminal_rank(stdio_, submission_.streams[0]);
    add_job(spec, {.reservation = std::move(first.reservation), .resolved = submission_.job},
            submission_.streams[0]);
    root.add(*this);
}

JobFamily::~JobFamily() {
    root_.remove(*this);
    root_.admission().family_ended(ticket_);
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
    try {
        member.job = std::make_unique<Job>(
            root_, spec, input, std::bind_front(&JobFamily::take_effect, this, std::ref(member)),
            [this, &member](Vertex origin, const Report& report) {
                take_output(*member.job, origin, report);
            });
    } catch (const std::exception&) {
        members_.erase(spec->id);
        throw;
    }
}

void JobFamily::take_effect(Member& member, const JobEffect& next) {
    const JobSpec& spec = member.job->spec();
    const auto pass_milestone = [&](effect::Milestone milestone) {
        switch (milestone) {
        case effect::Milestone::running:
            return;
        case effect::Milestone::started:
            return job_started(member);
        case effect::Milestone::ending:
            return job_is_ending(*member.job);
        case effect::Milestone::idle:
            return tasks_have_ended();
        case effect::Milestone::closed:
            return job_closed(spec.id);
        }
    };
    const auto release_slots = [&](const effect::Abandon& dead) {
        for (const Rank rank : dead.order.ranks.list())
            member.reservation->release_slot(spec.plan.layout.node_of(rank));
    };
    std::visit(Overloaded{pass_milestone, release_slots,
                          [&](const effect::Say& say) { console_.say(say.message); },
                          [&](const effect::Failed& failure) {
                              job_failed(member, failure.status, failure.cause);
                          },
                          [](const auto& /*is the job's own business*/) {}},
               next);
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
    } catch (const Error& error) {
        return refuse_spawn(member, error.what());
    }
    resolve_spawn(parent, spawn, std::move(member));
}

void JobFamily::resolve_spawn(JobId parent, const question::Spawn& spawn, Member planned) {
    if (!planner_)
        planner_ = std::make_unique<Worker>(scope_);
    const auto member = std::make_shared<Member>(std::move(planned));
    const bool may_add_hosts =
        !root_.is_pool() && root_.plan().starts_shells && !timeouts_.in_allocation;
    planner_->run([=, this, parents = members_.at(parent).resolved,
                   whole = root_.slots().whole()]() mutable -> Callback {
        try {
            const JobRequest request = request_for_spawn(*parents, spawn);
            const auto added = may_add_hosts ? hosts_beyond(whole, request) : std::vector<Host>();
            whole.hosts.insert(whole.hosts.end(), added.begin(), added.end());
            member->resolved =
                std::make_shared<const ResolvedJob>(resolve(request, parents->caller, whole));
            return [=, this] {
                for (const Host& host : added)
                    root_.slots().add_host(host);
                submit_spawn(parent, spawn, member);
            };
        } catch (const std::exception& exception) {
            return [=, this, error = as_error(exception)] { refuse_spawn(*member, error.what()); };
        }
    });
}

void JobFamily::submit_spawn(JobId parent, const question::Spawn& spawn,
                             const std::shared_ptr<Member>& member) {
    const auto start = [=, this](AdmittedJob admitted) {
        member->reservation = std::move(admitted.reservation);
        scope_.guard(
            [&] { start_spawned(parent, spawn, std::move(*member), std::move(admitted.plan)); });
    };
    const auto refuse = [=, this](const Error& error) {
        scope_.guard([&] { refuse_spawn(*member, error.what()); });
    };
    Admission& admission = root_.admission();
    admission.submit(admission.new_ticket(),
                     {member->resolved, start, refuse, terms_for_spawn(*member->resolved)});
}

// Workers that have disconnected are about to end, so wait for their slots. PMI workers never
// disconnect.
Admission::Spawn JobFamily::terms_for_spawn(const ResolvedJob& child) const {
    Admission::Spawn terms{ticket_};
    uint64_t tasks = child.plan.layout.size();
    for (const Job* job : jobs()) {
        tasks += job->spec().plan.layout.size() - job->verdict().exits().size();
        if (job->spec().spawn_number > 0)
            terms.longest_wait =
                std::max(terms.longest_wait, root_.connections().peers_of(job->spec().id).empty()
                                                 ? time_for_disconnected_to_end
                                                 : time_for_workers_to_end);
    }
    terms.is_within_universe = root_.is_pool() && tasks <= submission_.job->plan.universe_size;
    if (terms.is_within_universe)
        terms.longest_wait = {};
    return terms;
}

void JobFamily::start_spawned(JobId parent, const question::Spawn& spawn, Member member,
                              JobPlan plan) {
    const auto from = members_.find(parent);
    if (from == members_.end() || from->second.job->is_ending() || interruption_)
        return member.on_spawned({.error = "the job is ending"});
    const JobPlan& parents = from->second.job->spec().plan;
    std::shared_ptr<JobSpec> spec;
    try {
        plan.universe_size =
            std::max(parents.universe_size, parents.layout.size() + plan.layout.size());
        spec = root_.make_spec(std::move(plan));
    } catch (const Error& error) {
        return refuse_spawn(member, error.what());
    }
    spec->spawn_number = ++spawns_;
    spec->parent_name_space = from->second.job->spec().name_space;
    spec->parent_rank = spawn.parent;
    spec->parent_features = from->second.job->state().features();
    spec->preput = spawn.request.preput;
    add_job(spec, std::move(member), -1);
    root_.register_family(*this);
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
        publish_for_debuggers(spec.plan, member.job->state().pids());
    if (spec.starts_stopped) {
        root_.tree().announce_stop(); // never resumed, as a debugger may stop us at any time
        mpir::announce_start();
        member.job->send(order::Signal{SIGCONT, false});
    }
}

void JobFamily::take_output(const Job& job, Vertex origin, const Report& report) {
    if (const auto* output = std::get_if<report::Output>(&report)) {
        console_.write(job.spec(), origin, *output);
    } else if (const auto* trace = std::get_if<report::PmixTrace>(&report)) {
        files_.add_trace(trace->lines);
    } else if (const auto* loss = std::get_if<report::OutputLost>(&report)) {
        if (!std::exchange(has_lost_a_file_, true)) // report once: a full disk fails on every node
            lose_output(origin == 0 ? loss->what
                                    : "on " + root_.nodes().host_of(origin) + ": " + loss->what);
    }
}

void JobFamily::job_failed(Member& member, int status, const std::string& cause) {
    if (member.job->state().could_not_start())
        member.start_error = cause;
    else
        record(status, cause);
}

// A signal or a time limit is the cause in every job of the family, so print it only once.
void JobFamily::record(int status, const std::string& cause) {
    if (cause != cause_)
        console_.say(
            std::string(cause).insert(std::min(cause.find('\n'), cause.size()), submission_.label));
    if (status_ == 0) {
        status_ = status;
        cause_ = cause;
    }
}

void JobFamily::job_is_ending(const Job& job) {
    if (job.state().could_not_start())
        return;
    if (job.spec().starts_stopped)
        mpir::announce_abort();
    if (!interruption_) // after a signal, each job has had its own copy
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
        parent->second.job->handle(job_event::Fail{
            exit_status::failure,
            fmt::format("{} spawned {}, which ended before MPI_Init, so the spawn cannot return",
                        member.parent_phrase, member.programs)});
}

void JobFamily::job_closed(JobId id) {
    Member& member = members_.at(id);
    if (!member.start_error.empty())
        refuse_spawn(member, member.start_error);
    else if (member.on_spawned)
        member.on_spawned({.error = "the job ended as it started"});
    else
        fail_parent_if_left_waiting(member);
    if (status_ != 0 && member.job->spec().plan.exit_rules.gives_highest_status)
        status_ = std::max(status_, member.job->verdict().status());
    if (!member.job->state().could_not_start())
        files_.add_job(member.job->spec(), member.job->verdict().status(),
                       member.job->verdict().exits());
    for (const auto& [rank, exit] : member.job->verdict().exits())
        peak_memory_bytes_ += exit.peak_memory_bytes;
    closed_.push_back(id);
    removal_.start({});
}

// An outer launcher may kill the root once another shell exits, so write all output before that.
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
    if (std::ranges::any_of(jobs(),
                            [&](const Job* job) { return job->state().has_tasks_on(origin); }))
        this->signal(signal);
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

void JobFamily::signal(const SignalRelay::Signal& signal, bool is_announced) {
    const SignalRelay::Action action = signals_.judge(signal);
    if (action == SignalRelay::Action::kill)
        kill();
    if (action != SignalRelay::Action::pass_on)
        return;
    if (ends_a_job(signal.number)) {
        const std::string cause = signal.as_cause();
        if (is_announced && status_ == 0)
            cause_ = cause;
        interrupt(exit_status::signal_base + signal.number, cause,
                  timeouts_.time_to_save(signal.is_ctrl_c()));
    }
    if (signal.is_ctrl_c())
        ctrl_c_hint_.start(time_before_ctrl_c_hint);
    for (Job* job : jobs())
        job->handle(signal);
}

void JobFamily::kill() {
    set_deadline({time_for_output_after_kill, time_for_output_after_kill});
    for (Job* job : jobs())
        job->handle(job_event::Kill{});
}

void JobFamily::run_out_of_time() {
    const std::string cause =
        "the job reached its time limit of " + duration_text(timeouts_.job.value_or(Duration()));
    interrupt(exit_status::time_limit, cause, timeouts_.kill);
    for (Job* job : jobs())
        job->handle(job_event::OutOfTime{cause});
}

// However slowly the output is read, jobshell is to end soon after the tasks.
void JobFamily::interrupt(int status, const std::string& cause,
                          std::optional<Duration> time_for_tasks) {
    if (interruption_)
        return;
    interruption_ = {status, cause};
    const Duration time = std::max(timeouts_.kill, shortest_time_for_output);
    const bool tasks_run = std::ranges::any_of(jobs(), &Job::may_have_tasks);
    if (time_for_tasks || !tasks_run)
        set_deadline({time, tasks_run ? std::max(time, *time_for_tasks) : time});
    else
        set_deadline({time});
}

void JobFamily::tasks_have_ended() {
    const Duration time = std::max(timeouts_.kill, shortest_time_for_output);
    if (interruption_ && std::ranges::none_of(jobs(), &Job::may_have_tasks))
        set_deadline({time, time});
}

void JobFamily::set_deadline(const OutputDeadline& deadline) {
    console_.set_deadline(deadline);
    files_.set_deadline(deadline);
    for (Job* job : jobs())
        job->send(deadline);
}

void JobFamily::lose_output(const std::string& what) {
    if (interruption_ && status_ == 0)
        record(interruption_->first, interruption_->second);
    record(exit_status::failure, what);
    for (Job* job : jobs())
        job->handle(job_event::End{});
}

} // namespace jobshell
