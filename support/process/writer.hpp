#pragma once

#include "support/event_loop.hpp"

namespace jobshell {

// How long output may hold up a job that is being ended.
struct OutputDeadline {
    Duration stall{};
    std::optional<Duration> total;
};

// Writes from a thread, in order, so that the loop goes on while a reader does not read or a file
// system stalls. Inherited descriptors are shared with the caller, and must stay blocking.
class Writer {
public:
    struct Target;
    struct File {
        std::string path;
        Fd fd; // none for a FIFO, which the thread opens once it has a reader
    };
    // Creates the file, or throws. This can block, so it is not for the loop.
    static File open_file(const std::string& path, int more_flags);

    using OnLoss = std::function<void(const std::string& what)>;

    // Both are called on the loop, and `on_loss` only for the first loss.
    Writer(EventLoop& loop, Callback on_progress, OnLoss on_loss);
    ~Writer();
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;

    Target& add_stream(int fd, const std::string& name);
    Target& add_file(File file);

    // Lets `fill` append to the queue. Returns how many bytes have been queued in all.
    uint64_t queue(Target& target, const std::function<void(std::string&)>& fill);
    // How many of the queued bytes have been written or lost.
    uint64_t settled() const { return given_up_ ? queued_ : settled_; }
    uint64_t backlog() const { return queued_ - settled(); }

    // From now on, all that is queued is given up if a reader takes nothing for `stall`, or still
    // lags after `total`.
    void set_deadline(const OutputDeadline& deadline);

private:
    struct Shared;
    static void work(const std::shared_ptr<Shared>& shared);
    void note_progress();
    void start_thread();
    void look_for_stall();
    void look_for_lag();
    void give_up(const std::string& reason);
    void lose(const std::string& what);

    std::shared_ptr<Shared> shared_; // a thread that is stuck in a write outlives the writer
    Callback on_progress_;
    OnLoss on_loss_;
    uint64_t queued_ = 0;
    uint64_t settled_ = 0;
    bool given_up_ = false;
    bool has_thread_ = false;
    Duration stall_limit_ = Duration::max();
    Clock::time_point lag_deadline_ = Clock::time_point::max();
    uint64_t due_ = 0; // bytes queued at the last check for lag
    std::optional<uint64_t> stalled_at_;
    Duration stalled_for_{};
    Watch progress_;
    Timer next_look_;
    Timer next_lag_look_;
};

} // namespace jobshell
