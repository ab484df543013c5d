#pragma once

// Where this machine's loader looks when no search path has a library.

#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

// What $LIB stands for: "lib64", or "lib/x86_64-linux-gnu" and the like.
std::string system_lib();
std::vector<std::string> default_library_directories();

// The subdirectories of glibc-hwcaps/ that suit this processor, best first.
std::vector<std::string> hwcaps_levels();

// The contents of /etc/ld.so.cache. A missing or damaged one is empty.
class LoaderCache {
public:
    explicit LoaderCache(const std::string& file = "/etc/ld.so.cache");

    // Best first, and for every architecture.
    std::vector<std::string> paths_of(const std::string& name) const;

private:
    std::string bytes_; // from the header of the current format on
    size_t entries_ = 0;
};

} // namespace jobshell
