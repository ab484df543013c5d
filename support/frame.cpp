#include "support/frame.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace jobshell {
namespace {

bool receive_into(int socket, void* to, size_t size) {
    for (auto* next = static_cast<char*>(to); size > 0;) {
        const ssize_t count = TEMP_FAILURE_RETRY(recv(socket, next, size, MSG_WAITALL));
        if (count <= 0)
            return false;
        next += count;
        size -= count;
    }
    return true;
}

} // namespace

std::optional<std::string_view> first_frame(std::string_view bytes, size_t limit) {
    size_t size = 0;
    if (bytes.size() < frame_header_size)
        return std::nullopt;
    std::memcpy(&size, bytes.data(), frame_header_size);
    if (size > limit)
        throw wire::Malformed();
    bytes.remove_prefix(frame_header_size);
    return bytes.size() < size ? std::nullopt : std::optional(bytes.substr(0, size));
}

std::optional<std::string> receive_frame(int socket, size_t limit) {
    size_t size = 0;
    if (!receive_into(socket, &size, frame_header_size) || size > limit)
        return std::nullopt;
    return receive_exactly(socket, size);
}

std::optional<std::string> receive_exactly(int socket, size_t size) {
    std::string bytes(size, '\0');
    return receive_into(socket, bytes.data(), size) ? std::optional(std::move(bytes))
                                                    : std::nullopt;
}

} // namespace jobshell
