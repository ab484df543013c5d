#pragma once

#include "pmix_server/native/shared/store.hpp"

#include <array>
#include <unordered_map>

namespace jobshell::native {

// Finds the owner of a key, for Gets with PMIX_RANK_UNDEF. The index is empty until the first such
// Get.
class KeyIndex {
public:
    KeyIndex(Store& store, uint32_t job_size) : store_(store), job_size_(job_size) {}

    // Of several owners, the first that was seen to have the key.
    std::optional<Rank> owner_of(std::string_view key);

private:
    void add_new_keys();

    Store& store_;
    uint32_t job_size_;
    std::unordered_map<std::string_view, Rank> owners_; // the keys are in the shared memory
    std::vector<std::array<uint64_t, 2>> last_records_; // indexed so far, by rank and Copy
};

} // namespace jobshell::native
