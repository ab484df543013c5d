#include "pmix_server/native/client/key_index.hpp"

namespace jobshell::native {

std::optional<Rank> KeyIndex::owner_of(std::string_view key) {
    auto found = owners_.find(key);
    if (found == owners_.end()) {
        add_new_keys();
        found = owners_.find(key);
    }
    return found != owners_.end() ? std::optional(found->second) : std::nullopt;
}

void KeyIndex::add_new_keys() {
    if (last_records_.empty()) {
        last_records_.resize(job_size_);
        owners_.reserve(job_size_);
    }
    std::vector<std::string_view> keys;
    for (Rank owner = 0; owner < job_size_; ++owner) {
        keys.clear();
        store_.list_new_keys(owner, Copy::main, last_records_[owner][0], keys);
        store_.list_new_keys(owner, Copy::direct, last_records_[owner][1], keys);
        for (const std::string_view key : keys)
            owners_.try_emplace(key, owner);
    }
}

} // namespace jobshell::native
