#include "support/installation.hpp"

#include <filesystem>

namespace jobshell::installation {
namespace {

std::filesystem::path prefix() {
    return std::filesystem::path(executable()).parent_path().parent_path();
}

} // namespace

std::string version() {
    return VERSION;
}

std::string executable() {
    static const std::string path = std::filesystem::read_symlink("/proc/self/exe");
    return path;
}

std::string private_file(const std::string& name) {
    return prefix() / PRIVATE_DIR / name;
}

std::string native_client() {
    return private_file("libjobshell-pmix.so");
}

std::string trace_auditor() {
    return private_file("libjobshell-trace.so");
}

std::string site_config() {
    const std::filesystem::path base = prefix() == "/usr" ? "/" : prefix();
    return base / "etc/jobshell/config.toml";
}

std::string openpmix_library() {
    return prefix() / OPENPMIX_LIBRARY; // an absolute path replaces the prefix
}

} // namespace jobshell::installation
