#pragma once

// What the shell and the process that holds the OpenPMIx server say to each other.

#include "pmix_server/exchange/messages.hpp"
#include "support/environment.hpp"
#include "support/text.hpp"

namespace jobshell::openpmix {

// The library's callback and its argument, which mean something only in the server's process.
struct Completion {
    uintptr_t callback = 0;
    uintptr_t context = 0;
    static auto fields(auto& self) { return std::tie(self.callback, self.context); }
};

namespace up {

struct Started {
    Environment variables; // for the node's first rank
    static auto fields(auto& self) { return std::tie(self.variables); }
};

struct Failed {
    std::string message;
    static auto fields(auto& self) { return std::tie(self.message); }
};

struct Client {
    enum class Has : uint8_t { connected, finalized, been_lost };
    Rank rank = 0;
    Has has{};
    static auto fields(auto& self) { return std::tie(self.rank, self.has); }
};

struct Fence {
    RankSet group;
    std::string data;
    bool lost_a_client = false;
    std::optional<Duration> timeout;
    Completion completion;
    static auto fields(auto& self) {
        return std::tie(self.group, self.data, self.lost_a_client, self.timeout, self.completion);
    }
};

struct Get {
    Rank owner = 0;
    std::string key;
    std::optional<Duration> timeout;
    Completion completion;
    static auto fields(auto& self) {
        return std::tie(self.owner, self.key, self.timeout, self.completion);
    }
};

struct Data {
    uint64_t number = 0;
    std::optional<std::string> data;
    static auto fields(auto& self) { return std::tie(self.number, self.data); }
};

struct Flushed {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

} // namespace up

using Up = std::variant<up::Started, up::Failed, up::Client, up::Fence, up::Get, up::Data,
                        up::Flushed, TaskEvent>;

namespace down {

// Ends a fence or a Get. Send it once for each.
struct Complete {
    Completion completion;
    int status = 0;
    std::string data;
    static auto fields(auto& self) { return std::tie(self.completion, self.status, self.data); }
};

// Answered with what a local rank has committed, whenever it has.
struct RequestData {
    uint64_t number = 0;
    Rank owner = 0;
    static auto fields(auto& self) { return std::tie(self.number, self.owner); }
};

enum class Request : uint8_t {
    flush,       // answered once the library has told of the clients that it has lost so far
    fall_silent, // the tasks are being ended, and what the library makes of that helps nobody
};

} // namespace down

using Down = std::variant<down::Complete, down::RequestData, down::Request>;

} // namespace jobshell::openpmix
