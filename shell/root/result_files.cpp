#include "shell/root/result_files.hpp"

#include "pmix_server/trace/report.hpp"
#include "shell/process/own_process.hpp"
#include "support/error.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>

namespace jobshell {
namespace {

using Json = nlohmann::ordered_json;

constexpr int report_version = 1;

Fd create(const std::string& path) {
    if (path.empty())
        return {};
    Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666));
    if (!file)
        throw system_error("cannot open " + printable(path, 4096));
    return file;
}

void fill(const Fd& file, const std::string& path, const std::string& text) {
    if (const int error = write_all(file.get(), text))
        throw system_error("cannot write " + printable(path, 4096), error, exit_status::failure);
}

std::string text_of(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// A rank that never started, or whose node was lost, has null for all that was not seen.
Json rank_entry(const Plan& plan, Rank rank, const report::TaskExit* seen) {
    const report::TaskExit exit = seen != nullptr ? *seen : report::TaskExit();
    const auto known = [&](const Json& value) { return seen != nullptr ? value : Json(); };
    const auto seconds = [&](std::chrono::duration<double> time) { return known(time.count()); };
    return {{"rank", rank},
            {"host", plan.hosts[plan.layout.node_of(rank)]},
            {"pid", known(exit.pid)},
            {"app", plan.app_of(rank)},
            {"status", exit.signal == 0 ? known(exit.status) : Json()},
            {"signal", exit.signal != 0 ? Json(signal_name(exit.signal)) : Json()},
            {"ended_by_jobshell", known(exit.ended_by_jobshell)},
            {"start_time", seconds(exit.start_time)},
            {"wall_seconds", seconds(exit.wall_time)},
            {"user_seconds", seconds(exit.user_time)},
            {"system_seconds", seconds(exit.system_time)},
            {"peak_memory_bytes", known(exit.peak_memory_bytes)}};
}

// A line for each rank: the report of a large job then suits grep, and is never one tree in memory.
std::string report_text(const Plan& plan, const Verdict& verdict) {
    std::string text = text_of({{"version", report_version},
                                {"job_id", plan.job_id},
                                {"status", verdict.status()},
                                {"cause", verdict.status() != 0 ? Json(verdict.cause()) : Json()}});
    text.pop_back();
    text += ",\"ranks\":[";
    for (Rank rank = 0; rank < plan.layout.size(); ++rank) {
        const auto exit = verdict.exits().find(rank);
        text += rank == 0 ? "\n" : ",\n";
        text += text_of(
            rank_entry(plan, rank, exit != verdict.exits().end() ? &exit->second : nullptr));
    }
    return text + "\n]}\n";
}

} // namespace

ResultFiles::ResultFiles(const Plan& plan)
    : plan_(plan), report_(create(plan.report_file)), trace_(create(plan.trace_file)) {}

void ResultFiles::add_trace(const std::string& lines) {
    for (std::string& line : split(lines, '\n'))
        trace_lines_.insert(std::move(line));
}

void ResultFiles::write(const Verdict& verdict) const {
    if (report_)
        fill(report_, plan_.report_file, report_text(plan_, verdict));
    if (trace_)
        fill(trace_, plan_.trace_file,
             trace_report(join({trace_lines_.begin(), trace_lines_.end()}, "\n") + "\n"));
}

} // namespace jobshell
