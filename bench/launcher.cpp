#include "bench/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace jobshell::bench {
namespace {

using Words = std::vector<std::string>;

// "a:3,b:2": the ranks spread evenly, in blocks.
std::string hosts_with_slots(const Case& what) {
    Words hosts;
    for (const std::string& host : what.hosts) {
        const bool takes_one_more = hosts.size() < what.ranks % what.hosts.size();
        hosts.push_back(
            fmt::format("{}:{}", host, what.ranks / what.hosts.size() + takes_one_more));
    }
    return join(hosts, ",");
}

Words mpiexec_options(const Case& what, const char* hosts_option) {
    Words words{"-n", std::to_string(what.ranks)};
    if (!what.hosts.empty())
        words.insert(words.end(), {hosts_option, hosts_with_slots(what)});
    return words;
}

Words open_mpi_options(const std::filesystem::path& mpirun, const Case& what,
                       const Environment& environment) {
    Words words = mpiexec_options(what, "--host");
    words.insert(words.end(), {"--allow-run-as-root", "--oversubscribe"});
    if (!what.hosts.empty()) // allowed to oversubscribe, Open MPI 5 would use the first host alone
        words.insert(words.end(), {"--map-by", "node"});
    // The probe gets the client library made for this server, and with it the shared-memory store.
    const auto libraries = mpirun.parent_path().parent_path() / "lib";
    if (what.work <= Work::modex && std::filesystem::exists(libraries / "libpmix.so.2")) {
        const auto others = lookup(environment, "LD_LIBRARY_PATH");
        words.insert(words.end(), {"-x", fmt::format("LD_LIBRARY_PATH={}{}", libraries.string(),
                                                     others ? ":" + *others : "")});
    }
    return words;
}

Words srun_options(const Case& what, const Environment& environment) {
    const Words hosts = what.hosts.empty() ? Words{environment.at("SLURMD_NODENAME")} : what.hosts;
    return {fmt::format("--ntasks={}", what.ranks),
            fmt::format("--nodes={}", hosts.size()),
            "--nodelist=" + join(hosts, ","),
            "--overcommit",
            "--overlap",
            "--kill-on-bad-exit"};
}

void fill_in(Words& words, const std::string& mark, const std::string& value) {
    for (std::string& word : words)
        word = replaced(word, mark, value);
}

// Inside an allocation, launchers would spread a job that is meant for this machine.
void hide_allocation(Environment& environment) {
    std::erase_if(environment, [](const auto& variable) {
        const std::string& name = variable.first;
        return name.starts_with("SLURM_") || name.starts_with("LSB_") || name.starts_with("PBS_") ||
               name == "PE_HOSTFILE" || name == "FLUX_URI";
    });
}

} // namespace

Side Launcher::side() const {
    if (family == Family::jobshell)
        return Side::jobshell;
    return family == Family::floor ? Side::floor : Side::peer;
}

bool Launcher::takes_part_in(const Case& what, const Environment& environment) const {
    if (!works.empty() && std::find(works.begin(), works.end(), what.work) == works.end())
        return false;
    if (what.work == Work::hello)
        return family == Family::jobshell || name == what.mpi;
    if (family == Family::slurm)
        return !what.hosts.empty() || environment.contains("SLURMD_NODENAME");
    return family != Family::floor || what.hosts.empty();
}

Command Launcher::command(const Case& what, const Words& program, Environment environment) const {
    Words line = words;
    const auto add = [&](const Words& more) { line.insert(line.end(), more.begin(), more.end()); };
    switch (family) {
    case Family::jobshell:
        add(mpiexec_options(what, "-H"));
        if (!what.hosts.empty())
            add({"--oversubscribe"});
        break;
    case Family::open_mpi:
        add(open_mpi_options(words[0], what, environment));
        break;
    case Family::hydra:
        add(mpiexec_options(what, "-hosts"));
        break;
    case Family::slurm:
        add(srun_options(what, environment));
        break;
    case Family::given:
        fill_in(line, "{{ranks}}", std::to_string(what.ranks));
        fill_in(line, "{{hosts}}", what.hosts.empty() ? "localhost" : hosts_with_slots(what));
        break;
    case Family::floor:
        break;
    }
    if (what.hosts.empty() && family != Family::slurm && family != Family::given)
        hide_allocation(environment);
    add(program);
    return {line, environment};
}

} // namespace jobshell::bench
