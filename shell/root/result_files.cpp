#include "shell/root/result_files.hpp"

#include "pmix_server/trace/report.hpp"
#include "shell/json.hpp"
#include "shell/process/own_process.hpp"

namespace jobshell {
namespace {

constexpr int report_version = 1;

// A rank that never started, or whose node was lost, has null for all that was not seen.
Json rank_entry(const JobPlan& plan, Rank rank, const report::TaskExit* seen) {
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
std::string report_text(const JobPlan& plan, const Verdict& verdict) {
    std::string text =
        json_text({{"version", report_version},
                   {"job_id", plan.job_id},
                   {"status", verdict.status()},
                   {"cause", verdict.status() != 0 ? Json(verdict.cause()) : Json()}});
    text.pop_back();
    text += ",\"ranks\":[";
    for (Rank rank = 0; rank < plan.layout.size(); ++rank) {
        const auto exit = verdict.exits().find(rank);
        text += rank == 0 ? "\n" : ",\n";
        text += json_text(
            rank_entry(plan, rank, exit != verdict.exits().end() ? &exit->second : nullptr));
    }
    return text + "\n]}\n";
}

} // namespace

ResultFiles::ResultFiles(EventLoop& loop, const JobPlan& plan, Writer::OnLoss on_loss)
    : plan_(plan), writer_(
                       loop, [this] { tell_if_written(); }, std::move(on_loss)),
      report_(plan.report_file.empty() ? nullptr : &writer_.add_file(plan.report_file)),
      trace_(plan.trace_file.empty() ? nullptr : &writer_.add_file(plan.trace_file)) {}

void ResultFiles::add_trace(const std::string& lines) {
    for (std::string& line : split(lines, '\n'))
        trace_lines_.insert(std::move(line));
}

void ResultFiles::write(const Verdict& verdict, Callback on_written) {
    if (report_ != nullptr)
        writer_.queue(*report_, [&](std::string& queue) { queue += report_text(plan_, verdict); });
    if (trace_ != nullptr)
        writer_.queue(*trace_, [&](std::string& queue) {
            queue += trace_report(join({trace_lines_.begin(), trace_lines_.end()}, "\n") + "\n");
        });
    on_written_ = std::move(on_written);
    tell_if_written();
}

void ResultFiles::tell_if_written() {
    if (on_written_ && writer_.backlog() == 0)
        std::exchange(on_written_, {})();
}

} // namespace jobshell
