#include "shell/plan/planner.hpp"
#include "support/wire.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace jobshell;

TEST_CASE("a regular Plan grows with its host names, not with its ranks", "[scale]") {
    const std::string policy = GENERATE("slot", "node");
    const auto size_without_names = [&](uint32_t nodes, uint32_t ranks_per_node) {
        const Plan plan =
            make_plan(parse_command_line({"-H", fmt::format("n[00001-{:05}]", nodes), "--ppn",
                                          std::to_string(ranks_per_node), "--map-by", policy,
                                          "--stdin", "all", "-o", "mpi=openmpi", "/bin/true"}),
                      Caller{{}, "/"});
        REQUIRE(plan.job.layout.size() == nodes * ranks_per_node);
        return wire::encode(plan.job).size() - wire::encode(plan.job.hosts).size();
    };
    // All that may grow is a handful of counts, each by a byte or two.
    const size_t small = size_without_names(2, 2);
    CHECK(size_without_names(10'000, 1) <= small + 16);
    CHECK(size_without_names(10'000, 42) <= small + 24);
}
