#include "shell/root/job_state.hpp"

#include "shell/root/wording.hpp"
#include "support/overloaded.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

using effect::Milestone;
using effect::SetAlarm;

constexpr Duration time_for_last_stacks{6000};
constexpr Duration ping_period{1000};
constexpr Duration time_for_signal_to_arrive{250};
constexpr unsigned most_survivors_reported = 4;

std::string summary_of(const JobSpec& job, const std::map<Rank, report::TaskExit>& exits,
                       const inspect::JobNames& names) {
    std::vector<inspect::RankUsage> ranks;
    ranks.reserve(exits.size());
    for (const auto& [rank, exit] : exits)
        ranks.push_back({rank, exit.wall_time, exit.user_time + exit.system_time,
                         exit.peak_memory_bytes, exit.sampled});
    return (job.spawn_number > 0 ? "summary" + of_job(job) + ":\n" : "") +
           summary_text(ranks, names);
}

} // namespace

JobState::JobState(const JobSpec& job, Setting setting)
    : job_(job), plan_(job.plan), setting_(setting),
      verdict_(job, effects_,
               [this] {
                   if (ending_ != Ending::awaiting_stacks)
                       end_tasks(SIGTERM);
               }),
      stalls_(job, setting.shape, effects_, std::bind_front(&JobState::time_out, this)),
      task_shells_(job.vertices), awaited_(job.vertices.begin(), job.vertices.end()),
      unstarted_(awaited_), pids_(job.plan.layout.size()) {}

std::vector<JobEffect> JobState::handle(const JobEvent& event) {
    using namespace job_event;
    std::visit(
        Overloaded{[this](const Reported& news) { on_report(news.origin, news.report); },
                   [this](ShellsJoined) {
                       if (phase_ == Phase::preparing &&
                           !std::exchange(has_prepare_deadline_, true))
                           effects_.add(SetAlarm{Alarm::prepare, setting_.time_to_prepare});
                   },
                   [this](const ShellsLost& loss) { on_shells_lost(loss.shells, loss.message); },
                   [this](const SignalRelay::Signal& signal) { on_signal(signal); },
                   [this](Suspend suspend) {
                       if (phase_ == Phase::running)
                           effects_.add(effect::Send{suspend.stops ? order::Step::suspend
                                                                   : order::Step::resume});
                   },
                   [this](const OutOfTime& limit) { on_out_of_time(limit.cause); },
                   [this](const Fail& failure) { verdict_.fail(failure.status, failure.cause); },
                   [this](End) { verdict_.end_job(); }, [this](Kill) { kill_tasks(); },
                   [this](const Inspect& request) {
                       inspect({request.query, request.time_limit,
                                [this, then = request.then](const inspect::Findings& findings) {
                                    effects_.add(Callback([then, findings] { then(findings); }));
                                }});
                   },
                   [this](const Answered& reply) { on_answer(reply.ask, reply.answer); },
                   [this](Alarm alarm) { on_alarm(alarm); }},
        event);
    for (JobEffect& each : effects_.list)
        if (auto* ask = std::get_if<effect::Ask>(&each))
            address(*ask);
    if (phase_ == Phase::closed && open_questions_ == 0 && !is_concluded_)
        effects_.add(SetAlarm{Alarm::close, Duration()});
    return std::exchange(effects_.list, {});
}

inspect::JobNames JobState::names() const {
    return {plan_.job_id,
            [&plan = plan_](Rank rank) { return plan.hosts.at(plan.layout.node_of(rank)); }};
}

// A shell that failed to answer before gets only a brief ping. Otherwise each step of ending the
// job would wait for it again.
void JobState::address(effect::Ask& ask) {
    ++open_questions_;
    const bool is_ping = std::holds_alternative<question::Ping>(ask.question);
    ask.shells = task_shells_ - lost_ - (is_ping ? VertexSet() : silent_);
    if (is_ping && !silent_.empty())
        ask.time_limit = ping_period;
}

void JobState::on_answer(const effect::Ask& ask, Answer answer) {
    --open_questions_;
    silent_ = VertexSet(answer.silent) | (task_shells_ - lost_ - ask.shells);
    answer.silent = silent_.list();
    ask.then(std::move(answer));
}

