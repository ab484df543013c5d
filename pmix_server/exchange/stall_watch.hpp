#pragma once

#include "pmix_server/exchange/front_end.hpp"
#include "support/event_loop.hpp"

#include <map>

namespace jobshell {

struct WaitLimits {
    std::optional<Duration> warning;
    std::optional<Duration> timeout;
};

// Reports waits that last too long. Its timer runs only while a rank waits, so a job that is
// computing never wakes the shell.
class StallWatch {
public:
    StallWatch(EventLoop& loop, WaitLimits limits, std::function<std::vector<Wait>()> list_waits,
               std::function<void(const task_event::Stalled&)> report);

    // Call this when a wait has begun, `age` ago.
    void wake(Duration age = {});

private:
    using Key = std::pair<std::optional<FenceId>, std::string>;
    struct Seen {
        Clock::time_point since;
        unsigned reported_stages = 0;
    };

    void look();
    void report_due(const Wait& wait, Seen& seen);

    WaitLimits limits_;
    std::function<std::vector<Wait>()> list_waits_;
    std::function<void(const task_event::Stalled&)> report_;
    std::map<Key, Seen> seen_;
    Duration age_when_found_{};
    Timer timer_;
};

} // namespace jobshell
