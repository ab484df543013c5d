#pragma once

// The framed messages between a root and its clients on the control socket. Only the root's user
// can connect.

#include "personalities/edits.hpp"
#include "shell/model/resolved_job.hpp"
#include "support/event_loop.hpp"

#include <variant>

#include <unistd.h>

namespace jobshell::control {

constexpr size_t largest_request = 64 << 20;

// The socket names of all this user's roots have this prefix, followed by the id of the job or
// pool.
inline std::string socket_prefix() {
    return "jobshell-control-" + std::to_string(geteuid()) + "-";
}

// The first frame, by itself so that any version can read it.
struct Greeting {
    std::string version;
};

// Asks for a line about what the root runs.
struct Describe {};

enum class View : uint8_t { ps, ps_json, stacks, stacks_json, stacks_svg };

struct Inspect {
    std::string job_id; // empty for all that the root runs
    View view{};
};

// A pool's client sends Enlist, and gets the pool's resources. It resolves its job on them, and
// sends Submit or Withdraw. The pool asks for Streams only when the job can start. So a stopped
// client's job does not start, and a waiting client costs the pool one descriptor.
struct Enlist {
    std::vector<std::string> command;
    Clock::rep called_at = 0; // when the client connected, which may be long before accept()
};

struct Submit {
    ResolvedJob job;
    uint32_t umask = 0;
    std::vector<Limit> limits;
};

// After a dry run, or for a job that cannot be resolved.
struct Withdraw {
    int status = 0;
    std::string cause;
};

// Comes with the client's stdin, stdout and stderr, and then the result files that it has opened.
struct Streams {
    bool has_report = false;
    bool has_trace = false;
};

// SIGTSTP and SIGCONT suspend and resume the job.
struct Signal {
    int number = 0;
    pid_t sender = 0;
    bool from_group_leader = false;
};

using Request = std::variant<Describe, Inspect, Enlist, Submit, Withdraw, Streams, Signal>;

struct Reply {
    enum class Kind : uint8_t {
        done,
        unknown_job,
        wants_job, // also when hosts have been lost, which may change the job's size
        wants_streams,
    };

    Kind kind = Kind::done;
    std::string out;
    std::string err;
    int status = 0;
    std::optional<Resources> resources = std::nullopt; // with wants_job
    bool oversubscribes = false;                       // likewise
    std::optional<JobPlan> plan = std::nullopt;        // with wants_streams, if it is to be shown

    static Reply failure(const Error& error) {
        return {Kind::done, "", fatal_message(error), error.status()};
    }
};

} // namespace jobshell::control
