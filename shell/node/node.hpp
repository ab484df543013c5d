#pragma once

#include "pmix_server/exchange/exchange.hpp"
#include "shell/node/shell_parts.hpp"
#include "shell/node/task_input.hpp"
#include "shell/node/task_output.hpp"
#include "shell/node/task_setup.hpp"

namespace jobshell {

// Runs one node's tasks as the root orders, and reports on them. It judges nothing.
class Node final : private NamespaceHost, private ExchangeHost {
public:
    // Throws if the tasks cannot run here.
    explicit Node(ShellParts& shell);

    void obey(const Order& order);
    void receive(Vertex from, PeerMessage message) {
        exchange_.receive(from, 1, std::move(message));
    }

private:
    struct Task {
        pid_t pid = 0;
        Clock::time_point started;
        std::chrono::system_clock::time_point start_time;
        bool ended_by_jobshell = false;
    };

    void send(Vertex neighbour, const PeerMessage& message) override;
    void send(Vertex neighbour, JobId /*job*/, const PeerMessage& message) override {
        send(neighbour, message);
    }
    void introduce(JobId /*first*/, JobId /*second*/, Callback then) override { then(); }
    void report(const TaskEvent& event) override;
    void remove_at_end(const std::string& path) override { shell_.guardian.remove_at_end(path); }
    std::string topology_xml() override;
    void client_lost(Rank rank) override;

    JobInfo job_info() const;
    void take_step(order::Step step);
    void start_next_task();
    void start_task(uint32_t local_rank);
    void task_ended(Rank rank, const Children::Exit& exit);
    void report_if_idle();
    void signal_tasks(int number);
    void signal_families(int number);
    void end_tasks(int signal);
    void note_shared_segments();
    void forsake_tasks();
    void end_orphans();
    void take_census(const order::Census& census);
    void finish();

    ShellParts& shell_;
    const JobPlan& plan_;
    TaskSetup setup_;
    TreeShape shape_ = shell_.briefing.shape();
    Exchange exchange_{shell_.loop, *this, shape_, shell_.self};
    Namespace& nspace_;
    TaskInput input_;
    TaskOutput output_;
    std::map<Rank, Task> running_;
    std::vector<pid_t> signalled_groups_; // that may still have a process
    uint32_t started_ = 0;
    bool ending_ = false;
    bool idle_ = false;
    Timer starter_;
    Timer next_idle_check_;
    Timer last_hope_;
};

} // namespace jobshell
