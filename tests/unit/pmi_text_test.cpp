#include "pmix_server/pmi/line.hpp"
#include "pmix_server/pmi/mapping.hpp"
#include "pmix_server/pmi/segments.hpp"
#include "pmix_server/pmi/spawn_request.hpp"
#include "support/text.hpp"

#include <catch2/catch.hpp>

#include <random>

using namespace jobshell;
using namespace jobshell::pmi;
using Paths = std::vector<std::string>;

TEST_CASE("a PMI value runs to the end of its line", "[pmi]") {
    CHECK(parse_line("  cmd=put\tkey=k  value=a b=c ") ==
          Fields{{"cmd", "put"}, {"key", "k"}, {"value", "a b=c"}});
    CHECK(parse_line("cmd=get key=") == Fields{{"cmd", "get"}, {"key", ""}});
    CHECK(parse_line(" \t") == Fields{});
    CHECK_FALSE(parse_line("cmd=put stray key=k"));
}

TEST_CASE("only an MPI's own segments are picked out of a text", "[pmi]") {
    CHECK(segments_in("7f00 rw-s 0 /dev/shm/mpich_shar_tmpAb12Cd\n"
                      "7f10 rw-s 0 /dev/shm/mpich_shar_tmpGone00 (deleted)\n"
                      "7f20 rw-s 0 /dev/shm/users_own\n") ==
          Paths{"/dev/shm/mpich_shar_tmpAb12Cd"});
    CHECK(segments_in("2F6465762F73686D2F6D706963685F7800") == Paths{"/dev/shm/mpich_x"});
    CHECK(segments_in("/dev/shm/Intel_MPI_a/../b") == Paths{"/dev/shm/Intel_MPI_a"});
}

TEST_CASE("a service's name and port may hold blanks", "[pmi]") {
    const pmi::NameRequest request =
        parse_name_request("cmd=publish_name service=the ocean port=a b ")
            .value_or(pmi::NameRequest());
    CHECK(request.service == "the ocean");
    CHECK(request.port == "a b");
    CHECK_FALSE(parse_name_request("cmd=publish_name service=a"));
    CHECK_FALSE(parse_name_request("cmd=put service=a port=b"));
}

TEST_CASE("a PMI-2 message doubles the semicolons in its values", "[pmi]") {
    const Pairs pairs{{"cmd", "kvs-put"}, {"key", ""}, {"value", ";a=b;;"}};
    CHECK(encode_message(pairs) == "33    cmd=kvs-put;key=;value=;;a=b;;;;;");
    CHECK(parse_message("cmd=kvs-put;key=;value=;;a=b;;;;;") == pairs);
    CHECK(parse_length("   33 ") == 33U);
    CHECK_FALSE(parse_length("      "));
    CHECK_FALSE(parse_message("cmd=x;key"));
    CHECK_FALSE(parse_message("key=k;cmd=x;"));
}

TEST_CASE("PMI-1's spawn takes its lines in any order", "[pmi]") {
    const std::vector<std::string> lines = split(
        "mcmd=spawn\nnprocs=2\nexecname=a\ntotspawns=2\nspawnssofar=1\narg10=last\narg2=x = y\n"
        "argcnt=2\npreput_num=1\npreput_key_0=k\npreput_val_0=v\nendcmd\n"
        "mcmd=spawn\ninfo_val_0=A=1\nB=2\ninfo_key_0=env\ninfo_key_1=wdir\ninfo_val_1=/w\n"
        "nprocs=1\nexecname=b\ntotspawns=2\nendcmd",
        '\n');
    SpawnLines spawn;
    for (const std::string& line : lines)
        CHECK(spawn.add(line) == (&line == &lines.back()));
    const SpawnRequest request = spawn.request().value_or(SpawnRequest());
    REQUIRE(request.apps.size() == 2);
    CHECK(request.apps[0].argv == std::vector<std::string>{"a", "x = y", "last"});
    CHECK(request.apps[0].tasks == 2);
    CHECK(request.apps[1].directory == "/w");
    CHECK(request.apps[1].variables == Environment{{"A", "1"}, {"B", "2"}});
    CHECK(request.preput.at("k") == "v");
}

TEST_CASE("a cyclic layout has a short process mapping, and a long one none", "[pmi]") {
    std::vector<NodeId> nodes(127);
    for (size_t rank = 0; rank < nodes.size(); ++rank)
        nodes[rank] = rank % 2;
    CHECK(process_mapping(Layout(nodes), 470) == "(vector,(0,2,1))");
    nodes.back() = 1;
    CHECK_FALSE(process_mapping(Layout(nodes), 470));
}

TEST_CASE("a process mapping, repeated as MPICH does, gives the layout", "[pmi]") {
    std::mt19937 random(GENERATE(range(0U, 100U)));
    const size_t period = 1 + random() % 6;
    std::vector<NodeId> nodes(1 + random() % 30);
    for (size_t rank = 0; rank < nodes.size(); ++rank)
        nodes[rank] = rank < period ? random() % 3 : nodes[rank - period];

    const std::string text = process_mapping(Layout(nodes), 1000).value_or("");
    const std::vector<std::string> numbers = split(replaced(text, "(", ""), ',');
    REQUIRE(numbers.size() > 3);
    std::vector<NodeId> read;
    for (size_t at = 1; read.size() < nodes.size(); at = at + 3 < numbers.size() ? at + 3 : 1)
        for (size_t node = 0; node < std::stoul(numbers[at + 1]); ++node)
            read.insert(read.end(), std::stoul(numbers[at + 2]), std::stoul(numbers[at]) + node);
    read.resize(nodes.size());
    CHECK(read == nodes);
}
