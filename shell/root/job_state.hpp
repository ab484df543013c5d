#pragma once

#include "shell/inspect/render.hpp"
#include "shell/root/signal_relay.hpp"
#include "shell/root/stall_reporter.hpp"
#include "shell/root/verdict.hpp"

namespace jobshell {

namespace job_event {

struct Reported {
    Vertex origin = 0;
    const Report& report;
};
struct ShellsJoined {};
struct ShellsLost {
    VertexSet shells;
    std::string message;
};
struct Suspend {
    bool stops = false;
};
struct OutOfTime {
    std::string cause;
};
struct Fail {
    int status = 0;
    std::string cause;
};
// For a failure that is not the job's own.
struct End {};
struct Kill {};
// The job does not close before the findings have come.
struct Inspect {
    inspect::Query query{};
    Duration time_limit{};
    std::function<void(const inspect::Findings&)> then;
};
struct Answered {
    effect::Ask ask;
    Answer answer;
};

} // namespace job_event

using JobEvent =
    std::variant<job_event::Reported, job_event::ShellsJoined, job_event::ShellsLost,
                 SignalRelay::Signal, job_event::Suspend, job_event::OutOfTime, job_event::Fail,
                 job_event::End, job_event::Kill, job_event::Inspect, job_event::Answered, Alarm>;

// All the root's decisions about one job. It does no I/O and reads no clock. A phase ends when
// every shell that has tasks has reported the matching stage, or is lost.
class JobState {
public:
    enum class Phase : uint8_t { preparing, running, finishing, closed };

    struct Setting {
        const TreeShape& shape;
        const std::vector<std::string>& hosts; // by vertex
        Duration time_to_prepare{};
        bool is_in_pool = false;
    };

    JobState(const JobSpec& job, Setting setting);

    std::vector<JobEffect> handle(const JobEvent& event);

    Phase phase() const { return phase_; }
    const Verdict& verdict() const { return verdict_; }
    const std::vector<int>& pids() const { return pids_; }
    Features features() const { return start_.features; }
    inspect::JobNames names() const;
    bool is_ending() const { return ending_ != Ending::no; }
    bool has_tasks_on(Vertex shell) const { return task_shells_.contains(shell); }
    // True for a spawned job whose programs could not all be executed. That is an error for its
    // parent only.
    bool could_not_start() const { return could_not_start_; }

private:
    enum class Ending : uint8_t {
        no,
        awaiting_stacks, // at a time limit, they are read before the tasks get a signal
        tasks_signalled,
        pinging_shells, // no task is left to protect, so a shell that does not answer is given up
    };

    void on_report(Vertex origin, const Report& report);
    void on_alarm(Alarm alarm);
    void on_answer(const effect::Ask& ask, Answer answer);
    void on_signal(const SignalRelay::Signal& signal);
    void on_failure(Vertex origin, const report::Failure& failure);
    void on_exit(const report::TaskExit& exit);
    void on_started(Vertex origin, const report::Started& started);
    void on_task_event(const TaskEvent& event);
    void on_shells_lost(const VertexSet& shells, const std::string& message);
    void on_out_of_time(const std::string& cause);

    void reached(Vertex shell, Phase ended);
    void advance_if_complete();
    void enter(Phase phase);
    void close();
    // Sends the tasks this signal, or none for 0, and SIGKILL when the kill alarm rings.
    void end_tasks(int signal);
    void kill_tasks();
    void set_kill_alarm(std::optional<Duration> delay);
    void watch_for_silence();
    void ping_shells();
    void time_out(const std::string& cause);
    void release_held_exits();
    void inspect(const job_event::Inspect& request);
    void address(effect::Ask& ask);
    bool is_unstarted_spawn() const;

    const JobSpec& job_;
    const JobPlan& plan_;
    Setting setting_;
    JobEffects effects_;
    Verdict verdict_;
    StallReporter stalls_;

    Phase phase_ = Phase::preparing;
    Ending ending_ = Ending::no;
    VertexSet task_shells_;
    VertexSet lost_;   // by the tree, or given up by this job alone
    VertexSet silent_; // shells that missed a query, and have sent nothing since
    std::set<Vertex> awaited_;
    std::set<Vertex> unstarted_;
    order::Start start_;
    std::vector<int> pids_;
    std::map<NodeId, std::vector<std::string>> notes_; // kept until they can be shown in order
    std::vector<report::TaskExit> held_exits_;
    std::optional<Duration> time_before_kill_; // while the kill alarm is set
    unsigned open_questions_ = 0;
    unsigned survivors_reported_ = 0;
    bool has_prepare_deadline_ = false;
    bool could_not_start_ = false;
    bool reported_daemons_ = false;
    bool was_signalled_ = false;
    bool is_concluded_ = false;
};

} // namespace jobshell
