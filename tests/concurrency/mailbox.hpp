#pragma once

#include "support/event_loop.hpp"

#include <sys/eventfd.h>

#include <mutex>

namespace jobshell::test {

// Lets any thread have a function run on the loop.
class Mailbox {
public:
    explicit Mailbox(EventLoop& loop)
        : watch_(loop, wake_fd_.get(), Watch::For::new_input, [this] { run_posted(); }) {
        watch_.start();
    }

    void post(Callback work) {
        const std::lock_guard lock(mutex_);
        posted_.push_back(std::move(work));
        eventfd_write(wake_fd_.get(), 1);
    }

private:
    void run_posted() {
        std::unique_lock lock(mutex_);
        const std::vector<Callback> batch = std::exchange(posted_, {});
        lock.unlock();
        for (const Callback& work : batch)
            work();
    }

    std::mutex mutex_;
    std::vector<Callback> posted_;
    Fd wake_fd_ = make_eventfd();
    Watch watch_;
};

} // namespace jobshell::test
