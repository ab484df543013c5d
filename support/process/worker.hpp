#pragma once

#include "support/event_loop.hpp"

namespace jobshell {

// A thread for work that a hung file system can block for ever: open, chdir, exec and the like. The
// loop goes on meanwhile. The thread starts with the first piece of work.
class Worker {
public:
    // Runs on the thread, and returns what to do next on the loop. Since it can outlive the worker,
    // it must own all that it uses. An exception is thrown again on the loop.
    using Work = std::function<Callback()>;

    explicit Worker(EventLoop& loop);
    ~Worker();
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    // Pieces run in order.
    void run(Work work);

    // Drops queued work, and waits a moment for running work. False if the thread is stuck.
    bool stop();
    // The same with no wait.
    void abandon();

private:
    struct Shared;
    static void serve(const std::shared_ptr<Shared>& shared);
    bool stop_within(Duration longest_wait);
    void take_results();

    EventLoop& loop_;
    std::shared_ptr<Shared> shared_;
    bool has_thread_ = false;
    Watch results_;
};

// Gives the calling thread, and what it starts, a umask of their own.
void set_thread_umask(mode_t mask);

} // namespace jobshell
