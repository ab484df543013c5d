#include "shell/tree/link_codec.hpp"
#include "shell/tree/messages.hpp"
#include "support/wire.hpp"

#include <catch2/catch.hpp>

#include <random>

using namespace jobshell;

namespace {

using Messages = std::vector<std::string>;

// Feeds a codec as a socket would, in pieces of any size.
struct End {
    End(const std::string& secret, LinkCodec::Side side) : codec(secret, side) {}

    void feed(std::string_view bytes, std::mt19937& random) {
        while (!bytes.empty()) {
            const std::string_view piece = bytes.substr(0, 1 + random() % 100);
            unread += piece;
            bytes.remove_prefix(piece.size());
            for (size_t used = 1; used > 0; unread.erase(0, used)) {
                const LinkCodec::Decoded decoded = codec.decode(unread);
                used = decoded.used;
                replies += decoded.reply;
                if (decoded.message)
                    messages.push_back(*decoded.message);
            }
        }
    }

    LinkCodec codec;
    std::string unread;
    std::string replies;
    Messages messages;
};

struct Conversation {
    explicit Conversation(std::mt19937& random, const std::string& acceptors_secret = "secret")
        : acceptor(acceptors_secret, LinkCodec::Side::acceptor) {
        dialler.feed(acceptor.codec.greeting(), random);
        bytes = dialler.codec.greeting() + dialler.replies;
        for (int count = 0; count < 5; ++count) {
            sent.emplace_back(random() % 300, static_cast<char>('a' + count));
            frames.push_back(dialler.codec.seal(sent.back()));
            bytes += frames.back();
        }
    }

    End dialler{"secret", LinkCodec::Side::dialler};
    End acceptor;
    Messages sent;
    Messages frames;
    std::string bytes;
};

} // namespace

TEST_CASE("messages cross a link whole, and not in the clear", "[link]") {
    std::mt19937 random(1);
    for (int trial = 0; trial < 100; ++trial) {
        Conversation link(random);
        link.acceptor.feed(link.bytes, random);
        REQUIRE(link.acceptor.messages == link.sent);
        REQUIRE(link.bytes.find(std::string(16, 'c')) == std::string::npos);
    }
}

TEST_CASE("damaged bytes never yield a message that was not sent", "[link]") {
    std::mt19937 random(2);
    for (int trial = 0; trial < 3000; ++trial) {
        Conversation link(random);
        const size_t at = random() % (link.bytes.size() - 20);
        if (trial % 3 == 0)
            link.bytes[at] = static_cast<char>(link.bytes[at] ^ (1U << random() % 8));
        else if (trial % 3 == 1)
            link.bytes.erase(at, 1 + random() % 20);
        else
            link.bytes.insert(at, 1 + random() % 20, static_cast<char>(random()));
        bool broke = false;
        try {
            link.acceptor.feed(link.bytes, random);
        } catch (const LinkCodec::Broken&) {
            broke = true;
        }
        const Messages& got = link.acceptor.messages;
        REQUIRE((broke || !link.acceptor.unread.empty())); // a longer length waits for more
        REQUIRE(got.size() < link.sent.size());
        REQUIRE(std::equal(got.begin(), got.end(), link.sent.begin()));
    }
}

TEST_CASE("a link refuses another secret, a replay and a reflection", "[link]") {
    std::mt19937 random(3);
    Conversation stranger(random, "another");
    CHECK_THROWS_WITH(stranger.acceptor.feed(stranger.bytes, random), Catch::Contains("secret"));

    Conversation link(random);
    End later("secret", LinkCodec::Side::acceptor);
    CHECK_THROWS_AS(later.feed(link.bytes, random), LinkCodec::Broken);
    CHECK_THROWS_AS(link.dialler.feed(link.dialler.replies, random), LinkCodec::Broken);
    link.acceptor.feed(link.bytes, random);
    CHECK_THROWS_AS(link.acceptor.feed(link.frames.back(), random), LinkCodec::Broken);
}

TEST_CASE("an oversized frame is refused by its header", "[link]") {
    std::mt19937 random(4);
    Conversation unproven(random);
    CHECK_THROWS_WITH(unproven.acceptor.feed(
                          unproven.dialler.codec.greeting() + std::string("\1\0\0\0", 4), random),
                      Catch::Contains("oversized"));
    Conversation proven(random);
    CHECK_THROWS_WITH(proven.acceptor.feed(proven.bytes + "\xff\xff\xff\x7f", random),
                      Catch::Contains("oversized"));
}

TEST_CASE("random bytes decode as an order or report, or are called malformed", "[link]") {
    std::mt19937 random(5);
    int decoded = 0;
    for (int trial = 0; trial < 20000; ++trial) {
        std::string bytes(random() % 8, '\0');
        for (char& byte : bytes)
            byte = static_cast<char>(random() % 4 == 0 ? random() : random() % 6);
        try {
            const std::string again = trial % 2 == 0 ? wire::encode(wire::decode<Order>(bytes))
                                                     : wire::encode(wire::decode<Report>(bytes));
            REQUIRE(again.size() <= bytes.size());
            ++decoded;
        } catch (const wire::Malformed&) {
            continue;
        }
    }
    CHECK(decoded > 100);
}
