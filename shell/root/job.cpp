#include "shell/root/job.hpp"

#include "shell/process/own_process.hpp"
#include "shell/root/root.hpp"
#include "shell/root/wording.hpp"
#include "support/overloaded.hpp"

#include <fmt/core.h>
#include <termios.h>

namespace jobshell {
namespace {

using Phase = Lifecycle::Phase;

constexpr Duration time_to_answer{4000};
constexpr Duration time_for_last_stacks{6000};
constexpr Duration ping_period{1000};
constexpr unsigned most_survivors_told = 4;

// Those that run its tasks, and those between them and the root.
VertexSet shells_on_the_way(const JobSpec& job, const TreeShape& shape) {
    if (job.vertices.size() + 1 >= shape.size())
        return VertexSet::range(0, shape.size());
    std::set<Vertex> shells;
    for (std::optional<Vertex> shell : job.vertices)
        while (shell && shells.insert(*shell).second)
            shell = shape.position_of(*shell).parent;
    return VertexSet({shells.begin(), shells.end()});
}

// The one rank that reads is beside the root and gets the caller's stdin itself. Tasks are not in
// the foreground process group, so they could not read its terminal.
bool hands_over(const JobSpec& job, int input) {
    const RankSet& readers = job.plan.stdio.stdin_ranks;
    return readers.size() == 1 &&
           job.vertices[job.plan.layout.node_of(readers.ranges()[0].first)] == 0 &&
           tcgetpgrp(input) < 0;
}

} // namespace

Job::Job(Root& root, std::shared_ptr<JobSpec> spec, int input, Handlers handlers)
    : root_(root), spec_(std::move(spec)), handlers_(std::move(handlers)),
      scope_(root.loop(),
             [this](const Error& error) {
                 failure(0, {error.what(), error.status()});
             }),
      task_shells_(spec_->vertices),
      lifecycle_(spec_->vertices, spec_->plan.timeouts.kill,
                 {std::bind_front(&Job::order, this), std::bind_front(&Job::enter, this),
                  [this](Duration delay) { kill_alarm_.start(delay); },
                  [this] { next_ping_.start(ping_period); }}),
      verdict_(*spec_, {handlers_.say, handlers_.failed,
                        [this] {
                            if (!is_timing_out_)
                                end_tasks(SIGTERM);
                        },
                        [this](Rank rank) { abandon(RankSet::range(rank, 1), false); },
                        [this](const Callback& then) {
                            ask(question::Ping{}, time_to_answer,
                                [then](const Answer&) { then(); });
                        },
                        [this](Duration delay) { verdict_alarm_.start(delay); }}),
      stalls_(*spec_, root.tree().shape(),
              {handlers_.say, std::bind_front(&Job::time_out, this),
               [this](const FenceId& fence) {
                   root_.tree().order(spec_->id, order::Expect{fence}, shells_);
               },
               [this](const question::Waits& waits, const OnAnswer& on_answer) {
                   ask(waits, time_to_answer, on_answer);
               }}),
      input_(spec_->plan.stdio.stdin_ranks.empty() ? -1 : input),
      unstarted_(spec_->vertices.begin(), spec_->vertices.end()), pids_(spec_->plan.layout.size()),
      prepare_deadline_(scope_, [this] { give_up_preparing(); }),
      kill_alarm_(scope_,
                  [this] {
                      verdict_.kill_timeout_passed();
                      lifecycle_.kill_tasks();
                  }),
      verdict_alarm_(scope_, [this] { verdict_.ring_alarm(); }),
      next_ping_(scope_, [this] { ping_shells(); }), closing_(scope_, [this] { close(); }) {
    if (input_ >= 0 && hands_over(*spec_, input_))
        root.shell().hand_over_stdin(spec_->id, duplicate(std::exchange(input_, -1)));
    extend_to(shells_on_the_way(*spec_, root.tree().shape()));
    root.add(*this);
}

Job::~Job() {
    *self_ = nullptr;
    root_.tree().order(spec_->id, order::Step::remove, shells_);
    root_.remove(*this);
}

void Job::order(const Order& order) {
    root_.tree().order(spec_->id, order, task_shells_);
}

void Job::extend_to(const VertexSet& shells) {
    const VertexSet added = shells - shells_;
    if (added.empty())
        return;
    shells_ = shells_ | added;
    root_.tree().order(spec_->id, order::AddJob{spec_}, added);
    for (const order::Abandon& earlier : abandoned_)
        root_.tree().order(spec_->id, earlier, added);
}

void Job::abandon(const RankSet& ranks, bool node_is_lost) {
    abandoned_.push_back({ranks, node_is_lost});
    root_.tree().order(spec_->id, abandoned_.back(), shells_);
}

void Job::ask(Query::Question question, Duration time_limit, const OnAnswer& on_answer) {
    ++open_questions_;
    root_.tree().ask(
        {spec_->id, task_shells_ - root_.nodes().lost(), time_limit, std::move(question)},
        [self = self_, on_answer](Answer answer) {
            Job* job = *self;
            if (job == nullptr)
                return;
            job->scope_.guard([&] { on_answer(std::move(answer)); });
            if (--job->open_questions_ == 0 && job->is_closed())
                job->closing_.start({});
        });
}

void Job::enter(Phase phase) {
    prepare_deadline_.stop();
    for (const auto& [node, lines] : std::exchange(notes_, {}))
        handlers_.say(join(lines, "\n"));
    if (phase == Phase::running && input_ >= 0)
        input_relay_.emplace(scope_, *spec_, root_.tree(), input_);
    if (phase != Phase::running)
        kill_alarm_.stop();
    if (phase == Phase::closed)
        closing_.start({});
}

// The answers that are still due may be part of the verdict.
void Job::close() {
    if (open_questions_ > 0 || !handlers_.closed)
        return;
    next_ping_.stop();
    verdict_alarm_.stop();
    verdict_.conclude();
    std::exchange(handlers_.closed, {})();
}

void Job::end_tasks(int signal) {
    const bool was_ending = lifecycle_.is_ending();
    lifecycle_.end_tasks(signal);
    if (!was_ending) {
        order(OutputDeadline{std::max(spec_->plan.timeouts.kill, Duration(1000))});
        handlers_.ending();
    }
}

void Job::kill() {
    verdict_.end_job();
    lifecycle_.kill_tasks();
}

void Job::signal(const SignalRelay::Signal& signal) {
    const int number = signal.reached_tasks ? 0 : signal.number;
    if (!ends_a_job(signal.number))
        return order(order::Signal{number, false});
    verdict_.interrupted(
        exit_status::signal_base + signal.number,
        fmt::format("the job was ended by {}{}", signal_name(signal.number), signal.route));
    end_tasks(number);
}

bool Job::interrupt_terminal_rank() {
    if (!is_interactive_ || !input_relay_ || is_ending() || !spec_->terminal ||
        verdict_.exits().contains(spec_->terminal->rank))
        return false;
    input_relay_->type(CINTR);
    return true;
}

void Job::suspend(bool stops) {
    if (lifecycle_.phase() == Phase::running)
        order(stops ? order::Step::suspend : order::Step::resume);
}

// Tasks that ended in time have succeeded, unless their node or their output is then lost.
void Job::run_out_of_time(const std::string& cause) {
    if (is_ending())
        return;
    if (lifecycle_.phase() == Phase::running)
        stalls_.tell_what_ranks_wait_in();
    if (lifecycle_.phase() <= Phase::running)
        return time_out(cause);
    verdict_.interrupted(exit_status::time_limit, cause);
    end_tasks(0);
}

void Job::time_out(const std::string& cause) {
    const bool shows_stacks =
        spec_->plan.stacks_on_timeout && lifecycle_.phase() == Phase::running && !is_ending();
    is_timing_out_ = is_timing_out_ || shows_stacks;
    verdict_.fail(exit_status::time_limit, cause);
    if (!shows_stacks)
        return;
    inspect(inspect::Query::folded_stacks, time_for_last_stacks,
            [this](const inspect::Findings& findings) {
                std::string lines = "where the ranks" + of_job(*spec_) + " were:";
                for (const std::string& line : split(stacks_text(findings, names()), '\n'))
                    lines += line.empty() ? "" : "\n  " + line;
                handlers_.say(lines);
                if (!lifecycle_.is_ending())
                    end_tasks(SIGTERM);
            });
}

inspect::JobNames Job::names() const {
    const JobPlan& plan = spec_->plan;
    return {plan.job_id, [&plan](Rank rank) { return plan.hosts.at(plan.layout.node_of(rank)); }};
}

void Job::inspect(inspect::Query query, Duration time_limit,
                  const std::function<void(const inspect::Findings&)>& then) {
    ask(question::Inspect{query}, time_limit, [this, then](Answer answer) {
        const JobPlan& plan = spec_->plan;
        const VertexSet silent =
            silent_vertices(answer, root_.tree().shape()) | root_.nodes().lost();
        for (NodeId node = 0; node < plan.hosts.size(); ++node)
            if (silent.contains(spec_->vertices[node]))
                answer.findings.note(RankSet(plan.layout.ranks_on(node)),
                                     "node " + plan.hosts[node] + " did not answer");
        then(answer.findings);
    });
}

void Job::shells_joined() {
    if (lifecycle_.phase() == Phase::preparing && !prepare_deadline_.active())
        prepare_deadline_.start(root_.plan().connect_timeout);
}

void Job::give_up_preparing() {
    const std::set<Vertex>& late = lifecycle_.awaited();
    failure(0, {fmt::format("{} could not check the program, directory and output files within {} "
                            "(-o connect-timeout)",
                            host_phrase(hosts_among(*spec_, VertexSet({late.begin(), late.end()}))),
                            duration_text(root_.plan().connect_timeout)),
                exit_status::own_error});
}

void Job::ping_shells() {
    ask(question::Ping{}, std::max(spec_->plan.timeouts.time_to_die(), time_to_answer),
        [this](const Answer& answer) {
            next_ping_.start(ping_period);
            const VertexSet silent = VertexSet(answer.silent) - VertexSet::range(0, 1);
            std::vector<std::string> hosts;
            for (const Vertex shell : silent.list())
                hosts.push_back(root_.nodes().host_of(shell));
            root_.nodes().give_up_on(silent, "no word from " + host_phrase(hosts) +
                                                 " that its tasks are gone");
        });
}

void Job::shells_lost(const VertexSet& shells, const std::string& message) {
    if (!shells.overlaps(task_shells_) || is_closed())
        return;
    const bool others_go_on = spec_->plan.fault_tolerant && has_started() && !is_ending();
    could_not_start_ = spec_->spawn_number > 0 && !has_started() && verdict_.status() == 0;
    if (!others_go_on) {
        verdict_.fail_and_tell(exit_status::own_error, message);
        return lifecycle_.lost(shells);
    }
    handlers_.say(message);
    for (NodeId node = 0; node < spec_->vertices.size(); ++node) {
        if (!shells.contains(spec_->vertices[node]))
            continue;
        const std::vector<Rank> ranks = spec_->plan.layout.ranks_on(node);
        abandon(RankSet(ranks), true);
        for (const Rank rank : ranks)
            if (!verdict_.exits().contains(rank))
                verdict_.task_ended({.rank = rank, .pid = pids_[rank], .signal = SIGKILL});
    }
    lifecycle_.lost(shells);
}

void Job::hear(Vertex origin, const Report& report) {
    const auto take_notes = [&](const report::Notes& notes) {
        if (lifecycle_.phase() == Phase::preparing)
            notes_[spec_->node_at(origin)] = notes.lines;
        else
            handlers_.say(join(notes.lines, "\n"));
    };
    const auto tell_survivors = [&](const report::Survivors& survivors) {
        if (++survivors_told_ <= most_survivors_told)
            handlers_.say(survivors_text(*spec_, root_.nodes().host_of(origin), survivors));
    };
    const Overloaded visitor{
        take_notes,
        tell_survivors,
        [&](report::Stage stage) { lifecycle_.reached(origin, stage); },
        [&](const report::Failure& news) { failure(origin, news); },
        [&](const report::Started& started) { tasks_started(origin, started); },
        [&](const report::TaskExit& exit) { task_ended(exit); },
        [&](const TaskEvent& event) { task_event(event); },
        [&](const report::Interactive& /*rank*/) { is_interactive_ = true; },
        [&](const report::InputTaken& taken) {
            if (input_relay_)
                input_relay_->taken(origin, taken);
        },
        [&](const auto& /*is output*/) { handlers_.output(origin, report); }};
    scope_.guard([&] { std::visit(visitor, report); });
}

void Job::failure(Vertex origin, const report::Failure& failure) {
    if (spec_->spawn_number > 0 && !has_started() && verdict_.status() == 0)
        could_not_start_ = true;
    const std::string place = origin == 0 ? "" : "on " + root_.nodes().host_of(origin) + ": ";
    verdict_.fail(failure.status, place + failure.message);
}

void Job::task_ended(const report::TaskExit& exit) {
    if (spec_->spawn_number > 0 && !exit.start_error.empty())
        failure(0, {exit.start_error, exit.status});
    verdict_.task_ended(exit);
}

void Job::tasks_started(Vertex origin, const report::Started& started) {
    const std::vector<Rank> ranks = spec_->plan.layout.ranks_on(spec_->node_at(origin));
    for (size_t local = 0; local < ranks.size(); ++local)
        pids_[ranks[local]] = started.pids.at(local);
    if (!could_not_start_ && unstarted_.erase(origin) > 0 && unstarted_.empty())
        handlers_.started();
}

void Job::task_event(const TaskEvent& event) {
    verdict_.task_event(event);
    Connections& connections = root_.connections();
    std::visit(
        Overloaded{[&](const task_event::Stalled& stall) {
                       if (!is_ending())
                           stalls_.stalled(stall);
                   },
                   [&](const task_event::Connected& news) { connections.connect(news.jobs); },
                   [&](const task_event::Disconnected& news) { connections.disconnect(news.jobs); },
                   [](const auto& /*is only for the verdict*/) {}},
        event);
}

} // namespace jobshell
