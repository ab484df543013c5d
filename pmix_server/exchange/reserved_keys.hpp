#pragma once

#include "pmix_server/exchange/job_info.hpp"

#include <pmix_common.h>

#include <optional>
#include <span>
#include <variant>

namespace jobshell {

enum class Realm { job, app, node, rank };

struct RankValue {
    Rank rank;
};
using KeyValue = std::variant<bool, uint16_t, uint32_t, RankValue, std::string>;

// A PMIx key that the launcher answers. `member` is the app, node or rank asked about.
struct ReservedKey {
    const char* name;
    Realm realm;
    std::optional<KeyValue> (*value)(const JobInfo& job, uint32_t member);
};

// The one table behind both PMIx front ends.
std::span<const ReservedKey> reserved_keys();

// The result points into a string value.
pmix_value_t borrow_as_pmix(const KeyValue& value);

// Makes the directories that PMIX_NSDIR and PMIX_PROCDIR name. Any thread may call it.
void make_process_dir(const JobInfo& job, Rank rank);

} // namespace jobshell
