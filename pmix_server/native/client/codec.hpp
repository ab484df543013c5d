#pragma once

// PMIx's data types as bytes, in the machine's own byte order. What is decoded comes from malloc,
// since callers free it through PMIx's macros.

#include "pmix_server/native/client/status.hpp"

#include <cstdlib>
#include <string>
#include <string_view>

namespace jobshell::native {

// Throws for a type that cannot be carried.
size_t item_size(pmix_data_type_t type);

void encode_items(std::string& bytes, pmix_data_type_t type, const void* items, size_t count);
// Takes what it reads off the front of `bytes`.
void decode_items(std::string_view& bytes, pmix_data_type_t type, void* items, size_t count);
// Frees what the items point to.
void destruct_items(pmix_data_type_t type, void* items, size_t count);
void copy_items(pmix_data_type_t type, void* to, const void* from, size_t count);

void* allocate(size_t size);

inline std::string encode_value(const pmix_value_t& value) {
    std::string bytes;
    encode_items(bytes, PMIX_VALUE, &value, 1);
    return bytes;
}

// A value that frees its contents, unless they are given away.
class OwnedValue {
public:
    explicit OwnedValue(std::string_view bytes) { decode_items(bytes, PMIX_VALUE, &value_, 1); }
    OwnedValue(OwnedValue&& other) noexcept : value_(other.release()) {}
    ~OwnedValue() { // NOLINT(bugprone-exception-escape): what was decoded can be walked
        if (value_.type != PMIX_UNDEF)
            destruct_items(PMIX_VALUE, &value_, 1);
    }

    pmix_value_t* get() { return &value_; }
    pmix_value_t release() {
        const pmix_value_t value = value_;
        value_.type = PMIX_UNDEF;
        return value;
    }

private:
    pmix_value_t value_{};
};

} // namespace jobshell::native
