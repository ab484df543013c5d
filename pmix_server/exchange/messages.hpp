#pragma once

// The messages between the Exchanges of different nodes, and the events that they report about
// tasks.

#include "pmix_server/exchange/names.hpp"
#include "pmix_server/exchange/tree_shape.hpp"

#include <optional>
#include <string>
#include <variant>

namespace jobshell {

// Where other nodes reach this one.
struct NodeAddress {
    std::string numeric;
    uint16_t lowest_port = 0; // both 0 for any port
    uint16_t highest_port = 0;
};

enum class Operation : uint8_t { fence, connect, disconnect, group_construct, group_destruct };

// One round of a collective, as one of its jobs sees it. Rounds count from 1, so a fast node's next
// round never mixes with this one.
struct FenceId {
    struct Detail {
        Operation operation{};
        std::string tag;
        ProcSet others; // the participants in other jobs

        bool operator==(const Detail&) const = default;
        bool operator<(const Detail& other) const {
            return std::tie(operation, tag, others) <
                   std::tie(other.operation, other.tag, other.others);
        }
    };

    FrontEndKind front_end{};
    RankSet group;
    uint64_t round = 0;
    std::optional<Detail> detail{}; // none for a fence within one job

    // Round 0 stands for start-up, for a front end that cannot see who waits in a fence.
    bool is_start_up() const { return round == 0; }
    bool spans_jobs() const { return detail && !detail->others.empty(); }
    ProcSet participants(JobId own_job) const {
        ProcSet procs = detail ? detail->others : ProcSet();
        procs[own_job] = group;
        return procs;
    }

    bool operator==(const FenceId&) const = default;
    bool operator<(const FenceId& other) const {
        return std::tie(round, front_end, group, detail) <
               std::tie(other.round, other.front_end, other.group, other.detail);
    }
};

// Going up the tree, says that a subtree's participants have all arrived. Going down, says that
// everyone has. `data` is the contributions, concatenated. It is sent under the lowest of the
// participants' job ids.
struct FenceStep {
    FenceId id;
    std::string data;
};

// Some node cannot pass this round directly, so every node must enter it in the relay.
struct RelayRequest {
    FenceId id;
};

// Asks a rank's node for what that rank has committed. It is sent under that rank's job id.
struct Fetch {
    FrontEndKind front_end{};
    Vertex asker = 0;    // set by the Exchange
    uint64_t ticket = 0; // likewise
    Rank owner = 0;
    std::string key;    // the answer waits for this key, or for any commit if it is empty
    uint64_t known = 0; // how much of the owner's data the asker has, in front-end units
    bool timed = false; // the asker has its own timeout; set by the Exchange
    bool waits = true;  // if not, the answer is whatever the owner has committed so far
};

struct Fetched {
    Vertex asker = 0;
    uint64_t ticket = 0;
    CallStatus status{};
    std::string data;
};

struct FetchCancelled {
    Vertex asker = 0;
    uint64_t ticket = 0;
    Rank owner = 0;
};

// Goes to the root. It is sent under the caller's job id, as is the reply.
struct NameRequest {
    Vertex asker = 0;
    uint64_t ticket = 0;
    Rank rank = 0;
    FrontEndKind front_end{};
    names::Request body;
};

struct NameReply {
    Vertex asker = 0;
    uint64_t ticket = 0;
    names::Answer answer;
};

// An event that a task raises for others. It is sent under that task's job id.
struct Notification {
    FrontEndKind front_end{};
    ProcSet targets;
    std::string event; // in the front end's own form
};

using PeerMessage = std::variant<FenceStep, Fetch, Fetched, FetchCancelled, NameRequest, NameReply,
                                 Notification, RelayRequest>;

namespace task_event {

// The first of a node's tasks to use this front end.
struct Arrived {
    Rank rank = 0;
    FrontEndKind front_end{};
};

struct Aborted {
    Rank rank = 0;
    int code = 0;
    std::string message;
    bool is_clean_exit = false; // shmem_global_exit(0), which has no call of its own
};

// A rank broke the protocol. `message` completes the sentence "rank 3 on host ...".
struct ProtocolError {
    Rank rank = 0;
    std::string message;
};

// A rank asked for something that jobshell does not serve, and was given an error.
struct Refused {
    Rank rank = 0;
    std::string call;
};

// A rank has exited while others are waiting for it.
struct ExitedWhileAwaited {
    Rank rank = 0;
};

struct Stalled {
    enum class Stage : uint8_t { noticed, past_warning, past_timeout };

    Stage stage{};
    Rank rank = 0;
    std::string wait; // "a fence", "a Get of ..."
    std::optional<FenceId> fence;
};

// A rank did something that the user should be warned of. `message` is as in ProtocolError.
struct Warning {
    Rank rank = 0;
    std::string message;
};

// Ranks of these jobs have connected. It is reported once, before any of them goes on.
struct Connected {
    std::vector<JobId> jobs;
};

// Undoes one Connected with the same jobs.
struct Disconnected {
    std::vector<JobId> jobs;
};

} // namespace task_event

using TaskEvent =
    std::variant<task_event::Arrived, task_event::Aborted, task_event::ProtocolError,
                 task_event::Refused, task_event::ExitedWhileAwaited, task_event::Stalled,
                 task_event::Warning, task_event::Connected, task_event::Disconnected>;

} // namespace jobshell
