#pragma once

// Stand-ins for what glibc 2.17 and Linux 3.10, as in RHEL 7, lack. Like the calls they replace,
// they return -1 and set errno. They are inline so that the native client needs no further source.

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <utility>

namespace jobshell::libc {

// Closes every descriptor from `lowest` up. It allocates nothing, so it is safe after vfork.
inline void close_from(int lowest) {
    constexpr long close_range = 436; // on every architecture
    if (syscall(close_range, lowest, ~0U, 0) == 0)
        return;
    close(lowest); // leaves room for the listing, should every descriptor be in use
    const int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
    if (listing < 0) {
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        for (rlim_t fd = lowest; fd < limit.rlim_cur; ++fd)
            close(static_cast<int>(fd));
        return;
    }
    alignas(dirent64) std::array<char, 4096> entries;
    for (long size = 0;
         (size = syscall(SYS_getdents64, listing, entries.data(), entries.size())) > 0;) {
        for (long at = 0; at < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
            at += entry->d_reclen;
            const auto fd = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
            if (entry->d_name[0] != '.' && fd >= lowest && fd != listing)
                close(fd);
        }
    }
    close(listing);
}

// An empty file in memory, which closes on exec and can be sealed.
inline int memory_file(const char* name) {
    constexpr unsigned close_on_exec = 1;
    constexpr unsigned allow_sealing = 2;
    return static_cast<int>(syscall(SYS_memfd_create, name, close_on_exec | allow_sealing));
}

// From now on the memory file can only grow.
inline int forbid_shrinking(int fd) {
    constexpr int add_seals = 1033;
    constexpr int seal_seal = 1;
    constexpr int seal_shrink = 2;
    return fcntl(fd, add_seals, seal_seal | seal_shrink);
}

// Up to 256 bytes from the kernel's generator.
inline ssize_t random_bytes(void* buffer, size_t size) {
    const ssize_t count = syscall(SYS_getrandom, buffer, size, 0);
    if (count >= 0 || errno != ENOSYS)
        return count;
    const int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (device < 0)
        return -1;
    const ssize_t got = read(device, buffer, size);
    close(device);
    return got;
}

// "TERM" for SIGTERM; null for a signal with no name.
inline const char* signal_abbreviation(int signal) {
    constexpr std::array<std::pair<int, const char*>, 31> names{{
        {SIGHUP, "HUP"},       {SIGINT, "INT"},   {SIGQUIT, "QUIT"},   {SIGILL, "ILL"},
        {SIGTRAP, "TRAP"},     {SIGABRT, "ABRT"}, {SIGBUS, "BUS"},     {SIGFPE, "FPE"},
        {SIGKILL, "KILL"},     {SIGUSR1, "USR1"}, {SIGSEGV, "SEGV"},   {SIGUSR2, "USR2"},
        {SIGPIPE, "PIPE"},     {SIGALRM, "ALRM"}, {SIGTERM, "TERM"},   {SIGSTKFLT, "STKFLT"},
        {SIGCHLD, "CHLD"},     {SIGCONT, "CONT"}, {SIGSTOP, "STOP"},   {SIGTSTP, "TSTP"},
        {SIGTTIN, "TTIN"},     {SIGTTOU, "TTOU"}, {SIGURG, "URG"},     {SIGXCPU, "XCPU"},
        {SIGXFSZ, "XFSZ"},     {SIGPROF, "PROF"}, {SIGWINCH, "WINCH"}, {SIGPOLL, "POLL"},
        {SIGVTALRM, "VTALRM"}, {SIGPWR, "PWR"},   {SIGSYS, "SYS"},
    }};
    for (const auto& [number, name] : names)
        if (number == signal)
            return name;
    return nullptr;
}

} // namespace jobshell::libc
