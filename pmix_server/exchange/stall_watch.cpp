#include "pmix_server/exchange/stall_watch.hpp"

namespace jobshell {
namespace {

using namespace std::chrono_literals;
using Stage = task_event::Stalled::Stage;

constexpr Duration period = 100ms;
constexpr Duration noticed_after = 100ms;

// PMIx ranks may not be waiting for a rank that never uses PMIx, so give them time to finish.
constexpr Duration start_up_noticed_after = 2s;

} // namespace

StallWatch::StallWatch(EventLoop& loop, WaitLimits limits,
                       std::function<std::vector<Wait>()> list_waits,
                       std::function<void(const task_event::Stalled&)> report)
    : limits_(limits), list_waits_(std::move(list_waits)), report_(std::move(report)),
      timer_(loop, [this] { look(); }) {}

void StallWatch::wake(Duration age) {
    if (!timer_.active()) {
        age_when_found_ = age;
        timer_.start(age.count() > 0 ? 0ms : period);
    }
}

void StallWatch::look() {
    const Clock::time_point since = Clock::now() - std::exchange(age_when_found_, {});
    std::map<Key, Seen> current;
    for (const Wait& wait : list_waits_()) {
        const Key key(wait.fence, wait.fence ? "" : std::to_string(wait.rank) + wait.what);
        if (wait.timed || current.contains(key))
            continue;
        report_due(wait, current[key] = seen_.try_emplace(key, Seen{since}).first->second);
    }
    seen_ = std::move(current);
    if (!seen_.empty())
        timer_.start(period);
}

void StallWatch::report_due(const Wait& wait, Seen& seen) {
    const bool start_up = wait.fence && wait.fence->is_start_up();
    const std::pair<Stage, std::optional<Duration>> stages[] = {
        {Stage::noticed, start_up ? start_up_noticed_after : noticed_after},
        {Stage::past_warning, limits_.warning},
        {Stage::past_timeout, limits_.timeout}};
    for (const auto& [stage, limit] : stages) {
        const unsigned bit = 1U << static_cast<unsigned>(stage);
        if (limit && Clock::now() - seen.since >= *limit && (seen.reported_stages & bit) == 0) {
            seen.reported_stages |= bit;
            // The root finds who is missing from a fence only within one job.
            const bool names_fence =
                stage == Stage::noticed || (wait.fence && !wait.fence->spans_jobs());
            report_({stage, wait.rank, wait.what, names_fence ? wait.fence : std::nullopt});
        }
    }
}

} // namespace jobshell
