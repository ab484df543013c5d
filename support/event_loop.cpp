#include "support/event_loop.hpp"

#include "support/error.hpp"

#include <event2/event.h>
#include <sys/signalfd.h>

namespace jobshell {
namespace {

event_base* new_base() {
    const std::unique_ptr<event_config, void (*)(event_config*)> config(event_config_new(),
                                                                        event_config_free);
    event_config_set_flag(config.get(), EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                            EVENT_BASE_FLAG_NO_CACHE_TIME);
    return event_base_new_with_config(config.get());
}

short flags_for(Watch::For readiness) {
    if (readiness == Watch::For::new_input)
        return EV_PERSIST | EV_READ | EV_ET;
    return EV_PERSIST | (readiness == Watch::For::reading ? EV_READ : EV_WRITE);
}

Fd open_signals(const std::vector<int>& signals) {
    const sigset_t set = signal_set(signals);
    return Fd(checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch signals"));
}

} // namespace

EventLoop::EventLoop() : base_(new_base(), event_base_free) {
    if (!base_)
        throw system_error("cannot make an event loop");
}

EventLoop::EventLoop(EventLoop& parent, OnFailure on_failure)
    : base_(parent.base_), on_failure_(std::move(on_failure)) {}

bool EventLoop::guard(const Callback& work) {
    try {
        work();
        return true;
    } catch (const std::exception& exception) {
        if (on_failure_) {
            on_failure_(as_error(exception));
        } else {
            failure_ = std::current_exception();
            stop();
        }
        return false;
    }
}

void EventLoop::run() {
    event_base_loop(base_.get(), EVLOOP_NO_EXIT_ON_EMPTY);
    if (failure_)
        std::rethrow_exception(std::exchange(failure_, nullptr));
}

void EventLoop::stop() {
    event_base_loopbreak(base_.get());
}

Event::Event(EventLoop& loop, int fd, short what, Callback callback)
    : loop_(loop), callback_(std::make_shared<Callback>(std::move(callback))),
      event_(event_new(loop.base_.get(), fd, what, fire, this)) {
    if (event_ == nullptr)
        throw std::bad_alloc();
}

Event::~Event() {
    event_free(event_);
}

void Event::stop() {
    event_del(event_);
}

bool Event::active() const {
    return event_pending(event_, EV_READ | EV_WRITE | EV_TIMEOUT, nullptr) != 0;
}

void Event::fire(int /*fd*/, short /*what*/, void* self) {
    EventLoop& loop = static_cast<Event*>(self)->loop_;
    const auto callback = static_cast<Event*>(self)->callback_;
    loop.guard(*callback);
}

Watch::Watch(EventLoop& loop, int fd, For readiness, Callback callback)
    : Event(loop, fd, flags_for(readiness), std::move(callback)) {}

void Watch::start() {
    checked(event_add(raw(), nullptr), "cannot watch a descriptor");
}

Timer::Timer(EventLoop& loop, Callback callback) : Event(loop, -1, 0, std::move(callback)) {}

void Timer::start(Duration delay) {
    const timeval time{delay.count() / 1000, delay.count() % 1000 * 1000};
    event_add(raw(), &time);
}

std::unique_ptr<Timer> deadline(EventLoop& loop, std::optional<Duration> timeout, Callback expire) {
    if (!timeout)
        return nullptr;
    auto timer = std::make_unique<Timer>(loop, std::move(expire));
    timer->start(*timeout);
    return timer;
}

SignalWatch::SignalWatch(EventLoop& loop, const std::vector<int>& signals, OnSignal on_signal)
    : signals_(open_signals(signals)),
      watch_(loop, signals_.get(), Watch::For::reading, [this, deliver = std::move(on_signal)] {
          signalfd_siginfo info{};
          if (read(signals_.get(), &info, sizeof info) > 0)
              deliver(static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid));
      }) {
    watch_.start();
}

PendingSignalWatch::PendingSignalWatch(EventLoop& loop, int signal, Callback on_pending)
    : signals_(open_signals({signal})),
      watch_(loop, signals_.get(), Watch::For::reading, std::move(on_pending)) {
    watch_.start();
}

sigset_t signal_set(const std::vector<int>& signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals)
        sigaddset(&set, signal);
    return set;
}

} // namespace jobshell
