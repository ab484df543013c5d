#include "pmix_server/orphan_segments.hpp"

#include "support/fd.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

namespace jobshell {
namespace {

constexpr std::string_view stems[] = {"mpich_shar_tmp", "Intel_MPI_", "ucx_shm_posix_"};

// A file's times come from a clock that lags by up to one tick.
constexpr std::chrono::milliseconds longest_tick{10};

bool is_orphan(const char* path, std::chrono::system_clock::time_point since) {
    struct stat status {};
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return false;
    const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) +
                         std::chrono::nanoseconds(status.st_ctim.tv_nsec);
    if (changed + longest_tick < since.time_since_epoch())
        return false;
    // A write lease is granted only if nobody else has the file open. If someone opens it
    // meanwhile, the kernel sends a signal, so we choose SIGURG, which is ignored.
    const Fd file(open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    return file && fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
           fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0;
}

} // namespace

void OrphanSegments::remove() const {
    if (std::ranges::none_of(nspace_.local_ranks(), [this](Rank rank) {
            return nspace_.presence(rank) == Namespace::Presence::joined;
        }))
        return;
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/dev/shm", error), end; !error && entry != end;
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        const auto begins_name = [&](std::string_view stem) { return name.starts_with(stem); };
        if (std::ranges::any_of(stems, begins_name) && is_orphan(entry->path().c_str(), since_))
            unlink(entry->path().c_str());
    }
}

} // namespace jobshell
