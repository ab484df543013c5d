#pragma once

// What a native client and its shell say over their Unix socket. The shell speaks first, with a
// Welcome that carries the shared memory and its bell, an eventfd. After that, each frame holds a
// Request or a Reply.

#include "pmix_server/exchange/messages.hpp"
#include "pmix_server/exchange/spawn.hpp"
#include "pmix_server/native/shared/barrier.hpp"
#include "support/frame.hpp"
#include "support/rank_set.hpp"
#include "support/text.hpp"

#include <sys/socket.h>
#include <sys/un.h>

namespace jobshell::native {

constexpr const char* socket_variable = "JOBSHELL_PMIX_SOCKET";
constexpr const char* namespace_variable = "JOBSHELL_PMIX_NAMESPACE";

// The shell's own entries in the Store.
constexpr std::string_view job_info_key = "job";
constexpr std::string_view topology_key = "topology";

// A rank tells the shell of a whole-job fence only once it has waited this long.
constexpr Duration long_wait{200};

constexpr uint32_t protocol_version = 2;
constexpr uint32_t max_frame_size = 16 << 20;
constexpr size_t max_reply_data = max_frame_size / 2;

struct Welcome {
    uint32_t version = protocol_version;
    uint32_t local_size = 0;
    uint32_t job_size = 0;
    uint32_t pace = 0; // a Barrier::Pace
};

// What the shell sends, as a Reply with id 0, to a client that listens.
struct PmixEvent {
    int code = 0; // a pmix_status_t
    std::string source_name_space;
    Rank source_rank = 0;
    std::string infos;            // a value that holds their array; empty if the source has died
    std::optional<Proc> sender{}; // who is not told again

    static auto fields(auto& self) {
        return std::tie(self.code, self.source_name_space, self.source_rank, self.infos,
                        self.sender);
    }
};

struct Description {
    JobInfo job;
    std::vector<JobId> forgotten; // of the known jobs, those that ended long ago
    static auto fields(auto& self) { return std::tie(self.job, self.forgotten); }
};

namespace request {

struct Attach {
    Rank rank = 0;
    static auto fields(auto& self) { return std::tie(self.rank); }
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
    static auto fields(auto& self) { return std::tie(self.what); }
};

// Any collective but the whole-job fence in shared memory. A new group's reply has its context id.
struct Fence {
    RankSet group; // in the caller's job
    bool collect = false;
    std::optional<Duration> timeout;
    std::optional<FenceId::Detail> detail{};
    static auto fields(auto& self) {
        return std::tie(self.group, self.collect, self.timeout, self.detail);
    }
};

// Answered once the key is in the node's Store or, for another job's rank, with the value.
struct Get {
    enum class Effort : uint8_t { wait, wait_briefly, refresh, this_node_only };

    Rank owner = 0;
    std::string key;
    std::optional<Duration> timeout;
    Effort effort = Effort::wait;
    std::optional<JobId> other_job{};
    static auto fields(auto& self) {
        return std::tie(self.owner, self.key, self.timeout, self.effort, self.other_job);
    }
};

// Answered with a Description.
struct Describe {
    std::string name_space;
    std::vector<JobId> known; // the other jobs that the client has been told of
    static auto fields(auto& self) { return std::tie(self.name_space, self.known); }
};

// Answered with the new job's namespace.
struct Spawn {
    SpawnRequest job;
    static auto fields(auto& self) { return std::tie(self.job); }
};

// Answered with the names that were found.
struct Names {
    names::Request call;
    static auto fields(auto& self) { return std::tie(self.call); }
};

struct Notify {
    enum class Range : uint8_t { listed, node, connected_jobs };

    Range range{};
    ProcSet listed;
    PmixEvent event;
    static auto fields(auto& self) { return std::tie(self.range, self.listed, self.event); }
};

struct Abort {
    int code = 0;
    std::string message;
    static auto fields(auto& self) { return std::tie(self.code, self.message); }
};

struct RemoveAtEnd {
    std::vector<std::string> files;
    std::vector<std::string> trees;
    static auto fields(auto& self) { return std::tie(self.files, self.trees); }
};

struct Refused {
    std::string call;
    static auto fields(auto& self) { return std::tie(self.call); }
};

} // namespace request

struct Request {
    using Body = std::variant<request::Attach, request::Notice, request::Fence, request::Get,
                              request::Abort, request::RemoveAtEnd, request::Refused,
                              request::Describe, request::Spawn, request::Names, request::Notify>;
    uint64_t id = 0; // 0 wants no reply
    Body body;
    static auto fields(auto& self) { return std::tie(self.id, self.body); }
};

struct Reply {
    uint64_t id = 0;
    int status = 0; // a pmix_status_t
    std::string data{};
    static auto fields(auto& self) { return std::tie(self.id, self.status, self.data); }
};

// An address in the abstract namespace, which needs no file and has no limit on TMPDIR's length.
struct SocketAddress {
    explicit SocketAddress(std::string_view name);
    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

    sockaddr_un address{AF_UNIX, {}};
    socklen_t size;
};

bool peer_is_same_user(int socket);

struct Greeting {
    Welcome welcome;
    Fd memory;
    Fd bell;
};

bool send_welcome(int socket, const Welcome& welcome, int memory, int bell);
std::optional<Greeting> receive_welcome(int socket);

} // namespace jobshell::native
