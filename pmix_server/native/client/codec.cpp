#include "pmix_server/native/client/codec.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <memory_resource>
#include <tuple>
#include <vector>

namespace jobshell::native {
namespace {

constexpr int max_nesting = 64;

struct TypeTraits {
    size_t size = 0;
    bool flat = true;   // holds no pointer that has to be followed
    bool boxed = false; // a pmix_value_t points to it
};

TypeTraits traits_of(pmix_data_type_t type) {
    // clang-format off
    switch (type) {
    case PMIX_UNDEF:
        return {0};
    case PMIX_BOOL: case PMIX_BYTE: case PMIX_INT8: case PMIX_UINT8: case PMIX_PERSIST:
    case PMIX_SCOPE: case PMIX_DATA_RANGE: case PMIX_COMMAND: case PMIX_PROC_STATE:
    case PMIX_ALLOC_DIRECTIVE: case PMIX_JOB_STATE: case PMIX_LINK_STATE:
        return {1};
    case PMIX_INT16: case PMIX_UINT16: case PMIX_DATA_TYPE: case PMIX_IOF_CHANNEL:
    case PMIX_LOCTYPE: case PMIX_STOR_ACCESS_TYPE:
        return {2};
    case PMIX_INT: case PMIX_UINT: case PMIX_INT32: case PMIX_UINT32: case PMIX_FLOAT:
    case PMIX_PID: case PMIX_STATUS: case PMIX_PROC_RANK: case PMIX_INFO_DIRECTIVES:
        return {4};
    case PMIX_INT64: case PMIX_UINT64: case PMIX_DOUBLE: case PMIX_SIZE: case PMIX_TIME:
    case PMIX_POINTER: case PMIX_DEVTYPE: case PMIX_STOR_MEDIUM: case PMIX_STOR_ACCESS:
    case PMIX_STOR_PERSIST:
        return {8};
    case PMIX_BYTE_OBJECT: case PMIX_COMPRESSED_STRING: case PMIX_COMPRESSED_BYTE_OBJECT:
    case PMIX_REGEX:
        return {sizeof(pmix_byte_object_t), false};
    case PMIX_TIMEVAL:     return {sizeof(timeval)};
    case PMIX_STRING:      return {sizeof(char*), false};
    case PMIX_ENVAR:       return {sizeof(pmix_envar_t), false};
    case PMIX_VALUE:       return {sizeof(pmix_value_t), false};
    case PMIX_INFO:        return {sizeof(pmix_info_t), false};
    case PMIX_PROC:        return {sizeof(pmix_proc_t), true, true};
    case PMIX_PROC_NSPACE: return {sizeof(pmix_nspace_t), true, true};
    case PMIX_PROC_INFO:   return {sizeof(pmix_proc_info_t), false, true};
    case PMIX_DATA_ARRAY:  return {sizeof(pmix_data_array_t), false, true};
    case PMIX_COORD:       return {sizeof(pmix_coord_t), false, true};
    case PMIX_ENDPOINT:    return {sizeof(pmix_endpoint_t), false, true};
    case PMIX_DEVICE_DIST: return {sizeof(pmix_device_distance_t), false, true};
    default:               throw Failure{PMIX_ERR_UNKNOWN_DATA_TYPE};
    }
    // clang-format on
}

// Describes each type's parts once, for encoding, decoding and freeing. A Visitor has:
//   flat(address, size)            plain bytes
//   string(pointer)                a C string or null
//   begin_array(pointer, count, size) -> whether there are items; then end_array(pointer)
template <class Visitor>
class Walk {
public:
    explicit Walk(Visitor visitor) : visitor_(visitor) {}

    void items(pmix_data_type_t type, void* first, size_t count) {
        const TypeTraits traits = traits_of(type);
        if (traits.flat)
            return visitor_.flat(first, traits.size * count);
        require(++depth_ <= max_nesting);
        for (size_t index = 0; index < count; ++index)
            item(type, static_cast<char*>(first) + index * traits.size);
        --depth_;
    }

private:
    template <class... Fields>
    void flat(Fields&... fields) {
        (visitor_.flat(&fields, sizeof fields), ...);
    }

    template <class Item>
    void array(pmix_data_type_t type, Item*& pointer, size_t count) {
        if (visitor_.begin_array(pointer, count, traits_of(type).size)) {
            items(type, pointer, count);
            visitor_.end_array(pointer);
        }
    }

    void parts(pmix_value_t& value) {
        flat(value.type);
        const TypeTraits traits = traits_of(value.type);
        require(traits.boxed || traits.size <= sizeof value.data, PMIX_ERR_UNKNOWN_DATA_TYPE);
        if (traits.boxed)
            array(value.type, value.data.ptr, 1);
        else
            items(value.type, &value.data, 1);
    }
    void parts(pmix_info_t& info) {
        flat(info.key, info.flags);
        parts(info.value);
    }
    void parts(pmix_byte_object_t& object) {
        flat(object.size);
        array(PMIX_BYTE, object.bytes, object.size);
    }
    void parts(pmix_data_array_t& data) {
        flat(data.type, data.size);
        array(data.type, data.array, data.size);
    }
    void parts(pmix_envar_t& variable) {
        visitor_.string(variable.envar);
        visitor_.string(variable.value);
        flat(variable.separator);
    }
    void parts(pmix_proc_info_t& info) {
        visitor_.string(info.hostname);
        visitor_.string(info.executable_name);
        flat(info.proc, info.pid, info.exit_code, info.state);
    }
    void parts(pmix_coord_t& coordinate) {
        flat(coordinate.view, coordinate.dims);
        array(PMIX_UINT32, coordinate.coord, coordinate.dims);
    }
    void parts(pmix_endpoint_t& endpoint) {
        visitor_.string(endpoint.uuid);
        visitor_.string(endpoint.osname);
        parts(endpoint.endpt);
    }
    void parts(pmix_device_distance_t& distance) {
        visitor_.string(distance.uuid);
        visitor_.string(distance.osname);
        flat(distance.type, distance.mindist, distance.maxdist);
    }

