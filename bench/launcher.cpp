#include "bench/launcher.hpp"

#include "support/installation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace jobshell::bench {
namespace {

using Words = std::vector<std::string>;

// "a:3,b:2": the ranks spread evenly, in blocks.
std::string hosts_with_slots(const Case& what, uint32_t slots) {
    if (what.hosts.empty())
        return fmt::format("localhost:{}", slots);
    Words hosts;
    for (const std::string& host : what.hosts) {
        const bool takes_one_more = hosts.size() < slots % what.hosts.size();
        hosts.push_back(fmt::format("{}:{}", host, slots / what.hosts.size() + takes_one_more));
    }
    return join(hosts, ",");
}

Words mpiexec_options(const Case& what, const char* hosts_option) {
    const bool spawns = what.spawns(); // one parent rank, which needs a slot too
    Words words{"-n", std::to_string(spawns ? 1 : what.ranks)};
    if (!what.hosts.empty())
        words.insert(words.end(), {hosts_option, hosts_with_slots(what, what.ranks + spawns)});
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
    if ((what.work <= Work::modex || what.work == Work::spawn) &&
        std::filesystem::exists(libraries / "libpmix.so.2")) {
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

Words operator+(Words words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

// $0 is prun, and $1 the hosts of the virtual machine that its jobs share.
constexpr const char* with_prte =
    R"(bin=${0%/*} hosts=$1 uri=$(mktemp); shift; )"
    R"("$bin/prte" --allow-run-as-root --daemonize --host "$hosts" --report-uri "$uri" || exit; )"
    R"("$@" "$0" --allow-run-as-root --dvm-uri "file:$uri" --bind-to none -n 1 true; )"
    R"(status=$?; "$bin/pterm" --dvm-uri "file:$uri"; rm "$uri"; exit $status)";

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
    if (what.runs_mpi())
        return family == Family::jobshell || name == what.mpi;
    if (what.work == Work::spawn && family == Family::hydra) // Hydra has no PMIx
        return false;
    // These launchers start each job independently, unaware of the slots that other jobs hold.
    if (what.work == Work::sweep && (family == Family::open_mpi || family == Family::hydra))
        return false;
    return family != Family::slurm || !what.hosts.empty() ||
           environment.contains("SLURMD_NODENAME");
}

Words Launcher::job_words(const Case& what, const Environment& environment) const {
    switch (family) {
    case Family::jobshell: {
        const bool is_crowded = !what.hosts.empty() || what.spawns();
        return words + mpiexec_options(what, "-H") +
               (is_crowded ? Words{"--oversubscribe"} : Words{});
    }
    case Family::open_mpi:
        return words + open_mpi_options(words[0], what, environment);
    case Family::hydra:
        return words + mpiexec_options(what, "-hosts");
    case Family::slurm:
        return words + srun_options(what, environment);
    case Family::floor: // jobshell only starts the first process on each host
        if (what.hosts.empty())
            return {};
        return {jobshell_path(), "-n", std::to_string(what.hosts.size()), "-H",
                hosts_with_slots(what, what.hosts.size())};
    default:
        Words line = words;
        fill_in(line, "{{ranks}}", std::to_string(what.work == Work::sweep ? 1 : what.ranks));
        fill_in(line, "{{hosts}}",
                what.hosts.empty() ? "localhost" : hosts_with_slots(what, what.ranks));
        return line;
    }
}

// The driver runs the command that follows it again and again.
Words Launcher::sweep_words(const Case& what, const Words& driver,
                            const Environment& environment) const {
    switch (family) {
    case Family::jobshell:
        return words + Words{"-H", hosts_with_slots(what, what.ranks), "--pool"} + driver + words +
               Words{"-n", "1", "true"};
    case Family::prun: // PRRTE frees a slot late, and refuses a job that finds none
        return Words{"sh", "-c", with_prte, words[0], hosts_with_slots(what, what.jobs)} + driver;
    case Family::slurm:
        return driver + words + Words{"--ntasks=1", "--nodes=1", "--exact", "true"};
    case Family::floor:
        return driver + Words{"true"};
    default:
        return driver + job_words(what, environment) + Words{"true"};
    }
}

Command Launcher::command(const Case& what, const Words& program, Environment environment) const {
    Words line = what.work == Work::sweep ? sweep_words(what, program, environment)
                                          : job_words(what, environment) + wrapper + program;
    if (what.hosts.empty() && family != Family::slurm && family != Family::given)
        hide_allocation(environment);
    return {std::move(line), std::move(environment)};
}

std::string jobshell_path() {
    return std::filesystem::path(installation::executable()).replace_filename("jobshell");
}

} // namespace jobshell::bench
