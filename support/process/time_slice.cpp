#include "support/process/time_slice.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace jobshell {
namespace {

// The kernel's sched_attr, which glibc declares only from 2.41 on.
struct Attributes {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_nanoseconds; // 0 for the default
    uint64_t deadline;
    uint64_t period;
};

void set_time_slice(uint64_t nanoseconds) {
    Attributes attributes{};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice_nanoseconds = nanoseconds;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

} // namespace

void shorten_time_slice() {
    set_time_slice(100'000);
}

void restore_time_slice() {
    set_time_slice(0);
}

} // namespace jobshell
