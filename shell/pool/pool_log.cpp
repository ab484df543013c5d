#include "shell/pool/pool_log.hpp"

#include "shell/json.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

constexpr int report_version = 1;
constexpr Duration drawing_period{100};
const std::string clear_line = "\r\033[K";

void put(Writer& writer, Writer::Target& target, const std::string& text) {
    writer.queue(target, [&](std::string& queue) { queue += text; });
}

} // namespace

PoolLog::PoolLog(EventLoop& loop, const std::string& pool_id, std::optional<Writer::File> report,
                 bool shows_progress)
    : console_(
          loop, [this] { tell_if_written(); }, [](const std::string& /*cannot be told*/) {}),
      stderr_(console_.add_stream(STDERR_FILENO, "standard error")),
      file_(
          loop, [this] { tell_if_written(); },
          [this](const std::string& what) {
              lost_report_ = true;
              say(what);
          }),
      report_(report ? &file_.add_file(std::move(*report)) : nullptr),
      shows_progress_(shows_progress), next_drawing_(loop, [this] { draw(); }) {
    if (report_ != nullptr)
        put(file_, *report_,
            fmt::format(R"({{"version":{},"job_id":"{}","jobs":[)", report_version, pool_id));
}

void PoolLog::say(const std::string& message) {
    for (const std::string& line : split(message, '\n'))
        put(console_, stderr_, (shows_progress_ ? clear_line : "") + "jobshell: " + line + "\n");
    show(counts_);
}

void PoolLog::show(Counts counts) {
    counts_ = counts;
    if (shows_progress_ && !next_drawing_.active())
        next_drawing_.start(drawing_period);
}

void PoolLog::draw() {
    if (console_.backlog() == 0 || on_written_)
        put(console_, stderr_,
            fmt::format("{}jobshell: {} running, {} waiting, {} done, {} failed{}", clear_line,
                        counts_.running, counts_.waiting, done_, failed_,
                        on_written_ ? "\n" : "\r"));
}

void PoolLog::job_ended(const Entry& entry) {
    const bool is_first = done_ + failed_ == 0;
    ++(entry.status == 0 ? done_ : failed_);
    if (entry.plan != nullptr)
        task_seconds_ += entry.plan->layout.size() * entry.run.count();
    if (report_ == nullptr)
        return;
    const Json line{{"job_id", text_or_null(entry.job_id)},
                    {"command", entry.words},
                    {"tasks", entry.plan != nullptr ? Json(entry.plan->layout.size()) : Json()},
                    {"hosts", entry.plan != nullptr ? Json(entry.plan->hosts) : Json::array()},
                    {"status", entry.status},
                    {"wait_seconds", entry.wait.count()},
                    {"run_seconds", entry.run.count()}};
    put(file_, *report_, (is_first ? "\n" : ",\n") + json_text(line));
}

void PoolLog::set_deadline(const OutputDeadline& deadline) {
    console_.set_deadline(deadline);
    file_.set_deadline(deadline);
}

void PoolLog::close(int status, uint64_t slots, std::function<void(bool)> then) {
    on_written_ = std::move(then);
    next_drawing_.stop();
    if (std::exchange(shows_progress_, false))
        draw();
    if (report_ != nullptr) {
        const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
        const Json totals{{"status", status},
                          {"slots", slots},
                          {"wall_seconds", seconds},
                          {"slot_seconds_used", task_seconds_},
                          {"utilization", task_seconds_ / (seconds * static_cast<double>(slots))}};
        put(file_, *report_, "\n]," + json_text(totals).substr(1) + "\n");
    }
    tell_if_written();
}

void PoolLog::tell_if_written() {
    if (on_written_ && file_.backlog() == 0 && console_.backlog() == 0)
        std::exchange(on_written_, {})(!lost_report_);
}

} // namespace jobshell
