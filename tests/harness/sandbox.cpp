#include "harness/sandbox.hpp"

#include "support/text.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace jobshell::test {
namespace {

namespace fs = std::filesystem;

// Not under the caller's TMPDIR, which may be too long for an MPI's socket names.
std::string make_root() {
    std::string root = "/tmp/e2e-" + random_hex(10);
    for (const char* folder : {"/work/bin", "/home", "/tmp"})
        fs::create_directories(root + folder);
    return root;
}

void add_entries(std::set<std::string>& paths, const std::string& directory) {
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(directory, missing))
        paths.insert(entry.path());
}

} // namespace

Sandbox::Sandbox() : root_(make_root()) {
    isolate_shared_memory();
    earlier_shared_memory_ = shared_memory_files();
    const Words search{path("bin"), build_dir() + "/bin", fs::path(program("")).parent_path(),
                       "/usr/bin:/bin:/usr/sbin:/sbin"};
    environment = {{"PATH", join(search, ":")},
                   {"HOME", root_ + "/home"},
                   {"TMPDIR", root_ + "/tmp"},
                   {"LC_ALL", "C"}};
    if (const char* cluster = getenv("CLUSTER_DIR"))
        environment["PATH"] += ":" + std::string(cluster) + "/bin";
    for (const char* name :
         {"SLURM_CONF", "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"})
        if (const char* value = getenv(name))
            environment[name] = value;
}

Sandbox::~Sandbox() {
    for (const pid_t pid : processes())
        kill(pid, SIGKILL);
    std::error_code ignored;
    fs::remove_all(root_, ignored);
}

std::string Sandbox::path(const std::string& name) const {
    return root_ + "/work" + (name.empty() ? "" : "/" + name);
}

std::string Sandbox::write(const std::string& name, std::string_view text) const {
    fs::create_directories(fs::path(path(name)).parent_path());
    std::ofstream(path(name), std::ios::binary) << text;
    return path(name);
}

std::string Sandbox::script(const std::string& name, const std::string& bash_text) const {
    fs::permissions(write(name, "#!/bin/bash\n" + bash_text + "\n"), fs::perms(0755));
    return path(name);
}

std::string Sandbox::read(const std::string& name) const {
    return read_file(path(name), size_t{1} << 30);
}

bool Sandbox::exists(const std::string& name) const {
    return fs::exists(path(name));
}

Result Sandbox::run(const Words& argv, const std::string& input) {
    return start(argv, input).wait();
}

Result Sandbox::jobshell(const Words& arguments, const std::string& input) {
    return run(Words{jobshell_path()} + arguments, input);
}

Result Sandbox::bash(const std::string& text, const Words& arguments) {
    return run(Words{"bash", "-c", text, "bash"} + arguments);
}

Process Sandbox::start(const Words& argv, const std::string& input) {
    return launch({argv, environment, path(), input});
}

Process Sandbox::start_on_terminal(const Words& argv) {
    return launch({argv, environment, path(), "", true});
}

Process Sandbox::launch(const Command& command) {
    return {command, [this](const std::string& description) {
                last_command_.emplace(
                    Catch::MessageBuilder("INFO", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info)
                    << description);
            }};
}

// A shell that ssh started has neither our variables nor our directory. The cluster has a process
// table of its own and runs one case at a time, so there every jobshell is ours.
std::vector<pid_t> Sandbox::processes() const {
    const bool every_shell = in_cluster();
    std::vector<pid_t> found;
    for (const pid_t pid : all_pids())
        if (proc_link(pid, "cwd").starts_with(root_) ||
            occurrences(proc_file(pid, "environ"), root_) > 0 ||
            (every_shell && proc_link(pid, "exe") == jobshell_path()))
            found.push_back(pid);
    return found;
}

std::set<std::string> Sandbox::shared_memory_files() const {
    std::set<std::string> files;
    for (const std::string& directory : shared_memory_directories())
        add_entries(files, directory);
    return files;
}

std::string Sandbox::present_leftovers() const {
    std::string text;
    for (const pid_t pid : processes())
        text += "process " + join(split(proc_file(pid, "cmdline"), '\0'), " ") + "\n";
    std::set<std::string> files = shared_memory_files();
    add_entries(files, lookup(environment, "TMPDIR").value_or(root_ + "/tmp"));
    for (const std::string& file : files)
        if (!earlier_shared_memory_.contains(file))
            text += "file " + file + "\n";
    return text;
}

std::string Sandbox::leftovers() const {
    const auto deadline = std::chrono::steady_clock::now() + patience / 6;
    std::string text = present_leftovers();
    for (; !text.empty() && std::chrono::steady_clock::now() < deadline; text = present_leftovers())
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return text;
}

} // namespace jobshell::test
