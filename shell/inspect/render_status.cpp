#include "shell/inspect/render.hpp"

#include "shell/inspect/memory.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

namespace jobshell::inspect {
namespace {

constexpr size_t most_ranks_listed = 32;
constexpr size_t most_outliers_listed = 16;

using Row = std::array<std::string, 7>;
using Group = std::vector<const RankStatus*>;

bool is_measured(const RankStatus& status) {
    return status.state != "exited" && status.state != "unknown";
}

// A column of numbers. An outlier is over twice or under half the median, and well away from it.
class Measure {
public:
    using Get = uint64_t (*)(const RankStatus&);
    using Show = std::string (*)(uint64_t);

    Measure(const std::vector<RankStatus>& statuses, Get get, Show show, uint64_t least_distance)
        : get_(get), show_(show), least_distance_(least_distance) {
        std::vector<uint64_t> values;
        for (const RankStatus& status : statuses)
            if (is_measured(status))
                values.push_back(get(status));
        std::sort(values.begin(), values.end());
        if (values.size() >= 3)
            median_ = values[values.size() / 2];
    }

    bool is_outlier(const RankStatus& status) const {
        if (!median_ || !is_measured(status))
            return false;
        const uint64_t low = std::min(get_(status), *median_);
        const uint64_t high = std::max(get_(status), *median_);
        return high > 2 * low && high - low >= least_distance_;
    }

    std::string cell(const Group& group) const {
        if (!is_measured(*group[0]))
            return "-";
        const auto [low, high] = std::ranges::minmax(
            group, {}, [this](const RankStatus* status) { return get_(*status); });
        const std::string from = show_(get_(*low));
        const std::string to = show_(get_(*high));
        return (from == to ? to : from + " to " + to) + (is_outlier(*group[0]) ? " *" : "");
    }

private:
    Get get_;
    Show show_;
    uint64_t least_distance_;
    std::optional<uint64_t> median_;
};

// In a large job, ranks in the same condition share a row. The first few outliers get a row each.
std::vector<Group> groups_of(const std::vector<RankStatus>& statuses, const Measure& cpu,
                             const Measure& memory) {
    std::vector<Group> groups;
    std::map<std::tuple<std::string, std::string, bool, bool>, size_t> shared;
    size_t outliers = 0;
    for (const RankStatus& status : statuses) {
        const bool odd_cpu = cpu.is_outlier(status);
        const bool odd_memory = memory.is_outlier(status);
        size_t index = groups.size();
        if (statuses.size() > most_ranks_listed &&
            (!(odd_cpu || odd_memory) || ++outliers > most_outliers_listed))
            index = shared.try_emplace({status.state, status.waits_in, odd_cpu, odd_memory}, index)
                        .first->second;
        groups.resize(std::max(groups.size(), index + 1));
        groups[index].push_back(&status);
    }
    return groups;
}

Row row_of(const Group& group, const JobNames& job, const Measure& cpu, const Measure& memory) {
    std::vector<Rank> ranks;
    std::set<std::string> hosts;
    for (const RankStatus* status : group) {
        ranks.push_back(status->rank);
        hosts.insert(job.host_of(status->rank));
    }
    const std::string phrase = RankSet(ranks).phrase();
    const RankStatus& first = *group[0];
    Row row;
    row[0] = phrase.substr(phrase.find(' ') + 1);
    row[1] = hosts.size() == 1 ? *hosts.begin() : fmt::format("{} hosts", hosts.size());
    row[2] = group.size() == 1 && first.pid != 0 ? std::to_string(first.pid) : "-";
    row[3] = first.state;
    row[4] = cpu.cell(group);
    row[5] = memory.cell(group);
    row[6] = first.waits_in.empty() ? "-" : printable(first.waits_in);
    return row;
}

std::string aligned(const std::vector<Row>& rows) {
    std::array<size_t, std::tuple_size_v<Row>> widths{};
    for (const Row& row : rows)
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    std::string text;
    for (const Row& row : rows) {
        for (size_t column = 0; column + 1 < row.size(); ++column)
            text += fmt::format("{:{}}  ", row[column], widths[column]);
        text += row.back() + "\n";
    }
    return text;
}

} // namespace

std::vector<RankStatus> statuses_in_order(const Findings& findings) {
    std::vector<RankStatus> statuses = findings.statuses;
    for (const auto& [note, ranks] : findings.notes)
        for (const Rank rank : ranks.list())
            statuses.push_back({.rank = rank, .state = "unknown"});
    std::ranges::stable_sort(statuses, {}, &RankStatus::rank);
    const auto same_rank = [](const RankStatus& a, const RankStatus& b) {
        return a.rank == b.rank;
    };
    statuses.erase(std::unique(statuses.begin(), statuses.end(), same_rank), statuses.end());
    return statuses;
}

std::string status_table(const Findings& findings, const JobNames& job) {
    const std::vector<RankStatus> statuses = statuses_in_order(findings);
    const Measure cpu(
        statuses, [](const RankStatus& status) -> uint64_t { return status.cpu_percent; },
        [](uint64_t percent) { return fmt::format("{}%", percent); }, 20);
    const Measure memory(
        statuses, [](const RankStatus& status) { return status.memory_bytes; }, bytes_text,
        32 << 20);

    std::vector<Row> rows{{"RANK", "HOST", "PID", "STATE", "CPU", "MEMORY", "WAITS IN"}};
    for (const Group& group : groups_of(statuses, cpu, memory))
        rows.push_back(row_of(group, job, cpu, memory));
    std::string text = aligned(rows);
    if (std::ranges::any_of(statuses, [&](const RankStatus& status) {
            return cpu.is_outlier(status) || memory.is_outlier(status);
        }))
        text += "* over twice or under half the median\n";
    for (const auto& [note, ranks] : findings.notes)
        text += ranks_label(ranks, job) + ": " + printable(note, 1000) + "\n";
    return text;
}

} // namespace jobshell::inspect
