#pragma once

#include "shell/model/resolved_job.hpp"
#include "shell/root/admission.hpp"
#include "shell/root/console.hpp"
#include "shell/root/job.hpp"
#include "shell/root/result_files.hpp"
#include "support/process/worker.hpp"

namespace jobshell {

// A job as a user's jobshell asks for it, on a tree of its own or in a pool.
struct Submission {
    std::shared_ptr<const ResolvedJob> job;
    uint32_t umask = 0;
    std::vector<Limit> limits;
    std::array<int, 3> streams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    std::string label;          // follows the cause of a failure, to tell a pool's jobs apart
    bool is_debuggable = false; // the root is the user's own jobshell, which a debugger can read
};

// The job that one caller started, and all that were spawned below it. They share the caller's
// streams, signals, time limit and report, and give it one status.
class JobFamily {
public:
    // `on_done` may destroy the family.
    JobFamily(Root& root, Submission submission, AdmittedJob first, OpenedResults files,
              std::function<void(int status)> on_done);
    ~JobFamily();
    JobFamily(const JobFamily&) = delete;
    JobFamily& operator=(const JobFamily&) = delete;

    const std::string& job_id() const { return job_id_; }
    bool has(JobId job) const { return members_.contains(job); }
    std::vector<Job*> jobs() const;

    const std::string& cause() const { return cause_; }
    // The sum of the ranks' peaks, in the jobs that have closed.
    uint64_t peak_memory_bytes() const { return peak_memory_bytes_; }

    // Set `is_announced` if the signal has already been reported on the caller's stderr.
    void signal(const SignalRelay::Signal& signal, bool is_announced = false);
    void signal_from_node(Vertex origin, const SignalRelay::Signal& signal);
    // For Ctrl-C. False if it is meant for the whole job.
    bool interrupt_terminal_rank();
    void kill();

    void spawn(JobId parent, const question::Spawn& spawn, const OnSpawned& then);

private:
    struct Member {
        std::unique_ptr<Reservation> reservation;
        std::unique_ptr<Job> job;
        std::shared_ptr<const ResolvedJob> resolved;
        uint32_t depth = 0;
        std::string parent_phrase;
        std::string programs;
        OnSpawned on_spawned; // until the parent has its answer
        std::string start_error;
        std::optional<JobId> waiting_parent; // waits in MPI_Comm_spawn for this job's MPI_Init
    };

    void add_job(const std::shared_ptr<JobSpec>& spec, Member member, int input);
    void resolve_spawn(JobId parent, const question::Spawn& spawn, Member member);
    void submit_spawn(JobId parent, const question::Spawn& spawn,
                      const std::shared_ptr<Member>& member);
    Admission::Spawn terms_for_spawn(const ResolvedJob& child) const;
    void start_spawned(JobId parent, const question::Spawn& spawn, Member member, JobPlan plan);
    void refuse_spawn(Member& member, const std::string& why);

    void take_effect(Member& member, const JobEffect& next);
    void job_started(Member& member);
    void take_output(const Job& job, Vertex origin, const Report& report);
    void job_failed(Member& member, int status, const std::string& cause);
    void job_is_ending(const Job& job);
    void fail_parent_if_left_waiting(const Member& member);
    void tasks_have_ended();
    void job_closed(JobId id);
    void run_out_of_time();
    void lose_output(const std::string& what);
    void interrupt(int status, const std::string& cause, std::optional<Duration> time_for_tasks);
    void set_deadline(const OutputDeadline& deadline);
    void record(int status, const std::string& cause);
    void close_if_empty();

    Root& root_;
    Submission submission_;
    Admission::Ticket ticket_;
    std::string job_id_;
    Stdio stdio_;
    Timeouts timeouts_;
    std::function<void(int status)> on_done_;
    EventLoop scope_;
    Console console_;
    ResultFiles files_;
    SignalRelay signals_;
    std::unique_ptr<Worker> planner_;
    std::map<JobId, Member> members_;
    std::vector<JobId> closed_;

    int status_ = 0;
    std::string cause_;
    std::optional<std::pair<int, std::string>> interruption_; // the cause, if output is then lost
    uint64_t peak_memory_bytes_ = 0;
    uint32_t spawns_ = 0;
    bool has_lost_a_file_ = false;
    std::optional<Clock::time_point> last_terminal_interrupt_;
    Timer time_limit_;
    Timer ctrl_c_hint_;
    Timer removal_;
    Timer done_;
};

} // namespace jobshell
