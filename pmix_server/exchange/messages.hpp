#pragma once

// What an Exchange says to those of other nodes, and what it reports about its tasks.

#include "support/rank_set.hpp"

#include <optional>
#include <string>
#include <variant>

namespace jobshell {

enum class FrontEndKind : uint8_t { native, openpmix, pmi };

// Rounds count from 1 for each group, so a fast node's next fence never mixes with this one.
struct FenceId {
    FrontEndKind front_end{};
    RankSet group;
    uint64_t round = 0;

    // Round 0 stands for connecting, for a front end that cannot see who waits in a fence.
    bool is_start_up() const { return round == 0; }

    bool operator==(const FenceId&) const = default;
    bool operator<(const FenceId& other) const {
        return std::tie(round, front_end, group) <
               std::tie(other.round, other.front_end, other.group);
    }
    static auto fields(auto& self) { return std::tie(self.front_end, self.group, self.round); }
};

// On the way up, a subtree's participants are all in; on the way down, everyone is. `data` is the
// nodes' contributions end to end, in a form that only the front end knows.
struct FenceStep {
    FenceId id;
    std::string data;
    static auto fields(auto& self) { return std::tie(self.id, self.data); }
};

// Asks a rank's node for what that rank has committed.
struct Fetch {
    FrontEndKind front_end{};
    NodeId asker = 0;
    uint64_t ticket = 0;
    Rank owner = 0;
    std::string key;    // the answer waits for this key, or for any commit if it is empty
    uint64_t known = 0; // how many of the owner's values the asker has
    bool timed = false; // the asker gives up by itself

    static auto fields(auto& self) {
        return std::tie(self.front_end, self.asker, self.ticket, self.owner, self.key, self.known,
                        self.timed);
    }
};

struct Fetched {
    FrontEndKind front_end{};
    NodeId asker = 0;
    uint64_t ticket = 0;
    std::optional<std::string> data; // none if the owner ended without committing

    static auto fields(auto& self) {
        return std::tie(self.front_end, self.asker, self.ticket, self.data);
    }
};

using PeerMessage = std::variant<FenceStep, Fetch, Fetched>;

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

} // namespace task_event

using TaskEvent = std::variant<task_event::Arrived, task_event::Aborted, task_event::Misbehaved,
                               task_event::Refused, task_event::Deserted, task_event::Stalled>;

} // namespace jobshell
