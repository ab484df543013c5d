#include "shell/inspect/perf_sampler.hpp"

#include "shell/inspect/registers.hpp"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <bit>

namespace jobshell::inspect {
namespace {

constexpr uint32_t sampled_stack_bytes = 12 << 10;

// The ring has a page of header, and then a power of two of pages.
size_t ring_header_bytes() {
    return sysconf(_SC_PAGESIZE);
}

size_t ring_data_bytes() {
    return std::max<size_t>(16 << 10, ring_header_bytes());
}

// Where only user code may be sampled, the timer repeats until it finds the thread in user code.
// Use a longer period then, to spare a thread that is in a long system call.
Fd open_clock_event(pid_t thread, bool user_code_only) {
    perf_event_attr event{};
    event.size = sizeof event;
    event.type = PERF_TYPE_SOFTWARE;
    event.config = PERF_COUNT_SW_TASK_CLOCK;
    event.sample_period = user_code_only ? 100'000 : 10'000; // nanoseconds
    event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = perf_register_mask();
    event.sample_stack_user = sampled_stack_bytes;
    event.disabled = 1;
    event.exclude_kernel = user_code_only ? 1 : 0;
    return Fd(static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, 0)));
}

} // namespace

PerfSampler::PerfSampler(pid_t thread) : event_(open_clock_event(thread, false)) {
    if (!event_)
        event_ = open_clock_event(thread, true);
    fcntl(event_.get(), F_SETFD, FD_CLOEXEC);
    void* ring = mmap(nullptr, ring_header_bytes() + ring_data_bytes(), PROT_READ | PROT_WRITE,
                      MAP_SHARED, event_.get(), 0);
    ring_ = ring != MAP_FAILED ? static_cast<char*>(ring) : nullptr;
}

PerfSampler::~PerfSampler() {
    if (ring_ != nullptr)
        munmap(ring_, ring_header_bytes() + ring_data_bytes());
}

void PerfSampler::request() {
    if (!is_requested_)
        is_requested_ = ioctl(event_.get(), PERF_EVENT_IOC_REFRESH, 1) == 0;
}

bool PerfSampler::collect(ThreadSnapshot& thread) {
    if (!is_requested_)
        return false;
    auto* header = reinterpret_cast<perf_event_mmap_page*>(ring_);
    const uint64_t head = __atomic_load_n(&header->data_head, __ATOMIC_ACQUIRE);
    const auto* data = reinterpret_cast<const uint64_t*>(ring_ + ring_header_bytes());
    const size_t ring_words = ring_data_bytes() / sizeof(uint64_t);
    std::vector<uint64_t> words((head - header->data_tail) / sizeof(uint64_t));
    for (size_t index = 0, first = header->data_tail / sizeof(uint64_t); index < words.size();
         ++index)
        words[index] = data[(first + index) & (ring_words - 1)];
    __atomic_store_n(&header->data_tail, head, __ATOMIC_RELEASE);
    is_requested_ = words.empty();

    // A sample is a header, the ABI, the registers, the stack's size, the stack, and its used size.
    const size_t registers = std::popcount(perf_register_mask());
    const size_t sample_words = 4 + registers + sampled_stack_bytes / sizeof(uint64_t);
    for (size_t at = 0; at + sample_words <= words.size();) {
        const auto record = std::bit_cast<perf_event_header>(words[at]);
        if (record.type == PERF_RECORD_SAMPLE && record.size == sample_words * sizeof(uint64_t)) {
            set_perf_registers(thread, std::span(words).subspan(at + 2, registers));
            thread.stack.assign(
                reinterpret_cast<const char*>(&words[at + 3 + registers]),
                std::min<uint64_t>(words[at + sample_words - 1], sampled_stack_bytes));
            thread.stack_address = thread.stack_pointer;
            return true;
        }
        at += std::max<size_t>(record.size / sizeof(uint64_t), 1);
    }
    return false;
}

} // namespace jobshell::inspect
