#include "personalities/libraries/system_libraries.hpp"

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <sys/auxv.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>
#include <optional>

namespace jobshell {
namespace {

// The layout that ldconfig writes. Strings are given as offsets from the header.
constexpr std::string_view magic = "glibc-ld.so.cache1.1";
constexpr size_t header_bytes = 48;
struct CacheEntry {
    int32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hwcap;
};

// Lower is better. Nothing for a library that this processor cannot use.
std::optional<size_t> preference(const CacheEntry& entry, std::string_view path) {
    const std::vector<std::string> levels = hwcaps_levels();
    if (entry.hwcap == 0)
        return levels.size();
    for (size_t index = 0; index < levels.size(); ++index)
        if (path.find("/glibc-hwcaps/" + levels[index] + "/") != std::string_view::npos)
            return index;
    return std::nullopt;
}

} // namespace

// One build runs on Debian and on RHEL, so this is decided at run time.
std::string system_lib() {
    static const std::string lib = [] {
        utsname system{};
        uname(&system);
        const std::string multiarch =
            "lib/" + replaced(system.machine, "ppc", "powerpc") + "-linux-gnu";
        return is_present("/" + multiarch + "/libc.so.6") ? multiarch : "lib64";
    }();
    return lib;
}

std::vector<std::string> default_library_directories() {
    return {"/" + system_lib(), "/usr/" + system_lib(), "/lib", "/usr/lib"};
}

std::vector<std::string> hwcaps_levels() {
    std::vector<std::string> levels;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        levels.emplace_back("x86-64-v4");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        levels.emplace_back("x86-64-v3");
    if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt"))
        levels.emplace_back("x86-64-v2");
#elif defined(__powerpc64__)
    constexpr unsigned long isa_3_1 = 0x40000;
    constexpr unsigned long isa_3_0 = 0x800000;
    if (getauxval(AT_HWCAP2) & isa_3_1)
        levels.emplace_back("power10");
    if (getauxval(AT_HWCAP2) & isa_3_0)
        levels.emplace_back("power9");
#endif
    return levels;
}

LoaderCache::LoaderCache(const std::string& file) {
    constexpr size_t most_bytes = 64 << 20;
    try {
        bytes_ = read_file(file, most_bytes);
    } catch (const Error&) {
        return; // the loader also works without a cache
    }
    bytes_.erase(0, bytes_.find(magic)); // before glibc 2.32, a table in an older format came first
    if (bytes_.size() < header_bytes)
        return;
    uint32_t count = 0;
    std::memcpy(&count, &bytes_[magic.size()], sizeof count);
    entries_ = std::min<size_t>(count, (bytes_.size() - header_bytes) / sizeof(CacheEntry));
}

std::vector<std::string> LoaderCache::paths_of(const std::string& name) const {
    const char* bytes = bytes_.c_str();
    std::vector<std::pair<size_t, std::string>> found;
    for (size_t index = 0; index < entries_; ++index) {
        CacheEntry entry{};
        std::memcpy(&entry, bytes + header_bytes + index * sizeof entry, sizeof entry);
        if (std::max(entry.name, entry.path) >= bytes_.size() ||
            std::strcmp(bytes + entry.name, name.c_str()) != 0)
            continue;
        if (const std::optional<size_t> place = preference(entry, bytes + entry.path))
            found.emplace_back(*place * entries_ + index, bytes + entry.path);
    }
    std::ranges::sort(found);
    std::vector<std::string> paths(found.size());
    std::ranges::transform(found, paths.begin(), [](const auto& path) { return path.second; });
    return paths;
}

} // namespace jobshell
