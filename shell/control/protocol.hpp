#pragma once

// What a root and its clients say on the control socket, in frames. Only its user can connect.

#include "personalities/edits.hpp"
#include "shell/cli/command_line.hpp"
#include "shell/plan/caller.hpp"

#include <variant>

#include <unistd.h>

namespace jobshell::control {

// Set for a pool's command. It names the pool's socket.
constexpr const char* pool_variable = "JOBSHELL_POOL";
constexpr size_t largest_request = 64 << 20;

// Those of all this user's roots begin alike, and end in the id of the job or pool.
inline std::string socket_prefix() {
    return "jobshell-control-" + std::to_string(geteuid()) + "-";
}

// The first frame, by itself so that any version can read it.
struct Greeting {
    std::string version;
    static auto fields(auto& self) { return std::tie(self.version); }
};

// Asks for a line about what the root runs.
struct Describe {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

struct Inspect {
    std::string job_id; // empty for all that the root runs
    CommandLine::Action action{};
    static auto fields(auto& self) { return std::tie(self.job_id, self.action); }
};

// Comes with the client's stdin, stdout and stderr.
struct Streams {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

struct Submit {
    std::string called_as;
    std::vector<std::string> words;
    Caller caller;
    uint32_t umask = 0;
    std::vector<Limit> limits;
    static auto fields(auto& self) {
        return std::tie(self.called_as, self.words, self.caller, self.umask, self.limits);
    }
};

// SIGTSTP and SIGCONT suspend and resume the job.
struct Signal {
    int number = 0;
    bool from_group_leader = false;
    static auto fields(auto& self) { return std::tie(self.number, self.from_group_leader); }
};

using Request = std::variant<Describe, Inspect, Streams, Submit, Signal>;

struct Reply {
    enum class Kind : uint8_t {
        done,
        unknown_job,
        wants_streams, // a job that waits far back in a pool holds none
    };

    Kind kind = Kind::done;
    std::string out;
    std::string err;
    int status = 0;

    static Reply failure(const Error& error) {
        return {Kind::done, "", std::string("jobshell: ") + error.what() + "\n", error.status()};
    }
    static auto fields(auto& self) { return std::tie(self.kind, self.out, self.err, self.status); }
};

} // namespace jobshell::control
