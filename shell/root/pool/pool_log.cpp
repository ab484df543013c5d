#include "shell/root/pool/pool_log.hpp"

#include "shell/schedulers/commands.hpp"
#include "support/json.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

constexpr int report_version = 1;
constexpr Duration counts_period{1000};
constexpr size_t most_failures_listed = 100;

void put(Writer& writer, Writer::Target& target, const std::string& text) {
    writer.queue(target, [&](std::string& queue) { queue += text; });
}

} // namespace

PoolLog::PoolLog(EventLoop& loop, const std::string& pool_id, std::optional<Writer::File> report,
                 bool is_verbose)
    : console_(
          loop, [this] { notify_if_written(); }, [](const std::string& /*cannot be told*/) {}),
      stderr_(console_.add_stream(STDERR_FILENO, "standard error")),
      file_(
          loop, [this] { notify_if_written(); },
          [this](const std::string& what) {
              lost_report_ = true;
              say(what);
          }),
      report_(report ? &file_.add_file(std::move(*report)) : nullptr), is_verbose_(is_verbose),
      shows_progress_(is_verbose && isatty(STDERR_FILENO) != 0),
      next_counts_(loop, [this] { say_counts(); }) {
    if (report_ != nullptr)
        put(file_, *report_,
            fmt::format(R"({{"version":{},"job_id":"{}","jobs":[)", report_version, pool_id));
}

void PoolLog::say(const std::string& message) {
    put(console_, stderr_, own_lines(message));
}

std::string PoolLog::counts_text(Counts counts) const {
    return fmt::format("{} running, {} waiting, {} done, {} failed", counts.running, counts.waiting,
                       done_, failed_);
}

void PoolLog::show(Counts counts) {
    counts_ = counts;
    if (shows_progress_ && !next_counts_.active())
        next_counts_.start(counts_period);
}

// Jobs write to the same terminal, so a line that is redrawn in place would garble theirs.
void PoolLog::say_counts() {
    if (console_.backlog() == 0)
        say(counts_text(counts_));
}

void PoolLog::job_ended(const EndedJob& job) {
    const bool is_first = done_ + failed_ == 0;
    ++(job.status == 0 ? done_ : failed_);
    task_seconds_ += job.tasks * job.run.count();
    if (job.status != 0 && !job.was_interrupted && failures_.size() >= most_failures_listed)
        ++unlisted_failures_;
    else if (job.status != 0 && !job.was_interrupted)
        failures_.push_back(fmt::format("  status {}: {}", job.status,
                                        printable(join(shell_quoted(job.command), " "), 300)));
    if (report_ == nullptr)
        return;
    const Json line{{"job_id", text_or_null(job.job_id)},
                    {"command", job.command},
                    {"tasks", job.tasks > 0 ? Json(job.tasks) : Json()},
                    {"hosts", job.hosts},
                    {"status", job.status},
                    {"cause", job.status != 0 ? text_or_null(job.cause) : Json()},
                    {"wait_seconds", job.wait.count()},
                    {"run_seconds", job.run.count()},
                    {"peak_memory_bytes", job.tasks > 0 ? Json(job.peak_memory_bytes) : Json()}};
    put(file_, *report_, (is_first ? "\n" : ",\n") + json_text(line));
}

void PoolLog::set_deadline(const OutputDeadline& deadline) {
    console_.set_deadline(deadline);
    file_.set_deadline(deadline);
}

void PoolLog::close(int status, uint64_t slots, std::function<void(bool)> then) {
    on_written_ = std::move(then);
    next_counts_.stop();
    shows_progress_ = false;
    if (unlisted_failures_ > 0)
        failures_.push_back(
            fmt::format("  and {} more, which --report would list", unlisted_failures_));
    if (is_verbose_ || !failures_.empty()) {
        failures_.insert(failures_.begin(),
                         fmt::format("the pool's jobs: {} done, {} failed", done_, failed_));
        say(join(failures_, "\n"));
    }
    if (report_ != nullptr) {
        const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
        const Json totals{{"status", status},
                          {"slots", slots},
                          {"wall_seconds", seconds},
                          {"slot_seconds_used", task_seconds_},
                          {"utilization", task_seconds_ / (seconds * static_cast<double>(slots))}};
        put(file_, *report_, "\n]," + json_text(totals).substr(1) + "\n");
    }
    notify_if_written();
}

void PoolLog::notify_if_written() {
    if (on_written_ && file_.backlog() == 0 && console_.backlog() == 0)
        std::exchange(on_written_, {})(!lost_report_);
}

} // namespace jobshell
