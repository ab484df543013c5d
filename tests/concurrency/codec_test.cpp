#include "pmix_server/native/client/codec.hpp"

#include <catch2/catch.hpp>

#include <cstring>
#include <map>
#include <random>

using namespace jobshell::native;

namespace {

// PMIx's structs have no const, and the encoder only reads.
char* text(const char* literal) {
    return const_cast<char*>(literal);
}

OwnedValue copy_of(const pmix_value_t& value) {
    return OwnedValue(encode_value(value));
}

pmix_value_t pointing_to(pmix_data_type_t type, void* item) {
    return {type, {.ptr = item}};
}

pmix_status_t status_of(const std::function<void()>& work) {
    try {
        work();
        return PMIX_SUCCESS;
    } catch (const Failure& failure) {
        return failure.status;
    }
}

// An array of infos, with one of each kind of value that holds a pointer.
struct Nest {
    std::array<char*, 3> strings{text("one"), nullptr, text("")};
    pmix_data_array_t string_array{PMIX_STRING, strings.size(), strings.data()};
    pmix_proc_t proc{"job", 7};
    pmix_proc_info_t proc_info{proc, text("host"), text("app"), 12, 3, PMIX_PROC_STATE_RUNNING};
    std::array<uint32_t, 2> place{4, 5};
    pmix_coord_t coordinate{PMIX_COORD_LOGICAL_VIEW, place.data(), place.size()};
    pmix_endpoint_t endpoint{text("uuid"), text("eth0"), {text("a\0b"), 3}};
    pmix_device_distance_t distance{text("uuid"), text("gpu0"), PMIX_DEVTYPE_GPU, 1, 9};
    std::array<pmix_info_t, 7> infos{{
        {"strings", PMIX_INFO_REQD, pointing_to(PMIX_DATA_ARRAY, &string_array)},
        {"proc", 0, pointing_to(PMIX_PROC, &proc)},
        {"proc_info", 0, pointing_to(PMIX_PROC_INFO, &proc_info)},
        {"coordinate", 0, pointing_to(PMIX_COORD, &coordinate)},
        {"endpoint", 0, pointing_to(PMIX_ENDPOINT, &endpoint)},
        {"distance", 0, pointing_to(PMIX_DEVICE_DIST, &distance)},
        {"variable", 0, {PMIX_ENVAR, {.envar = {text("PATH"), text("/bin"), ':'}}}},
    }};
    pmix_data_array_t array{PMIX_INFO, infos.size(), infos.data()};
    pmix_value_t value = pointing_to(PMIX_DATA_ARRAY, &array);
};

} // namespace

TEST_CASE("every plain type keeps all of its bytes, alone and in an array", "[codec]") {
#define PLAIN(type, member)                                                                        \
    std::pair<pmix_data_type_t, size_t>(type, sizeof pmix_value_t::data.member)
    const std::array plain_types{PLAIN(PMIX_BOOL, flag),        PLAIN(PMIX_BYTE, byte),
                                 PLAIN(PMIX_SIZE, size),        PLAIN(PMIX_PID, pid),
                                 PLAIN(PMIX_INT, integer),      PLAIN(PMIX_INT8, int8),
                                 PLAIN(PMIX_INT16, int16),      PLAIN(PMIX_INT32, int32),
                                 PLAIN(PMIX_INT64, int64),      PLAIN(PMIX_UINT, uint),
                                 PLAIN(PMIX_UINT8, uint8),      PLAIN(PMIX_UINT16, uint16),
                                 PLAIN(PMIX_UINT32, uint32),    PLAIN(PMIX_UINT64, uint64),
                                 PLAIN(PMIX_FLOAT, fval),       PLAIN(PMIX_DOUBLE, dval),
                                 PLAIN(PMIX_TIMEVAL, tv),       PLAIN(PMIX_TIME, time),
                                 PLAIN(PMIX_STATUS, status),    PLAIN(PMIX_PROC_RANK, rank),
                                 PLAIN(PMIX_PERSIST, persist),  PLAIN(PMIX_SCOPE, scope),
                                 PLAIN(PMIX_DATA_RANGE, range), PLAIN(PMIX_PROC_STATE, state),
                                 PLAIN(PMIX_POINTER, ptr),      PLAIN(PMIX_ALLOC_DIRECTIVE, adir),
                                 PLAIN(PMIX_JOB_STATE, jstate), PLAIN(PMIX_LINK_STATE, linkstate),
                                 PLAIN(PMIX_LOCTYPE, locality), PLAIN(PMIX_DEVTYPE, devtype)};
    std::mt19937 random(1);
    for (const auto& plain : plain_types) {
        const auto [type, size] = plain;
        CAPTURE(type);
        REQUIRE(item_size(type) == size);
        std::string bytes(size * 3, '\0');
        for (char& byte : bytes)
            byte = static_cast<char>(1 + random() % 255);

        pmix_value_t value{type};
        std::memcpy(&value.data, bytes.data(), size);
        OwnedValue copy = copy_of(value);
        CHECK(copy.get()->type == type);
        CHECK(std::memcmp(&copy.get()->data, bytes.data(), size) == 0);

        pmix_data_array_t array{type, 3, bytes.data()};
        OwnedValue array_copy = copy_of(pointing_to(PMIX_DATA_ARRAY, &array));
        const pmix_data_array_t& items = *array_copy.get()->data.darray;
        CHECK(items.type == type);
        CHECK(std::string(static_cast<char*>(items.array), items.size * size) == bytes);
    }
}

