// The messages are those of Flux's RFC 3: a list of parts, of which the last is a header.

#include "shell/schedulers/flux_broker.hpp"

#include "support/fd.hpp"
#include "support/frame.hpp"

#include <sys/socket.h>
#include <sys/un.h>

namespace jobshell {
namespace {

constexpr uint32_t stream_mark = 0xffee0012; // in the machine's byte order, unlike all else
constexpr uint8_t long_part = 0xff;          // in place of a size, which then follows
constexpr size_t largest_reply = 1 << 28;
constexpr size_t header_size = 20;
constexpr size_t error_offset = 12;

std::string big_endian(uint32_t number) {
    std::string bytes;
    for (const int shift : {24, 16, 8, 0})
        bytes += static_cast<char>(number >> shift);
    return bytes;
}

// Removes a number of `size` bytes from the front.
uint32_t take_number(std::string_view& bytes, size_t size) {
    uint32_t number = 0;
    for (const unsigned char byte : bytes.substr(0, size))
        number = number << 8 | byte;
    bytes.remove_prefix(std::min(size, bytes.size()));
    return number;
}

std::string encode_request(FluxRank rank, const std::string& topic, const std::string& json) {
    // A request of version 1 that has a topic, a payload and a route. The broker fills in the user.
    const std::string header = "\x8e\x01\x01\x0b" + big_endian(UINT32_MAX) + big_endian(0) +
                               big_endian(static_cast<uint32_t>(rank)) + big_endian(1);
    std::string parts;
    for (const std::string& part : {std::string(), topic, json + '\0', header})
        parts.append(1, static_cast<char>(part.size())).append(part); // our parts are all short
    return std::string(reinterpret_cast<const char*>(&stream_mark), sizeof stream_mark) +
           big_endian(parts.size()) + parts;
}

std::optional<std::string> payload_of(std::string_view reply) {
    std::string_view payload;
    std::string_view header;
    while (!reply.empty()) {
        const uint32_t short_size = take_number(reply, 1);
        const uint32_t size = short_size == long_part ? take_number(reply, 4) : short_size;
        payload = std::exchange(header, reply.substr(0, size));
        reply.remove_prefix(header.size());
    }
    if (header.size() != header_size || header.substr(error_offset, 4) != big_endian(0))
        return std::nullopt;
    return std::string(payload.substr(0, payload.find('\0')));
}

// A broker admits a caller by sending a zero.
Fd connect_to_broker(std::string_view uri) {
    constexpr std::string_view scheme = "local://";
    sockaddr_un address{.sun_family = AF_UNIX};
    if (!uri.starts_with(scheme) || uri.size() - scheme.size() >= sizeof address.sun_path)
        return {};
    uri.copy(address.sun_path, uri.size(), scheme.size());
    Fd broker(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(broker.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
        receive_exactly(broker.get(), 1) != std::string(1, '\0'))
        return {};
    return broker;
}

} // namespace

std::optional<std::string> ask_flux_broker(const Environment& environment, FluxRank rank,
                                           const std::string& topic, const std::string& json) {
    const Fd broker = connect_to_broker(lookup(environment, "FLUX_URI").value_or(""));
    const std::string request = encode_request(rank, topic, json);
    if (!broker || send(broker.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0 ||
        receive_exactly(broker.get(), sizeof stream_mark) != request.substr(0, sizeof stream_mark))
        return std::nullopt;
    const std::string size_field = receive_exactly(broker.get(), 4).value_or("");
    std::string_view unread = size_field;
    const uint32_t size = take_number(unread, 4);
    if (size == 0 || size > largest_reply)
        return std::nullopt;
    return payload_of(receive_exactly(broker.get(), size).value_or(""));
}

} // namespace jobshell
