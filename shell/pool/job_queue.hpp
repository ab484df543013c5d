#pragma once

#include "shell/control/server.hpp"
#include "shell/pool/pool_log.hpp"
#include "shell/root/job_family.hpp"
#include "shell/root/root.hpp"

namespace jobshell {

// A pool's jobs, from their submission to their end. They start first come, first served.
class JobQueue {
public:
    // `on_change` is called when a job has come or gone.
    JobQueue(Root& root, PoolLog& log, Callback on_change);

    void submit(const std::shared_ptr<control::Client>& client, control::Submit request);
    void slots_were_freed();
    // What a waiting job was promised may be gone.
    void hosts_were_lost();
    // For a signal that the pool got. One that ends jobs also ends those that wait.
    void signal_all(int number);

    bool empty() const { return jobs_.empty(); }
    bool has_waiting(const std::string& job_id) const;
    std::string table() const;
    std::string json(const std::string& pool_id) const;

private:
    using Number = uint64_t;
    struct Planned {
        CommandLine command;
        JobPlan plan;
        std::string announcement;
    };
    struct Entry {
        std::shared_ptr<control::Client> client;
        std::shared_ptr<const control::Submit> request;
        std::vector<Fd> streams;
        bool awaits_streams = true;
        std::unique_ptr<Worker> planner; // while it is being planned
        std::shared_ptr<Planned> planned;
        std::shared_ptr<OpenedResults> files;
        uint64_t tried_at = 0; // the count of releases when it was last planned on free slots
        std::unique_ptr<JobFamily> family;
        Clock::time_point submitted = Clock::now();
        Clock::time_point started;
    };

    void take_request(Number number, const control::Request& request);
    void take_signal(Number number, const control::Signal& signal);
    void plan_on_whole_pool(Number number);
    void plan_on_free_slots(Number number);
    void start_what_fits();
    void start(Number number);
    void finish(Number number, const control::Reply& reply);
    void changed();

    Root& root_;
    PoolLog& log_;
    Callback on_change_;
    size_t most_waiting_;
    std::map<Number, Entry> jobs_;
    std::set<Number> waiting_;
    Number last_number_ = 0;
    uint64_t releases_ = 1;
    Timer next_start_;
};

} // namespace jobshell
