#pragma once

// What an Exchange says to those of other nodes, and what it reports about its tasks.

#include "pmix_server/exchange/names.hpp"
#include "pmix_server/exchange/tree_shape.hpp"

#include <optional>
#include <string>
#include <variant>

namespace jobshell {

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
        static auto fields(auto& self) { return std::tie(self.operation, self.tag, self.others); }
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
    static auto fields(auto& self) {
        return std::tie(self.front_end, self.group, self.round, self.detail);
    }
};

// On the way up, a subtree's participants are all in; on the way down, everyone is. `data` is the
// contributions end to end. It travels under the lowest of the participants' jobs.
struct FenceStep {
    FenceId id;
    std::string data;
    static auto fields(auto& self) { return std::tie(self.id, self.data); }
};

// Asks a rank's node for what that rank has committed. It travels under that rank's job.
struct Fetch {
    FrontEndKind front_end{};
    Vertex asker = 0;    // set by the Exchange
    uint64_t ticket = 0; // likewise
    Rank owner = 0;
    std::string key;    // the answer waits for this key, or for any commit if it is empty
    uint64_t known = 0; // how far the asker has the owner's values, in the front end's own terms
    bool timed = false; // the asker gives up by itself; set by the Exchange
    bool waits = true;  // if not, the answer is whatever the owner has committed so far

    static auto fields(auto& self) {
        return std::tie(self.front_end, self.asker, self.ticket, self.owner, self.key, self.known,
                        self.timed, self.waits);
    }
};

struct Fetched {
    Vertex asker = 0;
    uint64_t ticket = 0;
    CallStatus status{};
    std::string data;

    static auto fields(auto& self) {
        return std::tie(self.asker, self.ticket, self.status, self.data);
    }
};

struct FetchCancelled {
    Vertex asker = 0;
    uint64_t ticket = 0;
    Rank owner = 0;
    static auto fields(auto& self) { return std::tie(self.asker, self.ticket, self.owner); }
};

// To the root. It travels under the caller's job, as the reply does.
struct NameRequest {
    Vertex asker = 0;
    uint64_t ticket = 0;
    Rank rank = 0;
    FrontEndKind front_end{};
    names::Request body;

    static auto fields(auto& self) {
        return std::tie(self.asker, self.ticket, self.rank, self.front_end, self.body);
    }
};

struct NameReply {
    Vertex asker = 0;
    uint64_t ticket = 0;
    names::Answer answer;
    static auto fields(auto& self) { return std::tie(self.asker, self.ticket, self.answer); }
};

// An event that a task raises for others. It travels under that task's job.
struct Notification {
    FrontEndKind front_end{};
    ProcSet targets;
    std::string event; // in the front end's own form
    static auto fields(auto& self) { return std::tie(self.front_end, self.targets, self.event); }
};

using PeerMessage =
    std::variant<FenceStep, Fetch, Fetched, FetchCancelled, NameRequest, NameReply, Notification>;

namespace task_event {

// The first of a node's tasks to use this front end.
struct Arrived {
    Rank rank = 0;
    FrontEndKind front_end{};
    static auto fields(auto& self) { return std::tie(self.rank, self.front_end); }
};

struct Aborted {
    Rank rank = 0;
    int code = 0;
    std::string message;
    static auto fields(auto& self) { return std::tie(self.rank, self.code, self.message); }
};

// Broke the protocol. `deed` completes the sentence "rank 3 on host ...".
struct Misbehaved {
    Rank rank = 0;
    std::string deed;
    static auto fields(auto& self) { return std::tie(self.rank, self.deed); }
};

// Asked for something that jobshell does not serve, and was given an error.
struct Refused {
    Rank rank = 0;
    std::string call;
    static auto fields(auto& self) { return std::tie(self.rank, self.call); }
};

// Has ended, and others are waiting for it.
struct Deserted {
    Rank rank = 0;
    static auto fields(auto& self) { return std::tie(self.rank); }
};

struct Stalled {
    enum class Stage : uint8_t { noticed, past_warning, past_timeout };

    Stage stage{};
    Rank rank = 0;
    std::string wait; // "a fence", "a Get of ..."
    std::optional<FenceId> fence;
    static auto fields(auto& self) {
        return std::tie(self.stage, self.rank, self.wait, self.fence);
    }
};

// Did something that the user should hear of, and that ends nothing. `deed` is as in Misbehaved.
struct Warning {
    Rank rank = 0;
    std::string deed;
    static auto fields(auto& self) { return std::tie(self.rank, self.deed); }
};

// Ranks of these jobs have connected. It is reported once, before any of them goes on.
struct Connected {
    std::vector<JobId> jobs;
    static auto fields(auto& self) { return std::tie(self.jobs); }
};

// Undoes one Connected with the same jobs.
struct Disconnected {
    std::vector<JobId> jobs;
    static auto fields(auto& self) { return std::tie(self.jobs); }
};

} // namespace task_event

using TaskEvent =
    std::variant<task_event::Arrived, task_event::Aborted, task_event::Misbehaved,
                 task_event::Refused, task_event::Deserted, task_event::Stalled,
                 task_event::Warning, task_event::Connected, task_event::Disconnected>;

} // namespace jobshell
