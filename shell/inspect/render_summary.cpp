#include "shell/inspect/render.hpp"

#include "shell/inspect/memory.hpp"

#include <fmt/core.h>

#include <cmath>

namespace jobshell::inspect {
namespace {

constexpr size_t most_nodes_listed = 8;

std::string seconds_text(std::chrono::duration<double> time) {
    const double seconds = time.count();
    return seconds < 7200 ? fmt::format("{:.{}f} s", seconds, seconds < 100 ? 2 : 0)
                          : fmt::format("{:.1f} h", seconds / 3600);
}

std::string time_lines(const std::vector<RankUsage>& ranks) {
    const auto wall_time = std::ranges::max(ranks, {}, &RankUsage::wall_time).wall_time;
    std::chrono::duration<double> cpu_time{};
    for (const RankUsage& rank : ranks)
        cpu_time += rank.cpu_time;
    return fmt::format("wall time    {}\nCPU time     {} in {} rank{}\n", seconds_text(wall_time),
                       seconds_text(cpu_time), ranks.size(), ranks.size() == 1 ? "" : "s");
}

std::string memory_line(const std::vector<RankUsage>& ranks, const JobNames& job) {
    struct NodePeak {
        std::string host;
        uint64_t bytes = 0;
    };
    std::vector<NodePeak> nodes;
    std::map<std::string, size_t> indexes;
    for (const RankUsage& rank : ranks) {
        const auto [entry, is_new] = indexes.try_emplace(job.host_of(rank.rank), nodes.size());
        if (is_new)
            nodes.push_back({entry->first});
        uint64_t& bytes = nodes[entry->second].bytes;
        bytes = std::max({bytes, rank.sampled.node_peak_bytes, rank.peak_bytes});
    }
    const auto text = [](const NodePeak& node) {
        return bytes_text(node.bytes) + " on " + node.host;
    };
    std::vector<std::string> parts;
    if (nodes.size() <= most_nodes_listed) {
        std::ranges::transform(nodes, std::back_inserter(parts), text);
    } else {
        const auto [least, most] = std::ranges::minmax(nodes, {}, &NodePeak::bytes);
        parts.push_back(
            fmt::format("from {} to {}, of {} nodes", text(least), text(most), nodes.size()));
    }
    const RankUsage largest = std::ranges::max(ranks, {}, &RankUsage::peak_bytes);
    return fmt::format("peak memory  {}; the largest rank, {}, had {}\n", join(parts, ", "),
                       largest.rank, bytes_text(largest.peak_bytes));
}

double share_of(const RankUsage& rank) {
    return rank.sampled.mpi_share().value_or(0);
}

// `ranks` are in the order of their shares.
std::string balance_text(const std::vector<RankUsage>& ranks, const JobNames& job) {
    const RankUsage& slowest = ranks[0];
    const double usual = share_of(ranks[ranks.size() / 2]);
    // Chance alone moves a share by up to 0.5 / sqrt(samples), as a standard deviation.
    const double least_gap = std::max(0.1, 1.5 / std::sqrt(slowest.sampled.stack_samples));
    if (usual - share_of(slowest) < least_gap)
        return "no rank stands out";
    std::vector<Rank> slow;
    for (const RankUsage& rank : ranks)
        if (usual - share_of(rank) >= least_gap && share_of(rank) - share_of(slowest) < least_gap)
            slow.push_back(rank.rank);
    std::string text = "the others waited for " + ranks_label(RankSet(slow), job);
    if (usual < 0.95) // else the ratio is mostly chance
        text += fmt::format(", which worked {:.1f} times as long",
                            (1 - share_of(slowest)) / (1 - usual));
    return text;
}

std::string mpi_lines(std::vector<RankUsage> ranks, const JobNames& job) {
    std::erase_if(ranks, [](const RankUsage& rank) { return !rank.sampled.mpi_share(); });
    if (ranks.empty())
        return "time in MPI  not known: the ranks loaded no MPI library, or ended too soon";
    std::ranges::stable_sort(ranks, {}, share_of);
    double sum = 0;
    for (const RankUsage& rank : ranks)
        sum += share_of(rank);
    std::string mean = fmt::format("time in MPI  {:.0f}%", 100 * sum / std::ssize(ranks));
    if (ranks.size() == 1)
        return mean;
    return fmt::format("{} on average, from {:.0f}% to {:.0f}%\nbalance      {}", mean,
                       100 * share_of(ranks.front()), 100 * share_of(ranks.back()),
                       balance_text(ranks, job));
}

} // namespace

std::string summary_text(const std::vector<RankUsage>& ranks, const JobNames& job) {
    return ranks.empty() ? "" : time_lines(ranks) + memory_line(ranks, job) + mpi_lines(ranks, job);
}

} // namespace jobshell::inspect
