#include "bench/report/report.hpp"

#include "support/json.hpp"

namespace jobshell::bench {
namespace {

constexpr int format_version = 1;

Json or_null(std::optional<double> number) {
    return number ? Json(*number) : Json();
}

Json describe(const Statistics& time) {
    return {{"samples", time.count},
            {"min", time.least},
            {"median", time.median},
            {"mean", time.mean},
            {"p99", time.p99}};
}

Json describe(const Comparison& comparison, const LauncherResult& entry) {
    return {
        {"launcher", entry.launcher},
        {"side", name_of(entry.side)},
        {"command", entry.command},
        {"protocol", text_or_null(entry.protocol)},
        {"status", name_of(entry.status)},
        {"problem", text_or_null(entry.problem)},
        {"batch", entry.batch},
        {"seconds", entry.time ? describe(*entry.time) : Json()},
        {"speed_up", or_null(ratio(comparison.fastest_peer(), &entry))},
        {"speed_up_same_protocol", or_null(ratio(comparison.fastest_peer(entry.protocol), &entry))},
        {"to_floor", or_null(ratio(&entry, comparison.first(Side::floor)))},
    };
}

Json describe(const Comparison& comparison) {
    Json entries = Json::array();
    for (const LauncherResult& entry : comparison.entries)
        entries.push_back(describe(comparison, entry));
    const Case& what = comparison.what;
    return {{"work", name_of(what.work)},
            {"ranks", what.ranks},
            {"hosts", what.hosts},
            {"bytes", what.bytes},
            {"mpi", text_or_null(what.mpi)},
            {"jobs", what.jobs != 0 ? Json(what.jobs) : Json()},
            {"results", entries}};
}

} // namespace

std::string json_of(const Results& results) {
    Json cases = Json::array();
    for (const Comparison& comparison : results.comparisons)
        cases.push_back(describe(comparison));
    return json_text({{"version", format_version},
                      {"jobshell", results.version},
                      {"command", results.command},
                      {"date", results.date},
                      {"machine", results.machine},
                      {"cases", cases}},
                     2) +
           "\n";
}

std::string valid_utf8(const std::string& text) {
    return Json::parse(json_text(text)).get<std::string>();
}

} // namespace jobshell::bench
