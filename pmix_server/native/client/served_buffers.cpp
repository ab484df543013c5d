// Data buffers. OpenPMIx's own need an initialised library, so they cannot be forwarded.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/served.hpp"

#include <algorithm>
#include <cstring>

namespace jobshell::native::served {
namespace {

std::string_view unread_part(const pmix_data_buffer_t& buffer) {
    return {buffer.unpack_ptr, static_cast<size_t>(buffer.pack_ptr - buffer.unpack_ptr)};
}

void append(pmix_data_buffer_t& buffer, std::string_view bytes) {
    const size_t read = buffer.unpack_ptr - buffer.base_ptr;
    const size_t needed = buffer.bytes_used + bytes.size();
    if (needed > buffer.bytes_allocated) {
        void* grown = std::realloc(buffer.base_ptr, needed * 2);
        require(grown != nullptr, PMIX_ERR_NOMEM);
        buffer.base_ptr = static_cast<char*>(grown);
        buffer.bytes_allocated = needed * 2;
    }
    buffer.pack_ptr = std::copy(bytes.begin(), bytes.end(), buffer.base_ptr + buffer.bytes_used);
    buffer.unpack_ptr = buffer.base_ptr + read;
    buffer.bytes_used = needed;
}

void clear(pmix_data_buffer_t& buffer) {
    std::free(buffer.base_ptr);
    buffer = {};
}

template <class Work>
pmix_status_t if_valid(bool arguments_are_valid, Work work) {
    return guarded([&] {
        require(arguments_are_valid);
        work();
        return PMIX_SUCCESS;
    });
}

} // namespace

pmix_status_t Data_pack(const pmix_proc_t* /*target*/, pmix_data_buffer_t* buffer, void* items,
                        int32_t count, pmix_data_type_t type) {
    return if_valid(buffer != nullptr && (items != nullptr || count == 0) && count >= 0, [&] {
        std::string bytes;
        encode_items(bytes, PMIX_DATA_TYPE, &type, 1);
        encode_items(bytes, PMIX_INT32, &count, 1);
        encode_items(bytes, type, items, count);
        append(*buffer, bytes);
    });
}

pmix_status_t Data_unpack(const pmix_proc_t* /*source*/, pmix_data_buffer_t* buffer, void* items,
                          int32_t* capacity, pmix_data_type_t type) {
    return if_valid(buffer != nullptr && items != nullptr && capacity != nullptr, [&] {
        std::string_view bytes = unread_part(*buffer);
        pmix_data_type_t packed_type = PMIX_UNDEF;
        int32_t count = 0;
        decode_items(bytes, PMIX_DATA_TYPE, &packed_type, 1);
        decode_items(bytes, PMIX_INT32, &count, 1);
        require(packed_type == type && count >= 0, PMIX_ERR_PACK_MISMATCH);
        require(count <= *capacity, PMIX_ERR_UNPACK_INADEQUATE_SPACE);
        decode_items(bytes, type, items, count);
        *capacity = count;
        buffer->unpack_ptr = buffer->pack_ptr - bytes.size();
    });
}

pmix_status_t Data_copy(void** copy, void* original, pmix_data_type_t type) {
    return if_valid(copy != nullptr && original != nullptr, [&] {
        if (type == PMIX_STRING) // given as the characters, not as a pointer to them
            return copy_items(type, copy, &original, 1);
        *copy = allocate(item_size(type));
        copy_items(type, *copy, original, 1);
    });
}

pmix_status_t Data_copy_payload(pmix_data_buffer_t* to, pmix_data_buffer_t* from) {
    return if_valid(to != nullptr && from != nullptr && to != from,
                    [&] { append(*to, unread_part(*from)); });
}

pmix_status_t Data_unload(pmix_data_buffer_t* buffer, pmix_byte_object_t* payload) {
    return if_valid(buffer != nullptr && payload != nullptr, [&] {
        const std::string_view bytes = unread_part(*buffer);
        *payload = {};
        if (!bytes.empty()) {
            std::memmove(buffer->base_ptr, bytes.data(), bytes.size());
            *payload = {std::exchange(buffer->base_ptr, nullptr), bytes.size()};
        }
        clear(*buffer);
    });
}

pmix_status_t Data_load(pmix_data_buffer_t* buffer, pmix_byte_object_t* payload) {
    return if_valid(buffer != nullptr && payload != nullptr, [&] {
        clear(*buffer);
        const auto [bytes, size] = std::exchange(*payload, {});
        *buffer = {bytes, bytes + size, bytes, size, size};
    });
}

pmix_status_t Data_embed(pmix_data_buffer_t* buffer, const pmix_byte_object_t* payload) {
    return if_valid(buffer != nullptr && payload != nullptr, [&] {
        clear(*buffer);
        append(*buffer, {payload->bytes, payload->size});
    });
}

} // namespace jobshell::native::served
