#pragma once

#include "shell/inspect/render.hpp"
#include "shell/root/input_relay.hpp"
#include "shell/root/lifecycle.hpp"
#include "shell/root/signal_relay.hpp"
#include "shell/root/stall_reporter.hpp"
#include "shell/root/verdict.hpp"

namespace jobshell {

class Root;

// One job at the root. It connects the job's lifecycle and verdict to the tree and to the clock.
class Job {
public:
    // What the job needs of those who asked for it. No call may destroy it.
    struct Handlers {
        std::function<void(const std::string&)> say;
        std::function<void(int status, const std::string& cause)> failed;
        std::function<void(Vertex origin, const Report&)> output; // also OutputLost and PmixTrace
        Callback started;                                         // every task has been executed
        Callback ending;
        Callback closed;
    };

    // `input` is the caller's stdin, or -1 if no rank reads it.
    Job(Root& root, std::shared_ptr<JobSpec> spec, int input, Handlers handlers);
    ~Job();
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;

    const JobSpec& spec() const { return *spec_; }
    const Verdict& verdict() const { return verdict_; }
    const std::vector<int>& pids() const { return pids_; }
    bool has_started() const { return unstarted_.empty(); }
    bool is_ending() const { return lifecycle_.is_ending() || is_timing_out_; }
    bool is_closed() const { return lifecycle_.phase() == Lifecycle::Phase::closed; }
    bool has_tasks_on(Vertex shell) const { return task_shells_.contains(shell); }
    // A spawned job whose programs could not all be executed. That is an error for its parent only.
    bool could_not_start() const { return could_not_start_; }

    // From the tree.
    void hear(Vertex origin, const Report& report);
    void shells_joined();
    void shells_lost(const VertexSet& shells, const std::string& message);
    // Adds the job on these shells too, so that their tasks can reach it.
    void extend_to(const VertexSet& shells);

    // From the caller, or for another job's failure.
    void signal(const SignalRelay::Signal& signal);
    // False unless a rank is talking to the user on the terminal, and so takes Ctrl-C itself.
    bool interrupt_terminal_rank();
    void suspend(bool stops);
    void run_out_of_time(const std::string& cause);
    void fail(int status, const std::string& cause) { verdict_.fail(status, cause); }
    void end() { verdict_.end_job(); }
    void kill();
    void set_deadline(const OutputDeadline& deadline) { order(deadline); }

    // The job does not close before the answer has come.
    void inspect(inspect::Query query, Duration time_limit,
                 const std::function<void(const inspect::Findings&)>& then);
    inspect::JobNames names() const;
    // For a job that starts stopped.
    void release_tasks() { order(order::Signal{SIGCONT, false}); }

private:
    void ask(Query::Question question, Duration time_limit, const OnAnswer& on_answer);
    void order(const Order& order);
    void enter(Lifecycle::Phase phase);
    void end_tasks(int signal);
    void time_out(const std::string& cause);
    void abandon(const RankSet& ranks, bool node_is_lost);
    void give_up_preparing();
    void ping_shells();
    void close();
    void failure(Vertex origin, const report::Failure& failure);
    void task_ended(const report::TaskExit& exit);
    void tasks_started(Vertex origin, const report::Started& started);
    void task_event(const TaskEvent& event);

    Root& root_;
    std::shared_ptr<JobSpec> spec_;
    Handlers handlers_;
    std::shared_ptr<Job*> self_ = std::make_shared<Job*>(this); // for late answers
    EventLoop scope_;
    VertexSet task_shells_;
    VertexSet shells_; // all that have the job
    Lifecycle lifecycle_;
    Verdict verdict_;
    StallReporter stalls_;
    int input_;
    std::optional<InputRelay> input_relay_;

    std::set<Vertex> unstarted_;
    std::vector<int> pids_;
    std::map<NodeId, std::vector<std::string>> notes_; // kept until they can be shown in order
    std::vector<order::Abandon> abandoned_;
    unsigned open_questions_ = 0;
    unsigned survivors_told_ = 0;
    bool is_interactive_ = false;
    bool is_timing_out_ = false;
    bool could_not_start_ = false;
    Timer prepare_deadline_;
    Timer kill_alarm_;
    Timer verdict_alarm_;
    Timer next_ping_;
    Timer closing_;
};

} // namespace jobshell
