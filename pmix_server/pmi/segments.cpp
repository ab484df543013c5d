#include "pmix_server/pmi/segments.hpp"

#include <charconv>
#include <fstream>
#include <sstream>

namespace jobshell::pmi {
namespace {

constexpr std::string_view segment_stems[] = {"/dev/shm/mpich_", "/tmp/mpich_shar_tmp",
                                              "/dev/shm/Intel_MPI_"};
constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

// MPICH puts binary values as hex digits. Other text gives nothing.
std::string from_hex(std::string_view text) {
    std::string bytes;
    for (unsigned char byte = 0; text.size() >= 2; text.remove_prefix(2)) {
        if (std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2)
            return "";
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

void find_paths(std::string_view text, std::vector<std::string>& paths) {
    for (const std::string_view stem : segment_stems) {
        for (size_t at = text.find(stem); at != std::string_view::npos;
             at = text.find(stem, at + 1)) {
            const size_t end =
                std::min(text.find_first_not_of(name_characters, at + stem.size()), text.size());
            // A deleted name may now be another job's.
            if (!text.substr(end).starts_with(" (deleted)"))
                paths.emplace_back(text.substr(at, end - at));
        }
    }
}

} // namespace

std::string mappings_of(pid_t pid) {
    std::ostringstream text;
    text << std::ifstream("/proc/" + std::to_string(pid) + "/maps").rdbuf();
    return text.str();
}

std::vector<std::string> segments_in(std::string_view text) {
    std::vector<std::string> paths;
    find_paths(text, paths);
    find_paths(from_hex(text), paths);
    return paths;
}

std::vector<std::string> segments_named_after(std::string_view key_space, uint32_t node) {
    uint32_t hash = 2166136261U; // FNV-1a
    for (const unsigned char byte : key_space)
        hash = (hash ^ byte) * 16777619U;
    std::ostringstream tail;
    tail << std::hex << hash << '_' << std::dec << node;
    return {"/dev/shm/mpich_shm_" + tail.str(), "/dev/shm/mpich_vci_" + tail.str()};
}

} // namespace jobshell::pmi