void JobState::on_alarm(Alarm alarm) {
    switch (alarm) {
    case Alarm::prepare:
        return on_failure(
            0, {fmt::format(
                    "{} could not check the program, directory and output files within {} "
                    "(-o connect-timeout)",
                    host_phrase(hosts_among(job_, VertexSet({awaited_.begin(), awaited_.end()}))),
                    duration_text(setting_.time_to_prepare)),
                exit_status::own_error});
    case Alarm::kill:
        verdict_.kill_timeout_passed(std::exchange(time_before_kill_, {}).value_or(Duration()));
        return kill_tasks();
    case Alarm::early_exit:
        return verdict_.on_alarm();
    case Alarm::held_exits:
        return release_held_exits();
    case Alarm::ping:
        return ping_shells();
    case Alarm::close:
        return close();
    }
}

void JobState::on_report(Vertex origin, const Report& report) {
    if (silent_.contains(origin))
        silent_ = silent_ - VertexSet::range(origin, 1);
    const std::string& host = setting_.hosts.at(origin);
    std::visit(
        Overloaded{[&](const report::Notes& notes) {
                       if (phase_ == Phase::preparing)
                           notes_[job_.node_at(origin)] = notes.lines;
                       else
                           effects_.say(join(notes.lines, "\n"));
                   },
                   [&](const report::Survivors& survivors) {
                       if (++survivors_reported_ <= most_survivors_reported)
                           effects_.say(survivors_text(job_, host, survivors));
                   },
                   [&](const report::KilledDaemons& daemons) {
                       if (verdict_.status() == 0 && !is_ending() &&
                           !std::exchange(reported_daemons_, true))
                           effects_.say(fmt::format("killed {} on {}, which the job left running",
                                                    host_phrase(daemons.names), host));
                   },
                   [&](const report::Ready& ready) {
                       start_.features |= ready.features;
                       start_.free_port = std::max(start_.free_port, ready.free_port);
                       reached(origin, Phase::preparing);
                   },
                   [&](report::Stage stage) {
                       reached(origin,
                               stage == report::Stage::idle ? Phase::running : Phase::finishing);
                   },
                   [&](const report::Failure& failure) { on_failure(origin, failure); },
                   [&](const report::Started& started) { on_started(origin, started); },
                   [&](const report::TaskExit& exit) { on_exit(exit); },
                   [&](const TaskEvent& event) { on_task_event(event); },
                   [](const auto& /*is input or output*/) {}},
        report);
}

bool JobState::is_unstarted_spawn() const {
    return job_.spawn_number > 0 && !unstarted_.empty() && verdict_.status() == 0;
}

void JobState::on_failure(Vertex origin, const report::Failure& failure) {
    could_not_start_ |= is_unstarted_spawn();
    const std::string place = origin == 0 ? "" : "on " + setting_.hosts.at(origin) + ": ";
    verdict_.fail(failure.status, place + failure.message);
}

// A scheduler's signal may kill a task before any shell has received the signal, or has died of it.
// That is not the task's failure.
void JobState::on_exit(const report::TaskExit& exit) {
    if (job_.spawn_number > 0 && !exit.start_error.empty())
        on_failure(0, {exit.start_error, exit.status});
    const int signal = exit.fatal_signal();
    const bool may_be_schedulers =
        plan_.timeouts.in_allocation && !is_ending() &&
        (ends_a_job(signal) || (signal == SIGKILL && !exit.out_of_memory));
    if (!may_be_schedulers && held_exits_.empty())
        return verdict_.task_ended(exit);
    if (held_exits_.empty())
        effects_.add(SetAlarm{Alarm::held_exits, time_for_signal_to_arrive});
    held_exits_.push_back(exit);
}

void JobState::release_held_exits() {
    for (const report::TaskExit& exit : std::exchange(held_exits_, {}))
        verdict_.task_ended(exit);
}

void JobState::on_started(Vertex origin, const report::Started& started) {
    const std::vector<Rank> ranks = plan_.layout.ranks_on(job_.node_at(origin));
    for (size_t local = 0; local < ranks.size(); ++local)
        pids_[ranks[local]] = started.pids.at(local);
    if (!could_not_start_ && unstarted_.erase(origin) > 0 && unstarted_.empty())
        effects_.add(Milestone::started);
}