    void item(pmix_data_type_t type, void* address) {
        // clang-format off
        switch (type) {
        case PMIX_STRING:      return visitor_.string(*static_cast<char**>(address));
        case PMIX_VALUE:       return parts(*static_cast<pmix_value_t*>(address));
        case PMIX_INFO:        return parts(*static_cast<pmix_info_t*>(address));
        case PMIX_DATA_ARRAY:  return parts(*static_cast<pmix_data_array_t*>(address));
        case PMIX_ENVAR:       return parts(*static_cast<pmix_envar_t*>(address));
        case PMIX_PROC_INFO:   return parts(*static_cast<pmix_proc_info_t*>(address));
        case PMIX_COORD:       return parts(*static_cast<pmix_coord_t*>(address));
        case PMIX_ENDPOINT:    return parts(*static_cast<pmix_endpoint_t*>(address));
        case PMIX_DEVICE_DIST: return parts(*static_cast<pmix_device_distance_t*>(address));
        default:               return parts(*static_cast<pmix_byte_object_t*>(address));
        }
        // clang-format on
    }

    Visitor visitor_;
    int depth_ = 0;
};

struct Encoder {
    std::string& bytes;

    void flat(const void* address, size_t size) {
        bytes.append(static_cast<const char*>(address), size);
    }
    void string(const char* text) {
        const size_t size = text == nullptr ? 0 : std::strlen(text) + 1;
        flat(&size, sizeof size);
        flat(text, size);
    }
    bool begin_array(const void* pointer, size_t count, size_t /*size*/) {
        const bool present = pointer != nullptr && count > 0;
        bytes += static_cast<char>(present);
        return present;
    }
    void end_array(const void* /*pointer*/) {}
};

struct Free {
    void operator()(void* memory) const { std::free(memory); }
};
using Block = std::unique_ptr<void, Free>;

struct Decoder {
    std::string_view& bytes;
    std::pmr::vector<Block>&
        blocks; // kept since a half-decoded value cannot be walked to free them

    void* take_block(size_t size) { return blocks.emplace_back(allocate(size)).get(); }
    void need(size_t size) const {
        require(size <= bytes.size(), PMIX_ERR_UNPACK_READ_PAST_END_OF_BUFFER);
    }
    void flat(void* address, size_t size) {
        need(size);
        std::copy_n(bytes.data(), size, static_cast<char*>(address));
        bytes.remove_prefix(size);
    }
    void string(char*& text) {
        size_t size = 0;
        flat(&size, sizeof size);
        need(size);
        text = size == 0 ? nullptr : static_cast<char*>(take_block(size));
        flat(text, size);
        require(size == 0 || text[size - 1] == '\0', PMIX_ERR_UNPACK_FAILURE);
    }
    template <class Item>
    bool begin_array(Item*& pointer, size_t count, size_t size) {
        char present = 0;
        flat(&present, 1);
        need(present != 0 ? count : 0); // every item takes a byte at least
        pointer = present != 0 ? static_cast<Item*>(take_block(count * size)) : nullptr;
        return present != 0;
    }
    void end_array(const void* /*pointer*/) {}
};

struct Releaser {
    void flat(const void* /*address*/, size_t /*size*/) {}
    void string(char* text) { std::free(text); }
    bool begin_array(const void* pointer, size_t /*count*/, size_t /*size*/) {
        return pointer != nullptr;
    }
    void end_array(void* pointer) { std::free(pointer); }
};

} // namespace

size_t item_size(pmix_data_type_t type) {
    return traits_of(type).size;
}

void* allocate(size_t size) {
    void* memory = std::malloc(std::max<size_t>(size, 1));
    require(memory != nullptr, PMIX_ERR_NOMEM);
    return memory;
}

void encode_items(std::string& bytes, pmix_data_type_t type, const void* items, size_t count) {
    Walk(Encoder{bytes}).items(type, const_cast<void*>(items), count);
}

void decode_items(std::string_view& bytes, pmix_data_type_t type, void* items, size_t count) {
    std::array<Block*, 8> room; // so that most values need no further malloc
    std::pmr::monotonic_buffer_resource resource(room.data(), sizeof room);
    std::pmr::vector<Block> blocks(&resource);
    Walk(Decoder{bytes, blocks}).items(type, items, count);
    for (Block& block : blocks)
        std::ignore = block.release(); // the items own them now
}

void destruct_items(pmix_data_type_t type, void* items, size_t count) {
    Walk(Releaser{}).items(type, items, count);
}

void copy_items(pmix_data_type_t type, void* to, const void* from, size_t count) {
    std::string bytes;
    encode_items(bytes, type, from, count);
    std::string_view unread = bytes;
    decode_items(unread, type, to, count);
}

} // namespace jobshell::native
