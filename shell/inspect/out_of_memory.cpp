#include "shell/inspect/out_of_memory.hpp"

#include "shell/inspect/memory.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace jobshell::inspect {
namespace {

// Empty if the file is missing. That is common and every job gets here, so avoid throwing.
std::vector<std::string> lines_of(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 8192> text;
    const ssize_t size = file ? read(file.get(), text.data(), text.size()) : 0;
    return split(std::string_view(text.data(), std::max<ssize_t>(size, 0)), '\n');
}

std::optional<uint64_t> number_in(const std::string& path, std::string_view label = "") {
    for (const std::string& line : lines_of(path))
        if (line.starts_with(label))
            return parse_unsigned(line.substr(label.size()));
    return std::nullopt;
}

std::string parent_of(const std::string& folder) {
    return folder.substr(0, folder.rfind('/'));
}

} // namespace

std::string OutOfMemory::text() const {
    return "ran out of memory (its peak was " + bytes_text(peak_bytes) +
           (limit_bytes != 0 ? ", and its cgroup may use " + bytes_text(limit_bytes) : "") + ")";
}

OutOfMemoryWatch::OutOfMemoryWatch(const std::string& root) : top_(root + "/sys/fs/cgroup") {
    std::string path;
    for (const std::string& line : lines_of(root + "/proc/self/cgroup")) {
        constexpr std::string_view controller = ":memory:";
        if (const size_t at = line.find(controller); at != std::string::npos) {
            is_version_1_ = true;
            top_ += "/memory";
            path = line.substr(at + controller.size());
            break;
        }
        if (line.starts_with("0::"))
            path = line.substr(3);
    }
    // In a container, the top of the cgroup mount may itself be the cgroup that the path names.
    for (folder_ = top_ + path; folder_.size() >= top_.size(); folder_ = parent_of(folder_)) {
        if (const std::optional<uint64_t> kills = count_kills()) {
            explained_kills_ = *kills;
            return;
        }
    }
    folder_.clear();
}

std::optional<uint64_t> OutOfMemoryWatch::count_kills() const {
    return number_in(folder_ + (is_version_1_ ? "/memory.oom_control" : "/memory.events"),
                     "oom_kill ");
}

std::optional<OutOfMemory> OutOfMemoryWatch::explain(int status, int signal, const rusage& usage) {
    const bool was_killed = signal == SIGKILL || status == exit_status::signal_base + SIGKILL;
    if (!was_killed || folder_.empty() || count_kills().value_or(0) <= explained_kills_)
        return std::nullopt;
    ++explained_kills_;

    constexpr uint64_t no_limit = uint64_t{1} << 62; // cgroup v1 reports no limit as a huge number
    uint64_t limit = no_limit;
    for (std::string folder = folder_; folder.size() >= top_.size(); folder = parent_of(folder)) {
        const std::string file = is_version_1_ ? "/memory.limit_in_bytes" : "/memory.max";
        limit = std::min(limit, number_in(folder + file).value_or(no_limit));
    }
    return OutOfMemory{static_cast<uint64_t>(usage.ru_maxrss) * 1024, limit < no_limit ? limit : 0};
}

} // namespace jobshell::inspect
