#include "shell/root/result_files.hpp"

#include "pmix_server/trace/report.hpp"
#include "support/json.hpp"
#include "support/process/own_process.hpp"

#include <fcntl.h>

namespace jobshell {
namespace {

constexpr int report_version = 1;

// A rank that never started, or whose node was lost, has null for all that was not seen.
Json rank_entry(const JobPlan& plan, Rank rank, const report::TaskExit* seen) {
    const report::TaskExit exit = seen != nullptr ? *seen : report::TaskExit();
    const auto known = [&](const Json& value) { return seen != nullptr ? value : Json(); };
    const auto seconds = [&](std::chrono::duration<double> time) { return known(time.count()); };
    const std::optional<double> mpi_share = exit.sampled.mpi_share();
    Json entry{{"rank", rank},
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
    if (plan.summarises)
        entry["mpi_share"] = mpi_share ? Json(std::round(*mpi_share * 1000) / 1000) : Json();
    return entry;
}

// A line for each rank: the report of a large job then suits grep, and is never one tree in memory.
std::string ranks_text(const JobPlan& plan, const std::map<Rank, report::TaskExit>& exits) {
    std::string text = "[";
    for (Rank rank = 0; rank < plan.layout.size(); ++rank) {
        const auto exit = exits.find(rank);
        text += rank == 0 ? "\n" : ",\n";
        text += json_text(rank_entry(plan, rank, exit != exits.end() ? &exit->second : nullptr));
    }
    return text + "\n]";
}

// Adds a member whose value is JSON text already.
std::string with_member(std::string object, const std::string& name, const std::string& value) {
    object.pop_back();
    return object + ",\"" + name + "\":" + value + "}";
}

std::optional<Writer::File> open_if_named(const std::string& path) {
    return path.empty() ? std::nullopt : std::optional(Writer::open_file(path, O_TRUNC));
}

} // namespace

OpenedResults OpenedResults::open(const ResolvedJob& job) {
    return {open_if_named(job.report_file), open_if_named(job.trace_file)};
}

ResultFiles::ResultFiles(EventLoop& loop, OpenedResults files, Writer::OnLoss on_loss)
    : writer_(
          loop, [this] { notify_if_written(); }, std::move(on_loss)),
      report_(files.report ? &writer_.add_file(std::move(*files.report)) : nullptr),
      trace_(files.trace ? &writer_.add_file(std::move(*files.trace)) : nullptr) {}

void ResultFiles::add_job(const JobSpec& job, int status,
                          const std::map<Rank, report::TaskExit>& exits) {
    if (report_ == nullptr)
        return;
    if (job.spawn_number == 0) {
        ranks_ = ranks_text(job.plan, exits);
        return;
    }
    const Json head{{"job", job.spawn_number}, {"job_id", job.plan.job_id}, {"status", status}};
    spawned_jobs_.push_back(with_member(json_text(head), "ranks", ranks_text(job.plan, exits)));
}

void ResultFiles::add_trace(const std::string& lines) {
    for (std::string& line : split(lines, '\n'))
        trace_lines_.insert(std::move(line));
}

void ResultFiles::write(const std::string& job_id, int status, const std::string& cause,
                        Callback on_written) {
    if (report_ != nullptr) {
        const Json head{{"version", report_version},
                        {"job_id", job_id},
                        {"status", status},
                        {"cause", status != 0 ? Json(cause) : Json()}};
        std::string text = with_member(json_text(head), "ranks", ranks_);
        if (!spawned_jobs_.empty())
            text = with_member(std::move(text), "spawned_jobs",
                               "[\n" + join(spawned_jobs_, ",\n") + "]");
        writer_.queue(*report_, [&](std::string& queue) { queue += text + "\n"; });
    }
    if (trace_ != nullptr)
        writer_.queue(*trace_, [&](std::string& queue) {
            queue += trace_report(join({trace_lines_.begin(), trace_lines_.end()}, "\n") + "\n");
        });
    on_written_ = std::move(on_written);
    notify_if_written();
}

void ResultFiles::notify_if_written() {
    if (on_written_ && writer_.backlog() == 0)
        std::exchange(on_written_, {})();
}

} // namespace jobshell
