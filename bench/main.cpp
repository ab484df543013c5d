#include "bench/discovery.hpp"
#include "bench/report/report.hpp"
#include "bench/tournament.hpp"
#include "support/error.hpp"
#include "support/installation.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <hwloc.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace jobshell::bench {
namespace {

std::string describe_machine() {
    utsname system{};
    uname(&system);
    hwloc_topology_t topology = nullptr;
    checked(hwloc_topology_init(&topology), "hwloc");
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                           HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
    checked(hwloc_topology_load(topology), "hwloc");
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char* model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
    std::string text =
        fmt::format("{} CPUs of {}, {} {}", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU),
                    model ? model : system.machine, system.sysname, system.release);
    hwloc_topology_destroy(topology);
    return text;
}

std::string utc_now() {
    const time_t now = time(nullptr);
    std::array<char, 32> text{};
    strftime(text.data(), text.size(), "%FT%TZ", gmtime(&now));
    return text.data();
}

void write_to(int fd, const std::string& name, const std::string& text) {
    if (const int error = write_all(fd, text))
        throw system_error("cannot write " + name, error);
}

void print(const std::string& text) {
    write_to(STDOUT_FILENO, "the output", text);
}

// Appending an empty text checks early that the file is writable, and keeps the last run's results.
void save(const std::string& path, const std::string& text, int mode) {
    if (path.empty())
        return;
    const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666));
    if (!file)
        throw system_error("cannot write " + printable(path));
    write_to(file.get(), printable(path), text);
}

std::vector<Launcher> chosen(std::vector<Launcher> launchers, const Settings& settings) {
    for (const std::string& pattern : settings.only) {
        const auto matches = [&](const Launcher& launcher) {
            return Settings{.only = {pattern}}.selects(launcher.name);
        };
        if (std::none_of(launchers.begin(), launchers.end(), matches))
            throw Error(fmt::format("--only: no launcher matches '{}'; --list shows them",
                                    printable(pattern)));
    }
    std::erase_if(launchers, [&](const Launcher& one) { return !settings.selects(one.name); });
    return launchers;
}

// Some MPIs cannot spawn under any launcher.
bool jobshell_failed(const Comparison& comparison) {
    const auto failed = [&](Side side) {
        return std::ranges::any_of(comparison.entries, [&](const LauncherResult& entry) {
            return entry.side == side && entry.status != LauncherResult::Status::ok;
        });
    };
    return failed(Side::jobshell) &&
           !(comparison.what.work == Work::mpi_spawn && failed(Side::peer));
}

int run(const std::vector<std::string>& arguments) {
    const Settings settings = parse_settings(arguments);
    if (settings.help || settings.version) {
        print(settings.help ? help_text() : "jobshell-bench " + installation::version() + "\n");
        return 0;
    }
    const Environment environment = own_environment();
    Runner runner;
    const auto launchers = chosen(find_launchers(settings, environment, runner), settings);
    if (settings.list) {
        for (const Launcher& launcher : launchers)
            print(fmt::format("{:<20}{}\n", launcher.name, join(launcher.words, " ")));
        return 0;
    }

    save(settings.json_file, "", O_APPEND);
    save(settings.svg_file, "", O_APPEND);
    const Results results{installation::version(), "jobshell-bench " + join(arguments, " "),
                          utc_now(), describe_machine(),
                          run_tournament(settings, launchers, environment, runner)};
    if (results.comparisons.empty())
        throw Error("none of these launchers takes part in these works");
    save(settings.json_file, json_of(results), O_TRUNC);
    save(settings.svg_file, svg_of(results), O_TRUNC);
    print(table_of(results));
    return std::ranges::any_of(results.comparisons, jobshell_failed) ? exit_status::failure : 0;
}

} // namespace
} // namespace jobshell::bench

int main(int argc, char** argv) {
    try {
        return jobshell::bench::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "jobshell-bench: %s\n", error.what());
        const auto* ours = dynamic_cast<const jobshell::Error*>(&error);
        return ours ? ours->status() : jobshell::exit_status::own_error;
    }
}
