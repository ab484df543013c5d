#pragma once

#include "support/event_loop.hpp"

namespace jobshell {

// Writes to an inherited descriptor from a thread. Such a descriptor is shared with the caller and
// must stay blocking, and the loop must go on while a reader does not read.
class Writer {
public:
    // `on_progress` is called on the loop after bytes were written, or could not be.
    Writer(EventLoop& loop, int fd, Callback on_progress);
    ~Writer();
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;

    void start();

    // Lets `fill` append to the queue. Returns how many bytes have been queued in all.
    uint64_t queue(const std::function<void(std::string&)>& fill);
    uint64_t written() const;
    bool is_idle() const { return written() == queued_; }
    int error() const; // the errno after which nothing more is written

private:
    struct Shared;
    static void work(const std::shared_ptr<Shared>& shared, int fd);

    int fd_;
    std::shared_ptr<Shared> shared_; // a thread that is stuck in a write outlives the writer
    uint64_t queued_ = 0;
    Watch progress_;
};

} // namespace jobshell
