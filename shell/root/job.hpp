#pragma once

#include "shell/root/input_relay.hpp"
#include "shell/root/job_state.hpp"

#include <deque>

namespace jobshell {

class Root;

// One job at the root. It feeds events to the job's state machine, and carries out the effects on
// the tree and the clock.
class Job {
public:
    // Neither may destroy the job. The first gets Say, Failed, Abandon and the Milestones; the
    // second gets the reports of output.
    using OnEffect = std::function<void(const JobEffect&)>;
    using OnOutput = std::function<void(Vertex origin, const Report&)>;

    // `input` is the caller's stdin, or -1 if no rank reads it.
    Job(Root& root, std::shared_ptr<JobSpec> spec, int input, OnEffect on_effect,
        OnOutput on_output);
    ~Job();
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;

    const JobSpec& spec() const { return *spec_; }
    const JobState& state() const { return state_; }
    const Verdict& verdict() const { return state_.verdict(); }
    const VertexSet& shells() const { return shells_; }
    bool is_ending() const { return state_.is_ending(); }
    bool may_have_tasks() const { return state_.phase() <= JobState::Phase::running; }

    void handle(const JobEvent& event);
    void on_report(Vertex origin, const Report& report);
    void send(const Order& order);
    // Adds the job on these shells too, so that their tasks can reach it.
    void extend_to(const VertexSet& shells);

    // Sends Ctrl-C to the rank that is using the terminal interactively. False if there is none.
    bool interrupt_terminal_rank();
    void suspend(bool stops);

private:
    void carry_out(const JobEffect& effect);

    Root& root_;
    std::shared_ptr<JobSpec> spec_;
    OnEffect on_effect_;
    OnOutput on_output_;
    // Null once destroyed, for late answers.
    std::shared_ptr<Job*> self_ = std::make_shared<Job*>(this);
    EventLoop scope_;
    JobState state_;
    std::deque<JobEffect> effects_; // the first is being carried out
    std::map<Alarm, Timer> alarms_;
    VertexSet task_shells_;
    VertexSet shells_; // all shells that have the job
    std::vector<order::Abandon> abandoned_;
    int input_;
    std::optional<InputRelay> input_relay_;
    bool is_interactive_ = false;
};

} // namespace jobshell
