#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "shell/inspect/crash_watch.hpp"
#include "shell/inspect/usage_monitor.hpp"
#include "shell/node/free_port.hpp"
#include "shell/node/orphan_sweep.hpp"
#include "shell/node/task_input.hpp"
#include "shell/node/task_output.hpp"
#include "shell/node/tasks.hpp"
#include "shell/tree/queries.hpp"

namespace jobshell {

class Shell;

// One job on one shell. It runs the node's tasks as the root orders and reports on them, but leaves
// all decisions to the root. On a shell with none of the job's tasks, it only holds the namespace.
class NodeJob final : private NamespaceHost {
public:
    NodeJob(Shell& shell, std::shared_ptr<const JobSpec> spec, Fd callers_stdin);
    ~NodeJob();
    NodeJob(const NodeJob&) = delete;
    NodeJob& operator=(const NodeJob&) = delete;

    void handle_order(const Order& order);
    void answer(const Query& query, const OnAnswer& on_answer);
    void add_busy_cpus(std::vector<uint32_t>& cpus) const;
    bool may_have_processes() const { return tasks_ && !is_swept_; }

private:
    // The state that is prepared on a worker thread, since it needs the file system.
    struct Setup {
        Setup(std::shared_ptr<const JobSpec> job, NodeId node, const Environment& inherited,
              Scratch directories, const std::vector<uint32_t>& busy_cpus);

        std::shared_ptr<const JobSpec> spec;
        Scratch scratch;
        TaskSetup tasks;
        OpenedOutput output;
    };

    void report(const TaskEvent& event) override;
    void remove_at_end(const std::string& path) override;
    void remove_tree_at_end(const std::string& path) override;
    std::string topology_xml() override;
    void client_lost(Rank rank) override;
    std::vector<pid_t> processes_of(Rank rank) override;
    void spawn(Rank parent, const SpawnRequest& request, const OnSpawned& then) override;

    void send_report(const Report& report);
    void track(const std::set<Leftover>& leftovers);
    void add_namespace(JobInfo job);
    void prepare(Fd callers_stdin);
    void become_ready(const std::shared_ptr<Setup>& setup, Fd callers_stdin);
    void obey_about_tasks(const Order& order, Tasks& tasks);
    Tasks::Start prepare_task(uint32_t local_rank);
    Fd open_stdout(Rank rank, Launch& launch);
    void report_exit(report::TaskExit exit);
    void task_ended(report::TaskExit exit, const rusage& usage);
    void watch_tasks();
    std::vector<inspect::Task> running_tasks() const;
    void inspect_tasks(inspect::Query query, Duration time_limit, const OnAnswer& on_answer);
    Answer list_waits(const question::Waits& question);
    void finish(bool spares_daemons);
    void end_orphans(bool spares_daemons, const Callback& then);
    void clean_up();

    Shell& shell_;
    std::shared_ptr<const JobSpec> spec_;
    const JobPlan& plan_;
    NodeId node_;
    // Null once destroyed, for late callbacks.
    std::shared_ptr<NodeJob*> self_ = std::make_shared<NodeJob*>(this);
    EventLoop scope_;
    std::set<Leftover> leftovers_;
    Namespace* nspace_ = nullptr;

    std::unique_ptr<Worker> worker_;
    std::shared_ptr<Setup> setup_;
    std::unique_ptr<TaskInput> input_;
    std::unique_ptr<TaskOutput> output_;
    std::unique_ptr<Tasks> tasks_;
    std::unique_ptr<OrphanSweep> sweep_;
    std::list<std::unique_ptr<inspect::Inspection>> inspections_;
    std::optional<inspect::CrashWatch> crashes_;
    std::optional<inspect::UsageMonitor> usage_;
    Features job_features_ = 0;
    FreePort free_port_;
    bool is_swept_ = false;
    bool is_interactive_ = false;
    bool lacks_terminals_ = false;
    Timer clean_up_deadline_;
};

} // namespace jobshell
