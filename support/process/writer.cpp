#include "support/process/writer.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <condition_variable>
#include <list>
#include <thread>

namespace jobshell {
namespace {

// A stalled file system usually recovers, unlike a stalled reader, so files get this many times
// longer.
constexpr int longer_for_files = 12;
constexpr Duration lag_look_period{250};

// Write no more than the pipe has room for, or a page, so that a slow reader shows progress and a
// stuck one does not.
size_t piece_size(int fd) {
    constexpr int pipe_size = 65536;
    int unread = 0;
    ioctl(fd, FIONREAD, &unread);
    return std::clamp(pipe_size - std::max(unread, 0), PIPE_BUF, pipe_size);
}

// Opening /dev/stdout anew would empty the file behind it, and write from an offset of its own.
std::optional<int> inherited_descriptor(const std::string& path, const struct stat& file) {
    const auto named = parse_unsigned(path.substr(path.rfind('/') + 1));
    const bool names_one =
        named && (path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/"));
    for (const int fd : {names_one ? static_cast<int>(*named) : -1, STDOUT_FILENO, STDERR_FILENO})
        if (struct stat open{}; fstat(fd, &open) == 0 && open.st_dev == file.st_dev &&
                                open.st_ino == file.st_ino &&
                                (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
            return fd;
    return std::nullopt;
}

bool is_regular_file(int fd) {
    struct stat status {};
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

} // namespace

// Only the thread touches the last three.
struct Writer::Target {
    const std::string complaint;
    const bool is_regular_file;
    const std::string fifo; // the path, if the target is a FIFO
    int fd;
    Fd owned{};
    bool has_failed = false;
};

struct Writer::Shared {
    struct Batch {
        Target* target;
        std::string bytes;
    };

    void open_fifo(Target& target);
    void write(const Batch& batch);
    void fail(Target& target, int error);

    std::list<Target> targets;

    std::mutex mutex;
    std::condition_variable wake;
    std::vector<Batch> queue;
    std::string spare; // a buffer that has already grown
    std::string first_loss;

    std::atomic<bool> closed = false;
    std::atomic<uint64_t> settled = 0;
    std::atomic<const Target*> current = nullptr;
    Fd wake_fd = make_eventfd();
};

void Writer::Shared::fail(Target& target, int error) {
    target.has_failed = true;
    const std::lock_guard lock(mutex);
    if (first_loss.empty())
        first_loss = system_error(target.complaint, error).what();
}

void Writer::Shared::open_fifo(Target& target) {
    target.fd = open(target.fifo.c_str(), O_WRONLY | O_CLOEXEC);
    if (target.fd < 0)
        fail(target, errno);
    target.owned = Fd(target.fd);
    ++settled;
}

void Writer::Shared::write(const Batch& batch) {
    Target& target = *batch.target;
    current = &target;
    if (target.fd < 0 && !target.has_failed)
        open_fifo(target);
    for (std::string_view rest = batch.bytes; !rest.empty() && !closed;) {
        const bool in_pieces = !target.is_regular_file && !target.has_failed;
        const std::string_view piece = in_pieces ? rest.substr(0, piece_size(target.fd)) : rest;
        rest.remove_prefix(piece.size());
        if (const int error = target.has_failed ? 0 : write_all(target.fd, piece))
            fail(target, error);
        settled += piece.size();
    }
}

void Writer::work(const std::shared_ptr<Shared>& shared) {
    for (std::vector<Shared::Batch> batches;;) {
        if (shared->settled > 0)
            eventfd_write(shared->wake_fd.get(), 1);
        {
            std::unique_lock lock(shared->mutex);
            if (!batches.empty())
                shared->spare = std::move(batches.front().bytes);
            shared->wake.wait(lock, [&] { return shared->closed || !shared->queue.empty(); });
            if (shared->closed)
                return;
            batches = std::exchange(shared->queue, {});
        }
        for (const Shared::Batch& batch : batches)
            shared->write(batch);
    }
}

Writer::Writer(EventLoop& loop, Callback on_progress, OnLoss on_loss)
    : shared_(std::make_shared<Shared>()), on_progress_(std::move(on_progress)),
      on_loss_(std::move(on_loss)),
      progress_(loop, shared_->wake_fd.get(), Watch::For::new_input, [this] { note_progress(); }),
      next_look_(loop, [this] { look_for_stall(); }),
      next_lag_look_(loop, [this] { look_for_lag(); }) {}

Writer::~Writer() {
    const std::lock_guard lock(shared_->mutex);
    shared_->closed = true;
    shared_->wake.notify_one();
}

// The thread may outlive the caller's descriptor, so it gets a duplicate.
Writer::Target& Writer::add_stream(int fd, const std::string& name) {
    Fd own = duplicate(fd);
    fd = own.get();
    return shared_->targets.emplace_back(
        Target{"cannot write to " + name, is_regular_file(fd), "", fd, std::move(own)});
}

Writer::File Writer::open_file(const std::string& path, int more_flags) {
    File file{path, Fd()};
    if (struct stat status{}; stat(path.c_str(), &status) == 0) {
        if (const std::optional<int> inherited = inherited_descriptor(path, status))
            file.fd = duplicate(*inherited);
        if (file.fd || S_ISFIFO(status.st_mode))
            return file;
    }
    file.fd = Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | more_flags, 0666));
    if (!file.fd)
        throw system_error("cannot open " + printable(path, 4096));
    return file;
}

Writer::Target& Writer::add_file(File file) {
    const int fd = file.fd.get();
    Target& target = shared_->targets.emplace_back(
        Target{"cannot write " + printable(file.path, 4096), is_regular_file(fd),
               fd < 0 ? file.path : "", fd, std::move(file.fd)});
    if (fd < 0) {
        ++queued_; // count the open as a byte, so that the shell waits for the FIFO's reader
        queue(target, [](std::string& /*nothing*/) {});
    }
    return target;
}

// If no thread can be started, the error message about that must still be written.
void Writer::start_thread() {
    progress_.start();
    try {
        std::thread(work, shared_).detach();
        has_thread_ = true;
    } catch (const std::system_error&) {
        for (const Shared::Batch& batch : std::exchange(shared_->queue, {}))
            shared_->write(batch);
        eventfd_write(shared_->wake_fd.get(), 1);
    }
}

uint64_t Writer::queue(Target& target, const std::function<void(std::string&)>& fill) {
    if (given_up_)
        return queued_;
    {
        const std::lock_guard lock(shared_->mutex);
        if (shared_->queue.empty() || shared_->queue.back().target != &target) {
            shared_->spare.clear();
            shared_->queue.push_back({&target, std::exchange(shared_->spare, {})});
        }
        std::string& bytes = shared_->queue.back().bytes;
        const size_t before = bytes.size();
        fill(bytes);
        queued_ += bytes.size() - before;
    }
    has_thread_ ? shared_->wake.notify_one() : start_thread();
    return queued_;
}

// The thread records a loss before it settles the lost bytes, so the loss is reported before the
// backlog reads as empty.
void Writer::note_progress() {
    std::unique_lock lock(shared_->mutex);
    settled_ = shared_->settled;
    const std::string loss = shared_->first_loss;
    lock.unlock();
    if (!loss.empty())
        lose(loss);
    on_progress_();
}

void Writer::lose(const std::string& what) {
    if (on_loss_)
        std::exchange(on_loss_, {})(what);
}

void Writer::set_deadline(const OutputDeadline& deadline) {
    if (deadline.total && Clock::now() + *deadline.total < lag_deadline_) {
        lag_deadline_ = Clock::now() + *deadline.total;
        next_lag_look_.start(*deadline.total);
    }
    if (deadline.stall < stall_limit_) {
        stall_limit_ = deadline.stall;
        stalled_at_.reset();
        look_for_stall();
    }
}

void Writer::look_for_stall() {
    const uint64_t settled = shared_->settled;
    const Target* target = shared_->current;
    stalled_for_ = stalled_at_ == settled ? stalled_for_ + stall_limit_ : Duration();
    stalled_at_ = settled < queued_ ? std::optional(settled) : std::nullopt;
    if (target == nullptr ||
        stalled_for_ < stall_limit_ * (target->is_regular_file ? longer_for_files : 1))
        return next_look_.start(stall_limit_);
    give_up("took nothing for " + duration_text(stalled_for_));
}

// A regular file that makes progress may finish, since at most one window of output is left.
void Writer::look_for_lag() {
    const Target* target = shared_->current;
    if (shared_->settled < std::exchange(due_, queued_) && target != nullptr &&
        !target->is_regular_file)
        return give_up("was too slow for a job that is being ended");
    next_lag_look_.start(lag_look_period);
}

void Writer::give_up(const std::string& reason) {
    if (std::exchange(given_up_, true))
        return;
    const Target& target = *shared_->current;
    lose(target.complaint + (target.is_regular_file ? ": its file system " : ": its reader ") +
         reason);
    on_progress_();
}

} // namespace jobshell
