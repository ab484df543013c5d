#pragma once

#include "pmix_server/front_ends.hpp"
#include "shell/node/node_job.hpp"
#include "shell/tree/tree.hpp"

namespace jobshell {

// What every shell has for as long as it lives, the root included, and its part in each job.
class Shell final : private ExchangeHost {
public:
    struct Handlers {
        std::function<void(int status)> on_exit;
        // The environment that a job's tasks inherit on this node.
        std::function<Environment(const Environment& callers)> environment_for;

        // The rest are for the root.
        std::function<void(Vertex origin, JobId, const Report&)> on_report;
        std::function<void(JobId, const question::Spawn&, const OnSpawned&)> on_spawn;
        std::function<void(JobId, JobId)> on_introduction;
    };

    // Make it before any thread. An exception on `scope` fails every job that the shell has.
    Shell(EventLoop& loop, const TreePlan& plan, Vertex self, Handlers handlers);
    ~Shell();
    Shell(const Shell&) = delete;
    Shell& operator=(const Shell&) = delete;

    EventLoop& loop() { return scope_; }
    Tree& tree() { return tree_; }
    Guardian& guardian() { return guardian_; }
    Children& children() { return children_; }
    Exchange& exchange() { return exchange_; }

    // On the root, before the job is added: its one reading rank gets this as its stdin.
    void hand_over_stdin(JobId job, Fd input) { callers_stdin_[job] = std::move(input); }
    // On the root of a pool: some orphans are its command's, not a job's.
    void spare_unknown_orphans() { spares_unknown_orphans_ = true; }

    // For NodeJob.
    Environment environment_for(const JobPlan& plan) const;
    void offer_front_ends(Namespace& nspace, const JobPlan& plan);
    const std::string& topology_xml();
    inspect::OutOfMemoryWatch& memory_watch() { return memory_watch_; }
    bool has_processes_only_of(const NodeJob& job) const;

private:
    void send(Vertex neighbour, JobId job, const PeerMessage& message) override;
    void multicast(const std::vector<Vertex>& neighbours, JobId job,
                   const std::shared_ptr<const std::string>& message) override;
    void introduce(JobId first, JobId second, Callback then) override;
    void start_helper(const std::string& name, Fd socket,
                      std::function<void(int status, int signal)> on_exit) override;
    std::string shell_directory() override;

    void obey(JobId job, const Order& order);
    void answer(const Query& query, const OnAnswer& on_answer);

    // In the order in which they must be made, and undone.
    Handlers handlers_;
    EventLoop scope_;
    Tree tree_;
    Guardian guardian_;
    Children children_;
    Exchange exchange_;
    FrontEndServers front_ends_;
    std::map<JobId, NodeJob> jobs_;

    std::map<JobId, Fd> callers_stdin_;
    bool spares_unknown_orphans_ = false;
    inspect::OutOfMemoryWatch memory_watch_;
    std::string topology_xml_;
    std::string directory_;
};

} // namespace jobshell
