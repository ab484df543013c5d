#pragma once

// The root gives orders, and the shells of the nodes report back.

#include "pmix_server/exchange/messages.hpp"
#include "pmix_server/exchange/tree_shape.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <chrono>

namespace jobshell {

enum class Channel : uint8_t { out, err };

namespace order {

enum class Step : uint8_t {
    start,
    suspend,
    resume,
    finish, // every task has ended: relay the last output and clean up
};

struct Signal {
    int number = 0;
    bool ends_tasks = false; // no more start, and those that end from now on were ended by jobshell
    static auto fields(auto& self) { return std::tie(self.number, self.ends_tasks); }
};

struct Expect {
    FenceId fence;
    static auto fields(auto& self) { return std::tie(self.fence); }
};

struct Abandon {
    RankSet ranks;
    static auto fields(auto& self) { return std::tie(self.ranks); }
};

// Asks who has not entered a fence or, without one, what each running rank waits in.
struct Census {
    uint64_t ticket = 0;
    std::optional<FenceId> fence;
    static auto fields(auto& self) { return std::tie(self.ticket, self.fence); }
};

struct Input {
    std::string bytes; // none at the end of input
    static auto fields(auto& self) { return std::tie(self.bytes); }
};

// So much of the node's output has been written, so it may send as much again.
struct Credit {
    Channel channel{};
    uint64_t bytes = 0;
    static auto fields(auto& self) { return std::tie(self.channel, self.bytes); }
};

// The job is being ended, so output that makes no progress for this long is given up.
struct Patience {
    Duration limit{};

    static auto fields(auto& self) { return std::tie(self.limit); }
};

struct Dismiss {
    int status = 0;
    static auto fields(auto& self) { return std::tie(self.status); }
};

} // namespace order

using Order = std::variant<order::Step, order::Signal, order::Expect, order::Abandon, order::Census,
                           order::Input, order::Credit, order::Patience, order::Dismiss>;

namespace report {

enum class Stage : uint8_t {
    ready, // to start its tasks
    idle,  // no task runs, and none will
    done,  // all output is sent, and nothing is left on the node
};

// The node's shell cannot go on. The message lacks the host.
struct Failure {
    std::string message;
    int status = 0;
    static auto fields(auto& self) { return std::tie(self.message, self.status); }
};

struct Signalled {
    int number = 0;
    static auto fields(auto& self) { return std::tie(self.number); }
};

// The link to this child is gone, and with it the child's subtree.
struct Lost {
    Vertex child = 0;
    std::string why;
    static auto fields(auto& self) { return std::tie(self.child, self.why); }
};

// Whole lines, unless the rest of one is long in coming.
struct Output {
    Rank rank = 0;
    Channel channel{};
    std::string bytes;
    static auto fields(auto& self) { return std::tie(self.rank, self.channel, self.bytes); }
};

struct OutputLost {
    std::string what;

    static auto fields(auto& self) { return std::tie(self.what); }
};

struct InputTaken {
    bool wants_more = false;
    static auto fields(auto& self) { return std::tie(self.wants_more); }
};

struct TaskExit {
    using Time = std::chrono::microseconds;

    Rank rank = 0;
    int pid = 0;
    int status = 0; // if no signal ended it
    int signal = 0;
    bool ended_by_jobshell = false;
    bool finalized = false;
    bool skipped_finalize = false;
    Time start_time{}; // since the epoch
    Time wall_time{};
    Time user_time{};
    Time system_time{};
    uint64_t peak_memory_bytes = 0;

    bool failed() const { return status != 0 || signal != 0; }
    static auto fields(auto& self) {
        return std::tie(self.rank, self.pid, self.status, self.signal, self.ended_by_jobshell,
                        self.finalized, self.skipped_finalize, self.start_time, self.wall_time,
                        self.user_time, self.system_time, self.peak_memory_bytes);
    }
};

// SIGKILL has not ended them, and the node goes on without.
struct Survivors {
    RankSet ranks; // empty if they are processes that tasks left behind
    std::vector<int> pids;

    static auto fields(auto& self) { return std::tie(self.ranks, self.pids); }
};

struct Census {
    struct Entry {
        Rank rank = 0;
        int pid = 0;
        std::string wait; // empty if the rank waits in nothing that jobshell can see
        static auto fields(auto& self) { return std::tie(self.rank, self.pid, self.wait); }
    };

    uint64_t ticket = 0;
    std::vector<Entry> entries;
    static auto fields(auto& self) { return std::tie(self.ticket, self.entries); }
};

struct PmixTrace {
    std::string lines;
    static auto fields(auto& self) { return std::tie(self.lines); }
};

} // namespace report

using Report =
    std::variant<report::Stage, report::Failure, report::Signalled, report::Lost, report::Output,
                 report::OutputLost, report::InputTaken, report::TaskExit, report::Survivors,
                 report::Census, report::PmixTrace, TaskEvent>;

// How much of one channel's output a node may have on its way. It bounds the root's memory.
inline int64_t output_window(size_t nodes) {
    return std::clamp<int64_t>((4 << 20) / static_cast<int64_t>(nodes), 4 << 10, 1 << 20);
}

} // namespace jobshell
