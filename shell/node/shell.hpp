#pragma once

#include "pmix_server/front_ends.hpp"
#include "shell/node/child_starters.hpp"
#include "shell/node/node_job.hpp"
#include "shell/tree/tree.hpp"

namespace jobshell {

// The state that every shell, the root included, keeps for its lifetime, and its part in each job.
class Shell final : private ExchangeHost {
public:
    struct Handlers {
        std::function<void(int status)> on_exit;
        // The environment that a job's tasks inherit on this node.
        std::function<Environment(const Environment& callers)> environment_for;

        // The rest are for the root.
        std::function<void(Vertex origin, JobId, const Report&)> on_report;
        std::function<void(JobId, const question::Spawn&, const OnSpawned&)> on_spawn;
        std::function<void(JobId, JobId)> on_register_jobs;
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
    // For the root of a pool, where some orphans belong to the pool's command and not to a job.
    void spare_unknown_orphans() { spares_unknown_orphans_ = true; }

    // For NodeJob.
    Environment environment_for(const JobPlan& plan) const;
    void offer_front_ends(Namespace& nspace, const JobPlan& plan);
    const std::string& topology_xml(bool with_devices);
    PortRange ports() const { return ports_; }
    const std::string& scratch_tag() const { return scratch_tag_; }
    inspect::OutOfMemoryWatch& memory_watch() { return memory_watch_; }
    // The CPUs to which running tasks are bound.
    std::vector<uint32_t> busy_cpus() const;
    bool has_processes_only_of(const NodeJob& job) const;

private:
    void send(Vertex neighbour, JobId job, const PeerMessage& message) override;
    void multicast(const std::vector<Vertex>& neighbours, JobId job,
                   const std::shared_ptr<const std::string>& message) override;
    std::optional<NodeAddress> address() override { return tree_.address(); }
    void register_on_all_shells(JobId first, JobId second, Callback then) override;
    void start_helper(const std::string& name, Fd socket,
                      std::function<void(int status, int signal)> on_exit) override;
    std::string shell_directory() override;

    void handle_order(JobId job, const Order& order);
    void answer(const Query& query, const OnAnswer& on_answer);

    // Declared in the order in which they must be constructed.
    Handlers handlers_;
    EventLoop scope_;
    Tree tree_;
    Guardian guardian_;
    Children children_;
    ChildStarters child_starters_{scope_, children_, tree_};
    Exchange exchange_;
    FrontEndServers front_ends_;
    std::map<JobId, NodeJob> jobs_;

    std::map<JobId, Fd> callers_stdin_;
    bool spares_unknown_orphans_ = false;
    inspect::OutOfMemoryWatch memory_watch_;
    std::string scratch_tag_;
    PortRange ports_;
    std::map<bool, std::string> topology_xml_;
    std::string directory_;
};

} // namespace jobshell
