#pragma once

// The protocol between a native client and its shell, over a Unix socket. The shell first sends a
// Welcome, which carries the descriptors of a Greeting. After that, each frame holds a
// ClientRequest or a Reply.

#include "pmix_server/exchange/messages.hpp"
#include "pmix_server/exchange/spawn.hpp"
#include "pmix_server/native/shared/barrier.hpp"
#include "support/frame.hpp"
#include "support/local_socket.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

namespace jobshell::native {

constexpr const char* socket_variable = "JOBSHELL_PMIX_SOCKET";
constexpr const char* namespace_variable = "JOBSHELL_PMIX_NAMESPACE";

// The shell's own entries in the Store.
constexpr std::string_view job_info_key = "job";
constexpr std::string_view topology_key = "topology";
constexpr std::string_view direct_routes_key = "routes";

// A rank tells the shell of a whole-job fence only once it has waited this long.
constexpr Duration long_wait{200};

constexpr uint32_t protocol_version = 3;
constexpr uint32_t max_frame_size = 16 << 20;
constexpr size_t max_reply_data = max_frame_size / 2;

struct Welcome {
    uint32_t version = protocol_version;
    uint32_t local_size = 0;
    uint32_t job_size = 0;
    uint32_t pace = 0; // a Barrier::Pace
    uint32_t descriptors = 0;
};

struct Greeting {
    Welcome welcome;
    Fd memory;
    // The rest only in a job of several nodes.
    Fd wake_shell;  // an eventfd
    Fd wake_leader; // an eventfd, for the leader that waits on the socket
    Fd direct_socket;
};

// What the shell sends, as a Reply with id 0, to a client that listens.
struct PmixEvent {
    int code = 0; // a pmix_status_t
    std::string source_name_space;
    Rank source_rank = 0;
    std::string infos;            // a value that holds their array; empty if the source has died
    std::optional<Proc> sender{}; // does not get the event back
};

struct Description {
    JobInfo job;
    std::vector<JobId> forgotten; // jobs in `known` that ended long ago
};

namespace request {

struct Attach {
    Rank rank = 0;
};

struct Notice {
    enum class Of : uint8_t {
        finalize,
        watched_commit,
        long_fence,
        damage,
        wants_topology,
        listens
    };
    Of what{};
};

// Any collective but the whole-job fence in shared memory. A new group's reply has its context id.
struct Fence {
    RankSet group; // in the caller's job
    bool collect = false;
    std::optional<Duration> timeout;
    std::optional<FenceId::Detail> detail{};
};

// Answered once the key is in the node's Store or, for another job's rank, with the value.
struct Get {
    enum class Effort : uint8_t { wait, wait_briefly, refresh, this_node_only };

    Rank owner = 0;
    std::string key;
    std::optional<Duration> timeout;
    Effort effort = Effort::wait;
    std::optional<JobId> other_job{};
};

// Answered with a Description.
struct Describe {
    std::string name_space;
    std::vector<JobId> known; // the other jobs that the client has been told of
};

// Answered with the new job's namespace.
struct Spawn {
    SpawnRequest job;
};

// Answered with the names that were found.
struct Names {
    names::Request call;
};

struct Notify {
    enum class Range : uint8_t { listed, node, connected_jobs };

    Range range{};
    ProcSet listed;
    PmixEvent event;
};

struct Abort {
    int code = 0;
    std::string message;
};

struct RemoveAtEnd {
    std::vector<std::string> files;
    std::vector<std::string> trees;
};

struct Refused {
    std::string call;
};

} // namespace request

struct ClientRequest {
    using Body = std::variant<request::Attach, request::Notice, request::Fence, request::Get,
                              request::Abort, request::RemoveAtEnd, request::Refused,
                              request::Describe, request::Spawn, request::Names, request::Notify>;
    uint64_t id = 0; // 0 wants no reply
    Body body;
};

struct Reply {
    uint64_t id = 0;
    int status = 0; // a pmix_status_t
    std::string data{};
};

} // namespace jobshell::native
