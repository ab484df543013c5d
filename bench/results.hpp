#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell::bench {

enum class Work {
    init,
    fence,
    modex,
    launch,
    hello,
    output,
    spawn,
    mpi_spawn,
    sweep,
    allreduce,
    latency,
    bandwidth
};

// In the order of the enumeration.
const std::vector<std::string>& work_names();
const std::string& name_of(Work work);

// One thing to measure under every launcher.
struct Case {
    Work work = Work::init;
    uint32_t ranks = 1;             // spawn: children; sweep: concurrent jobs
    std::vector<std::string> hosts; // none for this machine
    size_t bytes = 0;               // of a modex value, or of each rank's output
    std::string mpi;                // the MPI, if the workload runs one
    uint32_t jobs = 0;              // of a sweep

    bool runs_mpi() const {
        return work == Work::hello || work == Work::mpi_spawn || passes_messages();
    }
    bool passes_messages() const { return work >= Work::allreduce; }
    bool spawns() const { return work == Work::spawn || work == Work::mpi_spawn; }
    std::string title() const;
};

enum class Side { jobshell, peer, floor };

// In seconds. The 99th percentile is by nearest rank.
struct Statistics {
    size_t count = 0;
    double least = 0;
    double median = 0;
    double mean = 0;
    double p99 = 0;
};

std::optional<Statistics> summarize(std::vector<double> samples);

// How one launcher did in one case. Samples from before a failure still count.
struct LauncherResult {
    enum class Status { ok, failed, hung };

    std::string launcher;
    Side side = Side::peer;
    std::string command;
    std::string protocol;
    unsigned batch = 1; // the most operations that one sample averages
    std::optional<Statistics> time;
    Status status = Status::ok;
    std::string problem;
};

const char* name_of(Side side);
const char* name_of(LauncherResult::Status status);

struct Comparison {
    Case what;
    std::vector<LauncherResult> entries;

    // These return only entries that have a measured time, or null.
    const LauncherResult* first(Side side) const;
    const LauncherResult* fastest_peer(std::optional<std::string_view> protocol = {}) const;
};

// The ratio of the two medians, if both entries have one.
std::optional<double> ratio(const LauncherResult* numerator, const LauncherResult* denominator);

struct Results {
    std::string version;
    std::string command;
    std::string date;
    std::string machine;
    std::vector<Comparison> comparisons;
};

} // namespace jobshell::bench
