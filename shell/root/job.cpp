#include "shell/root/job.hpp"

#include "shell/root/root.hpp"
#include "support/overloaded.hpp"

#include <termios.h>

namespace jobshell {
namespace {

// The shells that run the job's tasks, and the shells between those and the root.
VertexSet shells_on_the_way(const JobSpec& job, const TreeShape& shape) {
    if (job.vertices.size() + 1 >= shape.size())
        return VertexSet::range(0, shape.size());
    std::set<Vertex> shells;
    for (std::optional<Vertex> shell : job.vertices)
        while (shell && shells.insert(*shell).second)
            shell = shape.position_of(*shell).parent;
    return VertexSet({shells.begin(), shells.end()});
}

// Whether the only reading rank is on the root's node, and so gets the caller's stdin directly. Not
// for a terminal, which tasks cannot read since they are not in the foreground process group.
bool hands_over(const JobSpec& job, int input) {
    const RankSet& readers = job.plan.stdio.stdin_ranks;
    return readers.size() == 1 &&
           job.vertices[job.plan.layout.node_of(readers.ranges()[0].first)] == 0 &&
           tcgetpgrp(input) < 0;
}

} // namespace

Job::Job(Root& root, std::shared_ptr<JobSpec> spec, int input, OnEffect on_effect,
         OnOutput on_output)
    : root_(root), spec_(std::move(spec)), on_effect_(std::move(on_effect)),
      on_output_(std::move(on_output)),
      scope_(root.loop(),
             [this](const Error& error) {
                 on_report(0, report::Failure{error.what(), error.status()});
             }),
      state_(*spec_, {root.tree().shape(), root.nodes().hosts(), root.plan().connect_timeout,
                      root.is_pool()}),
      task_shells_(spec_->vertices), input_(spec_->plan.stdio.stdin_ranks.empty() ? -1 : input) {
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

// An effect may cause a further event, whose effects then wait their turn.
void Job::handle(const JobEvent& event) {
    const bool is_nested = !effects_.empty();
    for (JobEffect& effect : state_.handle(event))
        effects_.push_back(std::move(effect));
    for (; !is_nested && !effects_.empty(); effects_.pop_front())
        scope_.guard([this] { carry_out(effects_.front()); });
}

void Job::carry_out(const JobEffect& next) {
    const auto send_order = [this](const effect::Send& send) {
        root_.tree().order(spec_->id, send.order, send.to_all_shells ? shells_ : task_shells_);
    };
    const auto ask_shells = [this](const effect::Ask& ask) {
        root_.tree().ask(
            {spec_->id, ask.shells, ask.time_limit, ask.question},
            [self = self_, ask](const Answer& answer) {
                if (Job* job = *self)
                    job->scope_.guard([&] { job->handle(job_event::Answered{ask, answer}); });
            });
    };
    const auto set_alarm = [this](const effect::SetAlarm& set) {
        if (set.delay)
            alarms_.try_emplace(set.alarm, scope_, [this, alarm = set.alarm] { handle(alarm); })
                .first->second.start(*set.delay);
        else
            alarms_.erase(set.alarm);
    };
    const auto abandon = [&](const effect::Abandon& dead) {
        root_.tree().order(spec_->id, abandoned_.emplace_back(dead.order), shells_);
        on_effect_(next);
    };
    const auto pass_milestone = [&](effect::Milestone milestone) {
        if (milestone == effect::Milestone::running && input_ >= 0)
            input_relay_.emplace(scope_, *spec_, root_.tree(), input_);
        on_effect_(next);
    };
    std::visit(Overloaded{send_order, ask_shells, set_alarm, abandon, pass_milestone,
                          [this](const effect::GiveUp& loss) {
                              root_.nodes().give_up_on(loss.shells, loss.message);
                          },
                          [](const Callback& deliver) { deliver(); },
                          [&](const auto& /*is for the family*/) { on_effect_(next); }},
               next);
}

void Job::on_report(Vertex origin, const Report& report) {
    const auto on_task_event = [this](const TaskEvent& event) {
        if (const auto* connected = std::get_if<task_event::Connected>(&event))
            root_.connections().connect(connected->jobs);
        if (const auto* disconnected = std::get_if<task_event::Disconnected>(&event))
            root_.connections().disconnect(disconnected->jobs);
    };
    const Overloaded visitor{
        on_task_event,
        [this](const report::Interactive& /*rank*/) { is_interactive_ = true; },
        [this](const report::TaskExit& exit) {
            if (input_relay_ && spec_->terminal && spec_->terminal->rank == exit.rank)
                input_relay_->reader().set_modes({});
        },
        [this](const TerminalModes& modes) {
            if (input_relay_)
                input_relay_->reader().set_modes(modes);
        },
        [&](const report::InputTaken& taken) {
            if (input_relay_)
                input_relay_->taken(origin, taken);
        },
        [&](const auto& /*may be output*/) { on_output_(origin, report); }};
    scope_.guard([&] {
        std::visit(visitor, report);
        handle(job_event::Reported{origin, report});
    });
}

void Job::send(const Order& order) {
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

bool Job::interrupt_terminal_rank() {
    if (!is_interactive_ || !input_relay_ || is_ending() || !spec_->terminal ||
        verdict().exits().contains(spec_->terminal->rank))
        return false;
    input_relay_->interrupt();
    return true;
}

void Job::suspend(bool stops) {
    if (input_relay_)
        input_relay_->reader().lend_terminal(stops);
    handle(job_event::Suspend{stops});
}

} // namespace jobshell
