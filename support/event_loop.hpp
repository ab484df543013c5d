#pragma once

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <csignal>
#include <exception>
#include <functional>
#include <memory>

struct event;
struct event_base;

namespace jobshell {

using Clock = std::chrono::steady_clock;
using Callback = std::function<void()>;

class EventLoop {
public:
    using OnFailure = std::function<void(const Error&)>;

    EventLoop();
    // A scope of `parent`: its events run on that loop, but their exceptions go to `on_failure`
    // and stop nothing. Each job has one, so that its failure is its own.
    EventLoop(EventLoop& parent, OnFailure on_failure);

    // Runs until stop(). An exception from a callback stops the loop and is thrown from here.
    void run();
    void stop();

    // Runs `work` now, and treats an exception as one from a callback. False if there was one.
    bool guard(const Callback& work);

private:
    friend class Event;
    std::shared_ptr<event_base> base_;
    OnFailure on_failure_;
    std::exception_ptr failure_;
};

// What Watch and Timer share. An event may be destroyed by its own callback.
class Event {
public:
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;

    void stop();
    bool active() const;

protected:
    Event(EventLoop& loop, int fd, short what, Callback callback);
    ~Event();
    event* raw() const { return event_; }

private:
    static void fire(int fd, short what, void* self);

    EventLoop& loop_;
    std::shared_ptr<Callback> callback_;
    event* event_;
};

// While started, calls back whenever a descriptor is ready. Destroy it before closing the
// descriptor.
class Watch : public Event {
public:
    enum class For : short {
        reading,
        writing,
        new_input, // once for each arrival, so the callback need not read
    };
    Watch(EventLoop& loop, int fd, For readiness, Callback callback);
    void start();
};

// Calls back once after each start(); starting again moves the time.
class Timer : public Event {
public:
    Timer(EventLoop& loop, Callback callback);
    void start(Duration delay);
};

// A timer that is already running, if there is a timeout.
std::unique_ptr<Timer> deadline(EventLoop& loop, std::optional<Duration> timeout, Callback expire);

// Delivers signals on the loop. They must be blocked in every thread.
class SignalWatch {
public:
    using OnSignal = std::function<void(int signal, pid_t sender)>;
    SignalWatch(EventLoop& loop, const std::vector<int>& signals, OnSignal on_signal);

private:
    Fd signals_;
    Watch watch_;
};

// Calls back for as long as the signal is pending, without consuming the signal.
class PendingSignalWatch {
public:
    PendingSignalWatch(EventLoop& loop, int signal, Callback on_pending);

private:
    Fd signals_;
    Watch watch_;
};

sigset_t signal_set(const std::vector<int>& signals);

} // namespace jobshell
