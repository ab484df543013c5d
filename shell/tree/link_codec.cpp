#include "shell/tree/link_codec.hpp"

#include "support/text.hpp"

#include <endian.h>
#include <sodium.h>

#include <cstring>

namespace jobshell {
namespace {

// Change the digit whenever a message changes its form.
constexpr std::string_view protocol = "jobshell-link-3";
constexpr size_t nonce_size = 48;
constexpr size_t header_size = sizeof(uint32_t);
constexpr size_t tag_size = crypto_aead_chacha20poly1305_ABYTES;

const unsigned char* raw(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* raw(std::string& bytes) {
    return reinterpret_cast<unsigned char*>(bytes.data());
}

// A frame's number is its nonce, so none can be replayed, dropped or moved.
auto frame_nonce(uint64_t number) {
    std::array<unsigned char, crypto_aead_chacha20poly1305_NPUBBYTES> nonce{};
    number = htole64(number);
    std::memcpy(nonce.data(), &number, sizeof number);
    return nonce;
}

} // namespace

LinkCodec::LinkCodec(std::string secret, Side side)
    : secret_(std::move(secret)), side_(side), nonce_(random_hex(nonce_size)) {
    if (sodium_init() < 0)
        throw Error("cannot start libsodium");
}

std::string LinkCodec::greeting() const {
    return std::string(protocol) + nonce_;
}

LinkCodec::Key LinkCodec::key_of(Side sender, std::string_view peers_nonce) const {
    const std::string peers(peers_nonce);
    const std::string material = (side_ == Side::dialler ? nonce_ + peers : peers + nonce_) +
                                 (sender == Side::dialler ? "up" : "dn") + secret_;
    Key key{};
    crypto_generichash(key.data(), key.size(), raw(material), material.size(), nullptr, 0);
    return key;
}

LinkCodec::Decoded LinkCodec::decode(std::string_view bytes) {
    return greeted_ ? decode_frame(bytes) : decode_greeting(bytes);
}

LinkCodec::Decoded LinkCodec::decode_greeting(std::string_view bytes) {
    if (bytes.size() < protocol.size() + nonce_size)
        return {};
    if (!bytes.starts_with(protocol))
        throw Broken(bytes.starts_with(protocol.substr(0, protocol.rfind('-')))
                         ? "it is another version of jobshell"
                         : "it is not jobshell");
    const std::string_view nonce = bytes.substr(protocol.size(), nonce_size);
    sealing_key_ = key_of(side_, nonce);
    opening_key_ = key_of(side_ == Side::dialler ? Side::acceptor : Side::dialler, nonce);
    greeted_ = true;
    return {protocol.size() + nonce_size, seal("")};
}

LinkCodec::Decoded LinkCodec::decode_frame(std::string_view bytes) {
    uint32_t size = 0;
    if (bytes.size() < header_size)
        return {};
    std::memcpy(&size, bytes.data(), header_size);
    size = le32toh(size);
    if (size > (is_proven() ? max_message_size : 0))
        throw Broken("it sent an oversized frame");
    const size_t used = header_size + size + tag_size;
    if (bytes.size() < used)
        return {};

    std::string message(size, '\0');
    if (crypto_aead_chacha20poly1305_decrypt(
            raw(message), nullptr, nullptr, raw(bytes) + header_size, size + tag_size, raw(bytes),
            header_size, frame_nonce(opened_).data(), opening_key_.data()) != 0)
        throw Broken(is_proven() ? "it sent a damaged frame" : "it has another job's secret");
    return opened_++ == 0 ? Decoded{used} : Decoded{used, "", std::move(message)};
}

std::string LinkCodec::seal(std::string_view message) {
    std::string frame(header_size + message.size() + tag_size, '\0');
    const uint32_t size = htole32(message.size());
    std::memcpy(frame.data(), &size, header_size);
    crypto_aead_chacha20poly1305_encrypt(raw(frame) + header_size, nullptr, raw(message),
                                         message.size(), raw(frame), header_size, nullptr,
                                         frame_nonce(sealed_++).data(), sealing_key_.data());
    return frame;
}

} // namespace jobshell
