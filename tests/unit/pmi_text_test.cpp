#include "pmix_server/pmi/line.hpp"
#include "pmix_server/pmi/segments.hpp"

#include <catch2/catch.hpp>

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
