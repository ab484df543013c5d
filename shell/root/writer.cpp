#include "shell/root/writer.hpp"

#include "support/error.hpp"

#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <condition_variable>
#include <thread>

namespace jobshell {

namespace {

// No more than a pipe has room for, or a page, so that a slow reader can be told from a stuck one.
size_t piece_size(int fd) {
    constexpr int pipe_size = 65536;
    int unread = 0;
    ioctl(fd, FIONREAD, &unread);
    return std::clamp(pipe_size - std::max(unread, 0), PIPE_BUF, pipe_size);
}

} // namespace

struct Writer::Shared {
    std::mutex mutex;
    std::condition_variable wake;
    std::string queue;
    bool closed = false;

    std::atomic<uint64_t> written = 0;
    std::atomic<int> error = 0;
    Fd bell{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")};
};

Writer::Writer(EventLoop& loop, int fd, Callback on_progress)
    : fd_(fd), shared_(std::make_shared<Shared>()),
      progress_(loop, shared_->bell.get(), Watch::For::new_input, std::move(on_progress)) {
    progress_.start();
}

void Writer::start() {
    std::thread(work, shared_, fd_).detach();
}

Writer::~Writer() {
    const std::lock_guard lock(shared_->mutex);
    shared_->closed = true;
    shared_->wake.notify_one();
}

uint64_t Writer::queue(const std::function<void(std::string&)>& fill) {
    {
        const std::lock_guard lock(shared_->mutex);
        const size_t before = shared_->queue.size();
        fill(shared_->queue);
        queued_ += shared_->queue.size() - before;
    }
    shared_->wake.notify_one();
    return queued_;
}

uint64_t Writer::written() const {
    return shared_->written;
}

int Writer::error() const {
    return shared_->error;
}

void Writer::work(const std::shared_ptr<Shared>& shared, int fd) {
    for (std::string batch;; batch.clear()) {
        {
            std::unique_lock lock(shared->mutex);
            shared->wake.wait(lock, [&] { return shared->closed || !shared->queue.empty(); });
            if (shared->closed)
                return;
            batch.swap(shared->queue);
        }
        for (std::string_view rest = batch; !rest.empty() && shared->error == 0;) {
            const std::string_view piece = rest.substr(0, piece_size(fd));
            rest.remove_prefix(piece.size());
            shared->error = write_all(fd, piece);
            shared->written += shared->error == 0 ? piece.size() : 0;
        }
        eventfd_write(shared->bell.get(), 1);
    }
}

} // namespace jobshell