void JobState::on_task_event(const TaskEvent& event) {
    release_held_exits(); // those exits happened before this event
    verdict_.task_event(event);
    if (const auto* stall = std::get_if<task_event::Stalled>(&event); stall && !is_ending())
        stalls_.stalled(*stall);
    if (const auto* abort = std::get_if<task_event::Aborted>(&event); abort && abort->is_clean_exit)
        kill_tasks(); // Open MPI's PEs ignore SIGTERM
}

void JobState::on_shells_lost(const VertexSet& shells, const std::string& message) {
    const bool is_hit = (task_shells_ - lost_).overlaps(shells);
    lost_ = lost_ | shells;
    if (!is_hit || phase_ == Phase::closed)
        return;
    could_not_start_ |= is_unstarted_spawn();
    if (!plan_.fault_tolerant || !unstarted_.empty() || is_ending()) {
        verdict_.fail_and_report(exit_status::own_error, message);
    } else {
        effects_.say(message);
        for (NodeId node = 0; node < job_.vertices.size(); ++node) {
            if (!shells.contains(job_.vertices[node]))
                continue;
            const std::vector<Rank> ranks = plan_.layout.ranks_on(node);
            effects_.add(effect::Abandon{{RankSet(ranks), true}});
            for (const Rank rank : ranks)
                if (!verdict_.exits().contains(rank))
                    verdict_.task_ended({.rank = rank, .pid = pids_[rank], .signal = SIGKILL});
        }
    }
    std::erase_if(awaited_, [&](Vertex shell) { return shells.contains(shell); });
    advance_if_complete();
}

void JobState::on_signal(const SignalRelay::Signal& signal) {
    const int number = signal.reached_tasks ? 0 : signal.number;
    if (!ends_a_job(signal.number))
        return effects_.add(effect::Send{order::Signal{number, false}});
    verdict_.interrupted(exit_status::signal_base + signal.number, signal.as_cause());
    end_tasks(number);
    release_held_exits();
    // Allow time to save even if the job was already ending because a rank died of the same signal.
    if (!std::exchange(was_signalled_, true) && time_before_kill_)
        set_kill_alarm(plan_.timeouts.time_to_save(signal.is_ctrl_c()));
}

// Tasks that ended in time have succeeded, unless their node or their output is then lost.
void JobState::on_out_of_time(const std::string& cause) {
    if (is_ending())
        return;
    if (phase_ == Phase::running)
        stalls_.report_waits();
    if (phase_ <= Phase::running)
        return time_out(cause);
    verdict_.interrupted(exit_status::time_limit, cause);
    end_tasks(0);
}

void JobState::time_out(const std::string& cause) {
    const bool shows_stacks = plan_.stacks_on_timeout && phase_ == Phase::running && !is_ending();
    if (shows_stacks)
        ending_ = Ending::awaiting_stacks;
    verdict_.fail(exit_status::time_limit, cause);
    if (!shows_stacks)
        return;
    inspect({inspect::Query::folded_stacks, time_for_last_stacks,
             [this](const inspect::Findings& findings) {
                 std::string lines = "where the ranks" + of_job(job_) + " were:";
                 for (const std::string& line : split(stacks_text(findings, names()), '\n'))
                     lines += line.empty() ? "" : "\n  " + line;
                 effects_.say(lines);
                 if (ending_ == Ending::awaiting_stacks)
                     end_tasks(SIGTERM);
             }});
}

void JobState::inspect(const job_event::Inspect& request) {
    if (!is_ending()) // a silent shell may have recovered without reporting anything
        silent_ = {};
    const auto note_silent_nodes = [this, then = request.then](Answer answer) {
        const VertexSet silent = silent_vertices(answer, setting_.shape) | lost_;
        for (NodeId node = 0; node < plan_.hosts.size(); ++node)
            if (silent.contains(job_.vertices[node]))
                answer.findings.note(RankSet(plan_.layout.ranks_on(node)),
                                     "node " + plan_.hosts[node] + " did not answer");
        then(answer.findings);
    };
    effects_.add(
        effect::Ask{question::Inspect{request.query}, request.time_limit, note_silent_nodes});
}

