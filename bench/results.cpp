#include "bench/results.hpp"

#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace jobshell::bench {

const std::vector<std::string>& work_names() {
    static const std::vector<std::string> names{"init",  "fence",     "modex",   "true",
                                                "hello", "output",    "spawn",   "mpi-spawn",
                                                "sweep", "allreduce", "latency", "bandwidth"};
    return names;
}

const std::string& name_of(Work work) {
    return work_names().at(static_cast<size_t>(work));
}

const char* name_of(Side side) {
    return std::array{"jobshell", "peer", "floor"}.at(static_cast<size_t>(side));
}

const char* name_of(LauncherResult::Status status) {
    return std::array{"ok", "failed", "hung"}.at(static_cast<size_t>(status));
}

std::string Case::title() const {
    std::string text = name_of(work);
    if (work == Work::modex)
        text += fmt::format(" {} B", bytes);
    if (runs_mpi())
        text += " " + mpi;
    if (work == Work::output)
        text += fmt::format(" {:.0f} MB", static_cast<double>(bytes) * ranks / 1e6);
    if (work == Work::sweep)
        text += fmt::format(" {} jobs, {} at a time", jobs, ranks);
    else
        text += fmt::format(", {} rank{}", ranks, ranks == 1 ? "" : "s");
    if (hosts.size() > 2)
        text += fmt::format(" on {} hosts", hosts.size());
    else if (!hosts.empty())
        text += " on " + join(hosts, ",");
    return text;
}

std::optional<Statistics> summarize(std::vector<double> samples) {
    if (samples.empty())
        return {};
    std::sort(samples.begin(), samples.end());
    const size_t count = samples.size();
    return Statistics{
        .count = count,
        .least = samples.front(),
        .median = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
        .mean = std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(count),
        .p99 = samples[(count * 99 + 99) / 100 - 1],
    };
}

const LauncherResult* Comparison::first(Side side) const {
    for (const LauncherResult& entry : entries)
        if (entry.side == side && entry.time)
            return &entry;
    return nullptr;
}

const LauncherResult* Comparison::fastest_peer(std::optional<std::string_view> protocol) const {
    const LauncherResult* fastest = nullptr;
    for (const LauncherResult& entry : entries) {
        if (entry.side != Side::peer || !entry.time || (protocol && entry.protocol != *protocol))
            continue;
        if (fastest == nullptr || entry.time->median < fastest->time->median)
            fastest = &entry;
    }
    return fastest;
}

std::optional<double> ratio(const LauncherResult* numerator, const LauncherResult* denominator) {
    if (!numerator || !denominator || !numerator->time || !denominator->time)
        return {};
    return numerator->time->median / denominator->time->median;
}

} // namespace jobshell::bench
