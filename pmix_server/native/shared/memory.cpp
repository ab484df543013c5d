#include "pmix_server/native/shared/memory.hpp"

#include "support/libc.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace jobshell::native {
namespace {

constexpr uint64_t magic = 0x6a6f'6273'6865'6c6c;
constexpr uint64_t least_mapping = 16 << 20;
constexpr uint64_t largest_spare_region = 64 << 10;

uint64_t round_up(uint64_t size, uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

uint64_t page_size() {
    return sysconf(_SC_PAGESIZE);
}

uint64_t directory_offset(uint32_t local_size) {
    return sizeof(Control) + local_size * sizeof(Slot);
}

uint64_t heap_offset(uint32_t local_size, uint32_t job_size) {
    return round_up(directory_offset(local_size) + 2 * (job_size + 1) * sizeof(DirectoryEntry),
                    page_size());
}

// The memory is a file, and the kernel kills a process that grows one past its limit.
void check_file_size_limit(uint64_t size) {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        throw Error("PMIx needs " + std::to_string(size) +
                    " bytes of shared memory, more than the limit on a file's size (ulimit -f)");
}

} // namespace

void SharedMemory::Unmap::operator()(char* start) const {
    munmap(start, size);
}

SharedMemory SharedMemory::create(uint32_t local_size, uint32_t job_size) {
    constexpr const char* failure = "cannot make shared memory";
    const uint64_t size = heap_offset(local_size, job_size);
    Fd file(checked(libc::memory_file("jobshell"), failure));
    check_file_size_limit(size);
    checked(ftruncate(file.get(), static_cast<off_t>(size)), failure);
    // Shrinking would let a task give the shell SIGBUS.
    checked(libc::forbid_shrinking(file.get()), failure);
    SharedMemory memory(std::move(file), local_size, job_size);
    memory.control().heap_end = size;
    memory.control().magic = magic;
    return memory;
}

SharedMemory::SharedMemory(Fd file, uint32_t local_size, uint32_t job_size)
    : file_(std::move(file)), local_size_(local_size) {
    char* start = at(0, heap_offset(local_size, job_size));
    control_ = reinterpret_cast<Control*>(start);
    slots_ = reinterpret_cast<Slot*>(start + sizeof(Control));
    directory_ = reinterpret_cast<DirectoryEntry*>(start + directory_offset(local_size));
}

void SharedMemory::check() const {
    if (control_->magic.load(std::memory_order_relaxed) != magic)
        throw Damaged();
}

void SharedMemory::catch_up(uint64_t offset, uint64_t size) {
    struct stat status {};
    checked(fstat(fd(), &status), "cannot measure shared memory");
    const uint64_t file_size = std::min<uint64_t>(status.st_size, max_size);
    if (offset % 8 != 0 || offset > file_size || size > file_size - offset)
        throw Damaged();
    if (mappings_.empty() || mappings_.back().get_deleter().size < file_size) {
        const uint64_t length = round_up(std::max(least_mapping, file_size * 2), page_size());
        void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
        if (start == MAP_FAILED)
            throw system_error("cannot map shared memory");
        mappings_.emplace_back(static_cast<char*>(start), Unmap{length});
    }
    known_size_ = file_size;
}

uint64_t SharedMemory::allocate(uint64_t size, Copy copy) {
    Region& region = copy == Copy::direct ? control_->direct_region : *own_region_;
    size = round_up(size, 8);
    uint64_t offset = region.next.load(std::memory_order_relaxed);
    if (offset + size > region.end.load(std::memory_order_relaxed)) {
        check();
        const uint64_t usual_size =
            std::min(std::max(region.usual_size * 2, page_size()), largest_spare_region);
        const uint64_t length = round_up(std::max(size, usual_size), page_size());
        const uint64_t start = control_->heap_end.fetch_add(length, std::memory_order_relaxed);
        if (start > max_size || length > max_size - start)
            throw Error("a node's PMIx values passed the limit of 64 GiB");
        check_file_size_limit(start + length);
        // Unlike a page fault, this reports a lack of memory as an error.
        int error = EINTR;
        while (error == EINTR)
            error = posix_fallocate(fd(), static_cast<off_t>(start), static_cast<off_t>(length));
        if (error != 0)
            throw system_error("cannot grow shared memory", error);
        // Touch the pages now, so that readers map many of them with each page fault.
        std::memset(at(start, length), 0, std::min(length, largest_spare_region));
        region.usual_size = usual_size;
        region.next = offset = start; // set before `end`, in case the writer dies in between
        region.end = start + length;
    }
    region.next.store(offset + size, std::memory_order_relaxed);
    return offset;
}

} // namespace jobshell::native
