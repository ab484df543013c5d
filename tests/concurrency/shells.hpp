#pragma once

#include "mailbox.hpp"
#include "pmix_server/exchange/exchange.hpp"
#include "pmix_server/native/client/attachment.hpp"

#include <thread>

namespace jobshell::test {

// A job's shells without their tasks: for each node, a real Exchange with the native front end.
// They share one thread, and their tree has a fan-out of two.
class Shells {
public:
    // Ranks are dealt to the nodes in turn.
    Shells(uint32_t nodes, uint32_t ranks);
    ~Shells();

    // What a task would get from PMIx_Init.
    std::unique_ptr<native::Attachment> attach(Rank rank);
    const Environment& variables(Rank rank) const { return variables_.at(rank); }

    // These wait until the shells' thread has done the work.
    void with_namespace_of(Rank rank, const std::function<void(Namespace&)>& work);
    void end_task(Rank rank);
    void abandon(Rank rank);
    std::vector<TaskEvent> events();
    bool is_waiting(Rank rank);

private:
    class Host;

    void on_loop(const Callback& work);

    EventLoop loop_;
    Mailbox mailbox_{loop_};
    std::vector<std::unique_ptr<Host>> hosts_; // by node, which is also the vertex
    std::vector<Environment> variables_;
    std::vector<TaskEvent> events_;
    std::thread thread_;
};

} // namespace jobshell::test
