#include "pmix_server/native/client/worker.hpp"

#include "pmix_server/native/client/status.hpp"

#include <csignal>

namespace jobshell::native {

void Worker::start() {
    const std::lock_guard lock(mutex_);
    start_thread();
}

void Worker::start_thread() {
    if (thread_.joinable())
        return;
    require(!finishing_, PMIX_ERR_INIT);
    thread_ = std::thread([this] { run(); });
}

void Worker::post(std::function<void()> job) {
    {
        const std::lock_guard lock(mutex_);
        start_thread();
        jobs_.push_back(std::move(job));
    }
    changed_.notify_one();
}

void Worker::run() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr); // the program's signals are for its own threads
    for (std::unique_lock lock(mutex_);; lock.lock()) {
        changed_.wait(lock, [this] { return finishing_ || !jobs_.empty(); });
        if (jobs_.empty())
            return;
        const std::function<void()> job = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        try {
            job();
        } catch (const Failure&) { // the work came after Finalize
        }
    }
}

void Worker::finish() {
    std::thread thread;
    {
        const std::lock_guard lock(mutex_);
        finishing_ = true;
        thread.swap(thread_);
    }
    changed_.notify_one();
    if (thread.joinable())
        thread.join();
}

bool Worker::is_this_thread() {
    const std::lock_guard lock(mutex_);
    return thread_.get_id() == std::this_thread::get_id();
}

} // namespace jobshell::native
