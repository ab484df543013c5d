#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace jobshell::native {

// Runs jobs in order on a thread that starts with the first of them.
class Worker {
public:
    ~Worker() { finish(); }

    // Throws if there is no thread and none can be made. post() does this too.
    void start();
    void post(std::function<void()> job);
    // Waits for all jobs, and ends the thread.
    void finish();
    bool is_this_thread();

private:
    void start_thread();
    void run();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> jobs_;
    bool finishing_ = false;
    std::thread thread_;
};

} // namespace jobshell::native
