#pragma once

// What tasks ask of the name service, whichever protocol they speak.

#include "pmix_server/exchange/procs.hpp"
#include "support/text.hpp"

#include <optional>
#include <string>
#include <variant>

namespace jobshell {

namespace names {

constexpr size_t max_key_size = 511;
constexpr size_t max_value_size = size_t{4} << 20;
constexpr size_t max_count = 65536; // of published values, and of lookups that wait
constexpr size_t max_total_size = size_t{256} << 20;

// Who may look a value up, seen from its publisher.
enum class Range : uint8_t { process, node, job, everywhere };

// How long a value stays. Several first-read values may queue under one key.
enum class Persistence : uint8_t { first_read, process, job, tree };

// All values are published, or none.
struct Publish {
    std::map<std::string, std::string> values;
    Range range = Range::everywhere;
    Persistence persistence = Persistence::job;
};

// Succeeds if it finds any of the keys.
struct Lookup {
    std::vector<std::string> keys;
    uint32_t wait_for = 0; // how many of the keys to wait for
    std::optional<Duration> timeout;
};

struct Unpublish {
    std::vector<std::string> keys; // of the caller's job; none means all that the caller published
};

// The caller has finalized or ended. The Namespace sends this itself.
struct Leave {};

using Request = std::variant<Publish, Lookup, Unpublish, Leave>;

struct Found {
    std::string key;
    std::string value;
    std::string name_space; // of the publisher
    Rank rank = 0;
};

struct Answer {
    CallStatus status{};
    std::vector<Found> found;
};

} // namespace names

} // namespace jobshell
