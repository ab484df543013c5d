#pragma once

#include "support/event_loop.hpp"

namespace jobshell {

// Writes from a thread, in order, so that the loop goes on while a reader does not read or a file
// system stalls. Inherited descriptors are shared with the caller, and must stay blocking.
class Writer {
public:
    struct Target;
    using OnLoss = std::function<void(const std::string& what)>;

    // Both are called on the loop, and `on_loss` only for the first loss.
    Writer(EventLoop& loop, Callback on_progress, OnLoss on_loss);
    ~Writer();
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;

    Target& add_stream(int fd, const std::string& name);
    // Creates or empties the file, or throws. A FIFO is opened by the thread, once it has a reader.
    Target& add_file(const std::string& path, int more_flags = 0);
    // Makes the thread if there is a target, so call it after the last fork.
    void start();

    // Lets `fill` append to the queue. Returns how many bytes have been queued in all.
    uint64_t queue(Target& target, const std::function<void(std::string&)>& fill);
    // How many of those are written, or lost.
    uint64_t settled() const { return given_up_ ? queued_ : settled_; }
    uint64_t backlog() const { return queued_ - settled(); }

    // From now on, all that is queued is given up if a reader takes nothing for this long.
    void limit_patience(Duration patience);

private:
    struct Shared;
    static void work(const std::shared_ptr<Shared>& shared);
    void note_progress();
    void look_for_stall();
    void lose(const std::string& what);

    std::shared_ptr<Shared> shared_; // a thread that is stuck in a write outlives the writer
    Callback on_progress_;
    OnLoss on_loss_;
    uint64_t queued_ = 0;
    uint64_t settled_ = 0;
    bool given_up_ = false;
    Duration patience_ = Duration::max();
    std::optional<uint64_t> stalled_at_;
    Duration stalled_for_{};
    Watch progress_;
    Timer next_look_;
};

} // namespace jobshell
