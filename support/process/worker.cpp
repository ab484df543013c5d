#include "support/process/worker.hpp"

#include "support/process/own_process.hpp"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace jobshell {
namespace {

constexpr Duration longest_wait_to_stop{500};

Callback result_of(const Worker::Work& work) {
    try {
        return work();
    } catch (const std::exception&) {
        return [failure = std::current_exception()] { std::rethrow_exception(failure); };
    }
}

} // namespace

struct Worker::Shared {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Work> queue;
    std::vector<Callback> results;
    bool busy = false;
    bool stopped = false;
    Fd wake_fd = make_eventfd();
};

Worker::Worker(EventLoop& loop)
    : loop_(loop), shared_(std::make_shared<Shared>()),
      results_(loop, shared_->wake_fd.get(), Watch::For::new_input, [this] { take_results(); }) {}

Worker::~Worker() {
    stop();
}

bool Worker::stop() {
    return stop_within(longest_wait_to_stop);
}

void Worker::abandon() {
    stop_within({});
}

bool Worker::stop_within(Duration longest_wait) {
    results_.stop();
    std::unique_lock lock(shared_->mutex);
    if (std::exchange(shared_->stopped, true))
        return !shared_->busy;
    shared_->queue.clear();
    shared_->changed.notify_all();
    return shared_->changed.wait_for(lock, longest_wait, [&] { return !shared_->busy; });
}

void Worker::run(Work work) {
    {
        const std::lock_guard lock(shared_->mutex);
        shared_->queue.push_back(std::move(work));
    }
    if (has_thread_)
        return shared_->changed.notify_all();
    results_.start();
    std::thread(serve, shared_).detach();
    has_thread_ = true;
}

void Worker::serve(const std::shared_ptr<Shared>& shared) {
    for (std::unique_lock lock(shared->mutex);;) {
        shared->changed.wait(lock, [&] { return shared->stopped || !shared->queue.empty(); });
        if (shared->stopped)
            return;
        Work work = std::move(shared->queue.front());
        shared->queue.pop_front();
        shared->busy = true;
        lock.unlock();
        Callback result = result_of(std::exchange(work, {}));
        lock.lock();
        shared->busy = false;
        if (shared->stopped)
            return shared->changed.notify_all();
        shared->results.push_back(std::move(result));
        lock.unlock();
        eventfd_write(shared->wake_fd.get(), 1);
        lock.lock();
    }
}

// A result may destroy the worker.
void Worker::take_results() {
    EventLoop& loop = loop_;
    const std::shared_ptr<Shared> shared = shared_;
    std::unique_lock lock(shared->mutex);
    const std::vector<Callback> results = std::exchange(shared->results, {});
    lock.unlock();
    for (const Callback& result : results)
        if (!shared->stopped)
            loop.guard(result);
}

void set_thread_umask(mode_t mask) {
    if (mask == own_umask())
        return;
    checked(unshare(CLONE_FS), "cannot give the job a umask other than the pool's");
    umask(mask);
}

} // namespace jobshell