TEST_CASE("null, empty and binary contents stay apart", "[codec]") {
    CHECK(copy_of({PMIX_UNDEF}).get()->type == PMIX_UNDEF);
    CHECK(copy_of(pointing_to(PMIX_STRING, nullptr)).get()->data.string == nullptr);
    CHECK(copy_of(pointing_to(PMIX_STRING, text(""))).get()->data.string == std::string());
    CHECK(copy_of(pointing_to(PMIX_DATA_ARRAY, nullptr)).get()->data.darray == nullptr);
    for (const std::string& bytes : {std::string(), std::string("\0a\0", 3)}) {
        OwnedValue copy = copy_of({PMIX_BYTE_OBJECT, {.bo = {text(bytes.data()), bytes.size()}}});
        CHECK(std::string_view(copy.get()->data.bo.bytes, copy.get()->data.bo.size) == bytes);
    }
}

TEST_CASE("nested values are copied to the bottom", "[codec]") {
    OwnedValue copy = copy_of(Nest().value);
    const pmix_data_array_t& array = *copy.get()->data.darray;
    REQUIRE(array.size == 7);
    const auto* infos = static_cast<const pmix_info_t*>(array.array);
    const auto* strings = static_cast<char**>(infos[0].value.data.darray->array);
    using Catch::Matchers::Equals;
    CHECK_THAT(infos[0].key, Equals("strings"));
    CHECK(infos[0].flags == PMIX_INFO_REQD);
    CHECK_THAT(strings[0], Equals("one"));
    CHECK(strings[1] == nullptr);
    CHECK_THAT(infos[1].value.data.proc->nspace, Equals("job"));
    CHECK(infos[1].value.data.proc->rank == 7);
    CHECK_THAT(infos[2].value.data.pinfo->executable_name, Equals("app"));
    CHECK(infos[2].value.data.pinfo->state == PMIX_PROC_STATE_RUNNING);
    CHECK(infos[3].value.data.coord->coord[1] == 5);
    CHECK(infos[4].value.data.endpoint->endpt.bytes[2] == 'b');
    CHECK_THAT(infos[5].value.data.devdist->osname, Equals("gpu0"));
    CHECK(infos[5].value.data.devdist->maxdist == 9);
    CHECK_THAT(infos[6].value.data.envar.value, Equals("/bin"));
    CHECK(infos[6].value.data.envar.separator == ':');
}

TEST_CASE("values that cannot be carried are refused", "[codec]") {
    CHECK(status_of([] { encode_value({PMIX_TOPO}); }) == PMIX_ERR_UNKNOWN_DATA_TYPE);
    CHECK(status_of([] { encode_value({PMIX_INFO}); }) == PMIX_ERR_UNKNOWN_DATA_TYPE);
    pmix_data_array_t cycle{PMIX_DATA_ARRAY, 1, &cycle};
    CHECK(status_of([&] { encode_value(pointing_to(PMIX_DATA_ARRAY, &cycle)); }) ==
          PMIX_ERR_BAD_PARAM);
}

TEST_CASE("a value that is cut short is refused", "[codec]") {
    const std::string bytes = encode_value(Nest().value);
    for (size_t size = 0; size < bytes.size(); ++size)
        REQUIRE(status_of([&] { const OwnedValue value(bytes.substr(0, size)); }) ==
                PMIX_ERR_UNPACK_READ_PAST_END_OF_BUFFER);
}

TEST_CASE("a string that lost its end is refused", "[codec]") {
    std::string bytes = encode_value(pointing_to(PMIX_STRING, text("abc")));
    bytes.back() = 'd';
    CHECK(status_of([&] { const OwnedValue value(bytes); }) == PMIX_ERR_UNPACK_FAILURE);
}

// AddressSanitizer adds that nothing leaks and nothing is read out of bounds.
TEST_CASE("a damaged value is refused, or decodes to one that can be used", "[codec]") {
    const std::string original = encode_value(Nest().value);
    std::mt19937 random(2);
    std::map<bool, unsigned> refusals;
    for (int trial = 0; trial < 5000; ++trial) {
        std::string bytes = original;
        for (int hit = 0; hit < 8; ++hit) // most land in the padding of keys
            bytes[random() % bytes.size()] = static_cast<char>(random() >> random() % 32);
        std::string again;
        const bool refused =
            status_of([&] { again = encode_value(*OwnedValue(bytes).get()); }) != PMIX_SUCCESS;
        ++refusals[refused];
        if (!refused)
            REQUIRE((encode_value(*OwnedValue(again).get()) == again));
    }
    CHECK(refusals[true] > 0);
    CHECK(refusals[false] > 0);
}
