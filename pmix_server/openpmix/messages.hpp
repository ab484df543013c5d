#pragma once

// The messages between the shell and js-openpmix, in frames on a descriptor that js-openpmix
// inherits. Before the first frame the shell passes a second socket, the side channel. The shell
// sends jobs' ports on that, and js-openpmix the number of a fatal signal.

#include "pmix_server/exchange/messages.hpp"
#include "pmix_server/exchange/spawn.hpp"

namespace jobshell::openpmix {

// As a client names it: unchecked, and the rank may be PMIX_RANK_WILDCARD.
struct NamedProc {
    std::string name_space;
    Rank rank = 0;
};

// Numbers a call that waits for the shell's down::Complete.
using Ticket = uint64_t;

namespace up {

struct Failed {
    std::string message;
};

struct Flushed {};

// A collective that all of this node's participants have entered.
struct Collective {
    Ticket ticket = 0;
    Operation operation{};
    std::vector<NamedProc> procs;
    std::string data;
    bool lost_a_client = false;
    std::optional<Duration> timeout;
};

// For whichever local clients asked.
struct Get {
    Ticket ticket = 0;
    NamedProc owner;
    std::string key;
    std::optional<Duration> timeout;
};

// The rest concern one client.

// Answers down::RequestData.
struct Data {
    uint64_t number = 0;
    std::optional<std::string> data;
    bool has_key = false;
};

enum class Presence : uint8_t { connected, finalized, lost };

// Completed with the new job's namespace.
struct Spawn {
    Ticket ticket = 0;
    SpawnRequest request;
};

// Completed with the wire form of what was found.
struct Names {
    Ticket ticket = 0;
    names::Request request;
};

struct OfClient {
    NamedProc client;
    std::variant<Presence, Data, Spawn, Names, TaskEvent> payload;
};

} // namespace up

using Up = std::variant<up::Failed, up::Flushed, up::Collective, up::Get, up::OfClient>;

namespace down {

// The first frame.
struct Start {
    std::string library;
    std::string host;
    std::string directory;
    std::string topology_xml;
};

struct AddJob {
    JobInfo job;
};

// The job's port is next on the side channel.
struct Listen {
    std::string name_space;
};

// The library also removes the files that the job's clients registered.
struct RemoveJob {
    std::string name_space;
};

// Send it once for each ticket.
struct Complete {
    Ticket ticket = 0;
    int status = 0;
    std::string data;
};

// Answered with all that a local rank has committed, once it has committed anything.
struct RequestData {
    uint64_t number = 0;
    NamedProc owner;
    std::string key;
};

// Tells the local clients of one job that a rank has died.
struct Notify {
    std::string name_space;
    NamedProc dead;
};

enum class ServerCommand : uint8_t {
    flush, // answered once all earlier frames are handled, and clients lost so far are reported
    mute,  // silences the library's useless errors while tasks are ended
    unmute,
};

} // namespace down

using Down = std::variant<down::AddJob, down::Listen, down::RemoveJob, down::Complete,
                          down::RequestData, down::Notify, down::ServerCommand>;

// The server's own name, which clients read from their variables.
constexpr const char* server_name_space = "jobshell-server";

} // namespace jobshell::openpmix
