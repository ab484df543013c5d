// The least that a fence can cost on this machine: a counter, with no failure to look out for.
#include "channel.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <new>
#include <stdexcept>

namespace jobshell::probe {
namespace {

struct Shared {
    alignas(128) std::atomic<uint64_t> arrivals;
    alignas(128) std::array<char, 64> value;
};

unsigned usable_cpus() {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

class SharedMemoryChannel : public Channel {
public:
    explicit SharedMemoryChannel(unsigned ranks)
        : shared_(new (map_shared(sizeof(Shared))) Shared{}), rank_(fork_into(ranks)), size_(ranks),
          crowded_(ranks > usable_cpus()) {}

    const char* protocol() const override { return "memory"; }
    unsigned rank() const override { return rank_; }
    unsigned size() const override { return size_; }

    void fence() override {
        goal_ += size_;
        shared_->arrivals.fetch_add(1, std::memory_order_acq_rel);
        while (shared_->arrivals.load(std::memory_order_acquire) < goal_)
            if (crowded_)
                sched_yield();
    }
    void collect() override { fence(); }

    void publish(const std::string&, std::string_view value) override {
        shared_->value = {};
        value.copy(shared_->value.data(), shared_->value.size() - 1);
    }
    void get(unsigned, const std::string&, std::string& value) override {
        value = shared_->value.data();
    }

    void finalize() override { wait_for_forked(); }

private:
    Shared* shared_;
    uint64_t goal_ = 0;
    unsigned rank_;
    unsigned size_;
    bool crowded_;
};

} // namespace

void* map_shared(size_t bytes) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        throw std::runtime_error("cannot map shared memory");
    return memory;
}

unsigned fork_into(unsigned count) {
    for (unsigned next = 1; next < count; ++next) {
        const pid_t child = fork();
        if (child < 0)
            throw std::runtime_error("cannot fork");
        if (child == 0)
            return next;
    }
    return 0;
}

void wait_for_forked() {
    while (wait(nullptr) > 0) {
    }
}

std::unique_ptr<Channel> open_shared_memory(unsigned ranks) {
    return std::make_unique<SharedMemoryChannel>(ranks);
}

} // namespace jobshell::probe