void JobState::reached(Vertex shell, Phase ended) {
    if (ended == phase_ && awaited_.erase(shell) > 0)
        advance_if_complete();
}

void JobState::advance_if_complete() {
    while (awaited_.empty() && phase_ != Phase::closed)
        enter(static_cast<Phase>(static_cast<int>(phase_) + 1));
}

void JobState::enter(Phase phase) {
    if (std::exchange(phase_, phase) == Phase::preparing)
        effects_.add(SetAlarm{Alarm::prepare});
    for (const auto& [node, lines] : std::exchange(notes_, {}))
        effects_.say(join(lines, "\n"));
    const std::vector<Vertex> shells =
        phase != Phase::closed ? (task_shells_ - lost_).list() : std::vector<Vertex>();
    awaited_ = {shells.begin(), shells.end()};
    if (phase == Phase::running) {
        effects_.add(effect::Send{start_});
        return effects_.add(Milestone::running);
    }
    set_kill_alarm({});
    if (phase == Phase::finishing) {
        release_held_exits();
        const bool spares_daemons = plan_.spares_daemons && verdict_.status() == 0 && !is_ending();
        effects_.add(effect::Send{spares_daemons ? order::Step::finish_sparing_daemons
                                                 : order::Step::finish});
        if (ending_ >= Ending::tasks_signalled)
            watch_for_silence();
    }
    effects_.add(Milestone::idle);
}

// Outstanding answers may affect the verdict, so the last of them closes the job.
void JobState::close() {
    if (open_questions_ > 0 || std::exchange(is_concluded_, true))
        return;
    effects_.add(SetAlarm{Alarm::ping});
    effects_.add(SetAlarm{Alarm::early_exit});
    verdict_.conclude();
    if (plan_.summarises && !verdict_.exits().empty())
        effects_.say(summary_of(job_, verdict_.exits(), names()));
    effects_.add(Milestone::closed);
}

void JobState::end_tasks(int signal) {
    const bool is_first = ending_ < Ending::tasks_signalled;
    ending_ = std::max(ending_, Ending::tasks_signalled);
    if (phase_ == Phase::preparing) { // if any node cannot run the job, start no task at all
        enter(Phase::closed);
    } else if (phase_ == Phase::running) {
        effects_.add(effect::Send{order::Signal{signal, true}});
        if (is_first)
            set_kill_alarm(plan_.timeouts.kill);
    } else if (phase_ == Phase::finishing) {
        watch_for_silence();
    }
    if (!is_first)
        return;
    effects_.add(effect::Send{OutputDeadline{std::max(plan_.timeouts.kill, Duration(1000))}});
    effects_.add(Milestone::ending);
}

void JobState::kill_tasks() {
    verdict_.end_job();
    end_tasks(SIGKILL);
    if (phase_ == Phase::running)
        watch_for_silence();
}

void JobState::set_kill_alarm(std::optional<Duration> delay) {
    time_before_kill_ = delay;
    effects_.add(SetAlarm{Alarm::kill, delay});
}

void JobState::watch_for_silence() {
    if (std::exchange(ending_, Ending::pinging_shells) != Ending::pinging_shells)
        effects_.add(SetAlarm{Alarm::ping, ping_period});
}

void JobState::ping_shells() {
    const auto give_up_silent_shells = [this](const Answer& answer) {
        effects_.add(SetAlarm{Alarm::ping, ping_period});
        const VertexSet root = VertexSet::range(0, 1);
        const VertexSet silent = VertexSet(answer.silent) - root;
        if (silent.empty())
            return;
        std::vector<std::string> hosts;
        for (const Vertex shell : silent.list())
            hosts.push_back(setting_.hosts.at(shell));
        const std::string message =
            "no word from " + host_phrase(hosts) + " that its tasks are gone";
        // In a pool a silent node may only be busy, so only this job gives up on it. The pool loses
        // it only when its link times out.
        if (setting_.is_in_pool)
            on_shells_lost(silent_vertices(answer, setting_.shape) - root, message);
        else
            effects_.add(effect::GiveUp{silent, message});
    };
    effects_.add(effect::Ask{question::Ping{},
                             std::max(plan_.timeouts.time_to_die(), time_to_answer),
                             give_up_silent_shells});
}

} // namespace jobshell
