#pragma once

#include "shell/root/control/server.hpp"
#include "shell/root/job_family.hpp"
#include "shell/root/pool/pool_log.hpp"
#include "shell/root/root.hpp"

namespace jobshell {

// A pool's jobs, from their clients' first request to their end.
class JobQueue {
public:
    // `on_change` is called when a job has come, started or gone.
    JobQueue(Root& root, PoolLog& log, bool oversubscribes, Callback on_change);

    void enlist(const std::shared_ptr<control::Client>& client, const control::Enlist& request);
    // Forwards a signal that the pool got. A signal that ends jobs also ends waiting jobs, and with
    // `refuses_later_jobs` all future jobs.
    void signal_all(const SignalRelay::Signal& signal, bool refuses_later_jobs);

    bool empty() const { return jobs_.empty(); }
    PoolLog::Counts counts() const { return {running_, jobs_.size() - running_}; }
    bool has_waiting(const std::string& job_id) const;
    std::string table() const;
    std::string json(const std::string& pool_id) const;

private:
    using Ticket = Admission::Ticket;
    struct PoolJob {
        std::shared_ptr<control::Client> client;
        std::vector<std::string> command;
        Submission submission;               // has no job until the client has resolved it
        std::optional<AdmittedJob> admitted; // while the client is asked for its streams
        size_t lost_hosts = 0;               // when the client was told the resources
        std::vector<std::string> hosts;
        std::vector<Fd> streams;
        std::unique_ptr<Timer> invitation;
        std::unique_ptr<JobFamily> family;
        bool shares_stderr = false; // the client's stderr is the pool's
        bool is_interrupted = false;
        Clock::time_point submitted = Clock::now();
        Clock::time_point started;
    };

    void ask_for_job(Ticket ticket);
    void take_request(Ticket ticket, const control::Request& request);
    void take_signal(Ticket ticket, const control::Signal& signal);
    void queue(Ticket ticket);
    void request_streams(Ticket ticket, AdmittedJob admitted);
    void start(Ticket ticket, const control::Streams& streams);
    void end_waiting(Ticket ticket, int signal);
    void finish(Ticket ticket, int status, const std::string& cause, bool sends_cause = false);

    Root& root_;
    PoolLog& log_;
    bool oversubscribes_;
    Callback on_change_;
    std::map<Ticket, PoolJob> jobs_;
    size_t running_ = 0;
    // Clients that connected before this time are ended by the last signal.
    Clock::time_point refuses_until_ = Clock::time_point::min();
    int ending_signal_ = 0;
};

} // namespace jobshell
