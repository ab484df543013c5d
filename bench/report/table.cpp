#include "bench/report/report.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell::bench {
namespace {

using Row = std::vector<std::string>;

std::string three_digits(double value) {
    const int decimals = (value < 99.95) + (value < 9.995) + (value < 0.9995);
    return fmt::format("{:.{}f}", value, decimals);
}

std::string ratio_text(std::optional<double> value) {
    return value ? three_digits(*value) + "x" : "";
}

std::string median_text(const LauncherResult* entry) {
    return entry ? time_text(entry->time->median) : "";
}

size_t width_of(const std::string& text) {
    return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

// `sides` has '<' or '>' for each column. A column that holds only its heading is left out.
std::string align(const std::vector<Row>& rows, std::string_view sides) {
    std::vector<std::string> lines(rows.size());
    for (size_t column = 0; column < sides.size(); ++column) {
        size_t width = 0;
        for (size_t row = 1; row < rows.size(); ++row)
            width = std::max(width, width_of(rows[row][column]));
        if (width == 0)
            continue;
        width = std::max(width, width_of(rows[0][column]));
        for (size_t row = 0; row < rows.size(); ++row) {
            const std::string& cell = rows[row][column];
            const std::string gap(width - width_of(cell), ' ');
            lines[row] += "  " + (sides[column] == '<' ? cell + gap : gap + cell);
        }
    }
    for (std::string& line : lines)
        line.erase(line.find_last_not_of(' ') + 1);
    return join(lines, "\n") + "\n";
}

std::string remark(const Case& what, const LauncherResult& entry) {
    if (entry.status != LauncherResult::Status::ok)
        return fmt::format("{}{}: {}", entry.time ? "then " : "", name_of(entry.status),
                           entry.problem);
    if (what.work == Work::output && entry.time)
        return fmt::format("{:.0f} MB/s",
                           static_cast<double>(what.bytes) * what.ranks / entry.time->median / 1e6);
    return entry.batch > 1 ? fmt::format("batches of {}", entry.batch) : "";
}

std::string details(const Comparison& comparison) {
    std::vector<Row> rows{{"launcher", "protocol", "median", "p99", "samples", "speed-up",
                           "same protocol", "to floor", ""}};
    for (const LauncherResult& entry : comparison.entries) {
        const LauncherResult* alike =
            entry.protocol.empty() ? nullptr : comparison.fastest_peer(entry.protocol);
        rows.push_back({
            printable(entry.launcher),
            entry.protocol,
            entry.time ? time_text(entry.time->median) : "",
            entry.time ? time_text(entry.time->p99) : "",
            entry.time ? std::to_string(entry.time->count) : "",
            ratio_text(ratio(comparison.fastest_peer(), &entry)),
            ratio_text(ratio(alike, &entry)),
            ratio_text(ratio(&entry, comparison.first(Side::floor))),
            remark(comparison.what, entry),
        });
    }
    return printable(comparison.what.title()) + "\n" + align(rows, "<<>>>>>><");
}

std::string summary(const std::vector<Comparison>& comparisons) {
    std::vector<Row> rows{{"work", "jobshell", "fastest peer", "", "speed-up", "fastest PMIx peer",
                           "speed-up", "floor"}};
    for (const Comparison& comparison : comparisons) {
        // The first entry is jobshell with its default front end.
        const LauncherResult& usual = comparison.entries.at(0);
        if (usual.side != Side::jobshell)
            continue;
        const LauncherResult* peer = comparison.fastest_peer();
        const LauncherResult* pmix_peer = comparison.fastest_peer("PMIx");
        rows.push_back({
            printable(comparison.what.title()),
            usual.status == LauncherResult::Status::ok ? median_text(&usual)
                                                       : name_of(usual.status),
            median_text(peer),
            peer ? printable(peer->launcher) : "",
            ratio_text(ratio(peer, &usual)),
            median_text(pmix_peer),
            ratio_text(ratio(pmix_peer, &usual)),
            median_text(comparison.first(Side::floor)),
        });
    }
    return rows.size() == 1 ? "" : "\nSummary\n" + align(rows, "<>><>>>>");
}

} // namespace

std::string time_text(double seconds) {
    if (seconds < 999.5e-6)
        return three_digits(seconds * 1e6) + " µs";
    return seconds < 0.9995 ? three_digits(seconds * 1e3) + " ms" : three_digits(seconds) + " s";
}

std::string table_of(const Results& results) {
    std::string text = fmt::format("jobshell {} on {}\n"
                                   "A speed-up is the fastest peer's median over the row's.\n",
                                   results.version, results.machine);
    for (const Comparison& comparison : results.comparisons)
        text += "\n" + details(comparison);
    return text + summary(results.comparisons);
}

} // namespace jobshell::bench
