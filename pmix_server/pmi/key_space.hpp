#pragma once

#include "pmix_server/exchange/job_info.hpp"

#include <optional>
#include <unordered_map>

namespace jobshell::pmi {

// This node's copy of the job's one PMI-1 key space. Copies are brought level at each barrier.
class KeySpace {
public:
    explicit KeySpace(const JobInfo& job);

    void put(std::string_view key, std::string_view value);
    void put_for_this_node(std::string_view key, std::string_view value);
    const std::string* get(std::string_view key) const;

    // What was put here since the last call, for import() on every node.
    std::string take_news();
    void import(std::string_view news);

private:
    bool has_other_nodes_;
    std::unordered_map<std::string, std::string> values_;
    std::string news_;
};

} // namespace jobshell::pmi
