#pragma once

#include "pmix_server/exchange/job_info.hpp"

#include <pmix_common.h>

#include <memory>
#include <optional>
#include <span>
#include <variant>

namespace jobshell {

enum class Realm { job, app, node, rank };

struct RankValue {
    Rank rank;
};
// A PMIx data array of processes or of strings. Copies share the items.
struct ArrayValue {
    std::shared_ptr<pmix_data_array_t> array;

    static ArrayValue of_procs(const std::string& name_space, const std::vector<Rank>& ranks);
    static ArrayValue of_strings(std::vector<std::string> strings);
};
using KeyValue = std::variant<bool, uint16_t, uint32_t, uint64_t, RankValue, std::string,
                              pmix_proc_t, ArrayValue>;

// A PMIx key that the launcher answers. `member` is the app, node or rank asked about.
struct ReservedKey {
    const char* name;
    Realm realm;
    std::optional<KeyValue> (*value)(const JobInfo& job, uint32_t member);
};

// The one table behind both PMIx front ends.
std::span<const ReservedKey> reserved_keys();

// Each app is a process set.
std::string process_set_name(uint32_t app);

// The result points into the value.
pmix_value_t borrow_as_pmix(const KeyValue& value);

// Makes the directories that PMIX_NSDIR and PMIX_PROCDIR name. Any thread may call it.
void make_process_dir(const JobInfo& job, Rank rank);

} // namespace jobshell
