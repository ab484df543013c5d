#pragma once

// The root gives orders, and the shells of the nodes report back. Each message travels with the
// number of the job that it is about.

#include "pmix_server/exchange/messages.hpp"
#include "shell/inspect/out_of_memory.hpp"
#include "shell/process/writer.hpp"
#include "shell/tree/job_spec.hpp"

#include <algorithm>
#include <chrono>

namespace jobshell {

// The job of a message about the tree itself.
constexpr JobId no_job = 0;

using VertexSet = RankSet;

enum class Channel : uint8_t { out, err };

namespace order {

struct AddJob {
    std::shared_ptr<const JobSpec> spec;
    static auto fields(auto& self) { return std::tie(self.spec); }
};

enum class Step : uint8_t {
    start,
    suspend,
    resume,
    finish, // every task has ended: relay the last output and clean up
    remove,
};

struct Signal {
    int number = 0;          // 0 if the tasks have had it from the scheduler
    bool ends_tasks = false; // no more start, and those that end from now on were ended by jobshell
    static auto fields(auto& self) { return std::tie(self.number, self.ends_tasks); }
};

struct Expect {
    FenceId fence;
    static auto fields(auto& self) { return std::tie(self.fence); }
};

struct Abandon {
    RankSet ranks;
    bool node_is_lost = false;
    static auto fields(auto& self) { return std::tie(self.ranks, self.node_is_lost); }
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

// For no job: closes the link to a child that the root has given up on.
struct Disconnect {
    Vertex child = 0;
    static auto fields(auto& self) { return std::tie(self.child); }
};

// For no job: the shell is to exit.
struct Exit {
    int status = 0;
    static auto fields(auto& self) { return std::tie(self.status); }
};

} // namespace order

using Order =
    std::variant<order::AddJob, order::Step, order::Signal, order::Expect, order::Abandon,
                 order::Input, order::Credit, OutputDeadline, order::Disconnect, order::Exit>;

namespace report {

// For no job: the shell has its link to its parent.
struct Joined {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

// For no job: the shell got a signal.
struct Signalled {
    int number = 0;
    bool reached_tasks = false; // the scheduler sent it to them too
    static auto fields(auto& self) { return std::tie(self.number, self.reached_tasks); }
};

// For no job: the link to this child is gone, and with it the child's subtree.
struct Lost {
    Vertex child = 0;
    std::string why;
    static auto fields(auto& self) { return std::tie(self.child, self.why); }
};

// The job, or with no job the whole shell, cannot go on. The message lacks the host.
struct Failure {
    std::string message;
    int status = 0;
    static auto fields(auto& self) { return std::tie(self.message, self.status); }
};

enum class Stage : uint8_t {
    ready, // to start its tasks
    idle,  // no task runs, and none will
    done,  // all output is sent, and nothing is left on the node
};

// Lines for the user, such as the bindings. They come before Stage::ready.
struct Notes {
    std::vector<std::string> lines;
    static auto fields(auto& self) { return std::tie(self.lines); }
};

// Every task of the node has been executed, or has failed to.
struct Started {
    std::vector<int> pids; // by local rank
    static auto fields(auto& self) { return std::tie(self.pids); }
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

// The rank with the terminal talks to the user, so Ctrl-C is meant for it.
struct Interactive {
    static auto fields(auto& /*self*/) { return std::tie(); }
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
    std::optional<inspect::OutOfMemory> out_of_memory;
    std::string start_error; // why its program could not be executed

    bool failed() const { return status != 0 || signal != 0; }
    static auto fields(auto& self) {
        return std::tie(self.rank, self.pid, self.status, self.signal, self.ended_by_jobshell,
                        self.finalized, self.skipped_finalize, self.start_time, self.wall_time,
                        self.user_time, self.system_time, self.peak_memory_bytes,
                        self.out_of_memory, self.start_error);
    }
};

// SIGKILL has not ended them, and the node goes on without.
struct Survivors {
    RankSet ranks; // empty if they are processes that tasks left behind
    std::vector<int> pids;
    static auto fields(auto& self) { return std::tie(self.ranks, self.pids); }
};

struct PmixTrace {
    std::string lines;
    static auto fields(auto& self) { return std::tie(self.lines); }
};

} // namespace report

using Report = std::variant<report::Joined, report::Signalled, report::Lost, report::Failure,
                            report::Stage, report::Notes, report::Started, report::Output,
                            report::OutputLost, report::InputTaken, report::Interactive,
                            report::TaskExit, report::Survivors, report::PmixTrace, TaskEvent>;

// How much of one channel's output a node may have on its way. It bounds the root's memory.
inline int64_t output_window(size_t nodes) {
    return std::clamp<int64_t>((4 << 20) / static_cast<int64_t>(nodes), 4 << 10, 1 << 20);
}

} // namespace jobshell
