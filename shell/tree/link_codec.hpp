#pragma once

#include "support/error.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jobshell {

// The bytes on a link between two shells, with no I/O. Each end sends a greeting with a fresh
// nonce. The job's secret and both nonces give a key for each direction, and all that follows is
// sealed frames. The first of them is empty, and proves that its sender knows the secret.
class LinkCodec {
public:
    enum class Side : uint8_t { dialler, acceptor };

    class Broken : public Error {
    public:
        using Error::Error;
    };

    struct Decoded {
        size_t used = 0; // 0 if more bytes are needed
        std::string reply;
        std::optional<std::string> message;
    };

    static constexpr size_t max_message_size = size_t{1} << 30;

    LinkCodec(std::string secret, Side side);

    std::string greeting() const;
    bool is_proven() const { return opened_ > 0; }

    // Takes one greeting or frame from the front of `bytes`. Throws Broken.
    Decoded decode(std::string_view bytes);
    std::string seal(std::string_view message);

private:
    using Key = std::array<unsigned char, 32>;

    Decoded decode_greeting(std::string_view bytes);
    Decoded decode_frame(std::string_view bytes);
    Key key_of(Side sender, std::string_view peers_nonce) const;

    std::string secret_;
    Side side_;
    std::string nonce_;
    bool greeted_ = false;
    Key sealing_key_{};
    Key opening_key_{};
    uint64_t sealed_ = 0;
    uint64_t opened_ = 0;
};

} // namespace jobshell
