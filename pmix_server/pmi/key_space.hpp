#pragma once

#include <set>
#include <string>
#include <unordered_map>

namespace jobshell::pmi {

// This node's copy of the job's one key space. The copies are synchronised at each barrier.
class KeySpace {
public:
    explicit KeySpace(bool has_other_nodes) : has_other_nodes_(has_other_nodes) {}

    void put(std::string_view key, std::string_view value);
    void put_for_this_node(std::string_view key, std::string_view value);
    const std::string* get(std::string_view key) const;

    // The present value of each key that was put here since the last call, for import() on every
    // node.
    std::string take_changes();
    void import(std::string_view changes);

private:
    bool has_other_nodes_;
    std::unordered_map<std::string, std::string> values_;
    std::set<std::string> changed_keys_;
};

} // namespace jobshell::pmi
