#pragma once

// A message on a socket between two processes of one machine: its size, then its wire form.

#include "support/wire.hpp"

#include <cstdint>

namespace jobshell {

constexpr size_t frame_header_size = sizeof(size_t);

template <class Message>
std::string frame(const Message& message) {
    const std::string body = wire::encode(message);
    const size_t size = body.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + body;
}

// The body of the frame that `bytes` begin with, if all of it is there. Throws wire::Malformed for
// one that would be larger than `limit`.
std::optional<std::string_view> first_frame(std::string_view bytes, size_t limit = SIZE_MAX);

// Waits for a frame's body. Nothing if the peer has gone, or announces more than `limit`.
std::optional<std::string> receive_frame(int socket, size_t limit = SIZE_MAX);
// Waits for that many bytes. Nothing if the peer has gone.
std::optional<std::string> receive_exactly(int socket, size_t size);

} // namespace jobshell
