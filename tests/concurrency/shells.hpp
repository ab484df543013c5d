#pragma once

#include "mailbox.hpp"
#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/native/client/attachment.hpp"

#include <thread>

namespace jobshell::test {

// A tree's shells without their tasks: for each node, a real Exchange with the native front end.
// They share one thread, and their tree has a fan-out of two.
class Shells {
public:
    // Job 1 runs on every node.
    Shells(uint32_t nodes, uint32_t ranks, bool fault_tolerant = false);
    ~Shells();

    // Ranks are dealt to the shells in turn. Every shell knows every job.
    JobId add_job(const std::vector<Vertex>& vertices, uint32_t ranks, bool fault_tolerant = false);
    void remove_job(JobId job);

    // What a task would get from PMIx_Init.
    std::unique_ptr<native::Attachment> attach(Rank rank, JobId job = 1);
    const Environment& variables(Rank rank) const { return variables_.at({1, rank}); }

    // These wait until the shells' thread has done the work. Their ranks are of job 1.
    void with_namespace_of(Rank rank, const std::function<void(Namespace&)>& work);
    void end_task(Rank rank);
    void abandon(Rank rank, bool node_is_lost = false);
    std::vector<TaskEvent> events();
    std::vector<Wait> waits_of(Rank rank);
    bool is_waiting(Rank rank) { return !waits_of(rank).empty(); }
    uint64_t messages_sent() const { return messages_sent_; }
    // Nothing goes to or comes from this shell any more.
    void cut_off(Vertex shell);

private:
    class Host;

    void on_loop(const Callback& work);

    EventLoop loop_;
    Mailbox mailbox_{loop_};
    TreeShape shape_;
    std::vector<std::unique_ptr<Host>> hosts_; // by vertex
    std::map<Proc, Environment> variables_;
    std::vector<TaskEvent> events_;
    std::set<Vertex> cut_off_;
    std::atomic<uint64_t> messages_sent_ = 0;
    JobId last_job_ = 0;
    std::thread thread_;
};

} // namespace jobshell::test
