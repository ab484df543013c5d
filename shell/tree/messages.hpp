#pragma once

// The root gives orders, and the shells of the nodes report back. Each message travels with the
// number of the job that it is about.

#include "pmix_server/exchange/messages.hpp"
#include "shell/inspect/crash.hpp"
#include "shell/inspect/out_of_memory.hpp"
#include "shell/inspect/usage.hpp"
#include "shell/tree/job_spec.hpp"
#include "support/process/writer.hpp"

#include <algorithm>
#include <chrono>

namespace jobshell {

// The job id of a message about the tree itself.
constexpr JobId no_job = 0;

using VertexSet = RankSet;

enum class Channel : uint8_t { out, err };

// The input modes that the reading rank has left enabled on its terminal.
struct TerminalModes {
    bool echoes = true;
    bool edits_lines = true;
    bool sends_signals = true;
    bool maps_return = true;

    bool operator==(const TerminalModes&) const = default;
};

namespace order {

struct AddJob {
    std::shared_ptr<const JobSpec> spec;
};

// Every node is ready.
struct Start {
    Features features = 0;  // the union over all nodes
    uint16_t free_port = 0; // for {{free_port}}
};

enum class Step : uint8_t {
    suspend,
    resume,
    finish, // every task has ended: relay the last output and clean up
    finish_sparing_daemons,
    remove,
};

struct Signal {
    int number = 0;          // 0 if the tasks have had it from the scheduler
    bool ends_tasks = false; // start no more tasks; later exits count as ended by jobshell
};

struct Expect {
    FenceId fence;
};

struct Abandon {
    RankSet ranks;
    bool node_is_lost = false;
};

struct Input {
    std::string bytes; // none at the end of input
    bool is_ctrl_c = false;
};

// This much of the node's output has been written, so the node may send as much again.
struct Credit {
    Channel channel{};
    uint64_t bytes = 0;
};

// Sent with no_job. Closes the link to a child that the root has given up on.
struct Disconnect {
    Vertex child = 0;
};

// Sent with no_job. The shell must run the ssh that starts one of its children.
struct StartShell {
    Vertex child = 0;
    std::vector<std::string> argv; // the first is a path
    std::string input;
};

// Sent with no_job. The ssh of a StartShell seems to hang, so the root runs its own.
struct StartedByRoot {
    Vertex child = 0;
};

// Sent with no_job. The shell must exit.
struct Exit {
    int status = 0;
};

} // namespace order

using Order = std::variant<order::AddJob, order::Start, order::Step, order::Signal, order::Expect,
                           order::Abandon, order::Input, order::Credit, OutputDeadline,
                           order::Disconnect, order::StartShell, order::StartedByRoot, order::Exit>;

namespace report {

// Sent with no_job. The shell has its link to its parent.
struct Joined {};

// Sent with no_job. The ssh of an order::StartShell has ended, or could not be run.
struct StarterEnded {
    Vertex child = 0;
};

// Sent with no_job. The shell got a signal.
struct Signalled {
    int number = 0;
    bool reached_tasks = false; // the scheduler signalled the tasks too
    int sender = 0;
};

// Sent with no_job. The link to this child is gone, and with it the child's subtree.
struct Lost {
    Vertex child = 0;
    std::string why;
};

// The job cannot go on, or with no_job the whole shell. The message does not name the host.
struct Failure {
    std::string message;
    int status = 0;
};

// The node is ready to start its tasks.
struct Ready {
    Features features = 0;
    uint16_t free_port = 0; // from rank 0's node alone
};

enum class Stage : uint8_t {
    idle, // no task runs, and none will
    done, // all output is sent, and nothing is left on the node
};

// Lines for the user, such as the bindings. They come before Ready.
struct Notes {
    std::vector<std::string> lines;
};

// Every task of the node has been executed, or has failed to.
struct Started {
    std::vector<int> pids; // by local rank
};

// Whole lines, unless the rest of one is long in coming.
struct Output {
    Rank rank = 0;
    Channel channel{};
    std::string bytes;
};

struct OutputLost {
    std::string what;
};

struct InputTaken {
    bool wants_more = false;
};

// The rank with the terminal is interactive, so Ctrl-C is meant for that rank.
struct Interactive {};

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
    std::optional<inspect::Crash> crash;
    inspect::SampledUsage sampled;

    bool failed() const { return status != 0 || signal != 0; }
    // Includes a signal that a wrapper passed on as its exit status.
    int fatal_signal() const {
        return signal != 0 ? signal : std::max(status - exit_status::signal_base, 0);
    }
};

// Processes that SIGKILL did not end. The node goes on without them.
struct Survivors {
    RankSet ranks; // empty if they are processes that tasks left behind
    std::vector<int> pids;
};

// Killed processes that had left their session, and so were meant to outlive the job.
struct KilledDaemons {
    std::vector<std::string> names; // "sshd (pid 4711)"
};

struct PmixTrace {
    std::string lines;
};

} // namespace report

using Report = std::variant<report::Joined, report::StarterEnded, report::Signalled, report::Lost,
                            report::Failure, report::Ready, report::Stage, report::Notes,
                            report::Started, report::Output, report::OutputLost, report::InputTaken,
                            report::Interactive, TerminalModes, report::TaskExit, report::Survivors,
                            report::KilledDaemons, report::PmixTrace, TaskEvent>;

// How much of one channel's output a node may have on its way. It bounds the root's memory.
inline int64_t output_window(size_t nodes) {
    return std::clamp<int64_t>((4 << 20) / static_cast<int64_t>(nodes), 4 << 10, 1 << 20);
}

} // namespace jobshell
