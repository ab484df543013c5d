#pragma once

// What a job's state machine asks the root to do.

#include "shell/tree/messages.hpp"
#include "shell/tree/queries.hpp"

namespace jobshell {

enum class Alarm : uint8_t { prepare, kill, early_exit, held_exits, ping, close };

namespace effect {

// To the shells that run the job's tasks, or to all that know the job.
struct Send {
    Order order;
    bool to_all_shells = false;
};

// The answer must come back as an Answered event, with `then`.
struct Ask {
    Query::Question question;
    Duration time_limit{};
    OnAnswer then;
    VertexSet shells = {}; // JobState fills these in
};

// Without a delay, the alarm is stopped.
struct SetAlarm {
    Alarm alarm{};
    std::optional<Duration> delay;
};

struct Say {
    std::string message;
};

// The first cause only.
struct Failed {
    int status = 0;
    std::string cause;
};

// The job goes on without these dead ranks.
struct Abandon {
    order::Abandon order;
};

// The tree is to lose these shells.
struct GiveUp {
    VertexSet shells;
    std::string message;
};

enum class Milestone : uint8_t {
    running,
    started, // every task has been executed
    ending,
    idle, // no task runs any more
    closed,
};

} // namespace effect

// A Callback hands an answer to whoever asked for it.
using JobEffect =
    std::variant<effect::Send, effect::Ask, effect::SetAlarm, effect::Say, effect::Failed,
                 effect::Abandon, effect::GiveUp, effect::Milestone, Callback>;

// In the order in which they are to be carried out.
struct JobEffects {
    void add(JobEffect effect) { list.push_back(std::move(effect)); }
    void say(std::string message) { add(effect::Say{std::move(message)}); }

    std::vector<JobEffect> list;
};

constexpr Duration time_to_answer{4000};

} // namespace jobshell
