#include "shell/cli/job_request.hpp"
#include "shell/plan/planner.hpp"
#include "support/wire.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace jobshell;

TEST_CASE("a regular Plan grows with its host names, not with its ranks", "[scale]") {
    const std::string policy = GENERATE("slot", "node");
    const auto size_without_names = [&](uint32_t nodes, uint32_t ranks_each) {
        const Caller caller{{}, "/"};
        const CommandLine command = parse_command_line(
            {"-H", fmt::format("n[00001-{:05}]", nodes), "--ppn", std::to_string(ranks_each),
             "--map-by", policy, "--stdin", "all", "-o", "mpi=openmpi", "/bin/true"});
        const Plan plan = plan_run(make_request(command, caller), caller).plan;
        REQUIRE(plan.job.layout.size() == nodes * ranks_each);
        return wire::encode(plan.job).size() - wire::encode(plan.job.hosts).size();
    };
    // All that may grow is a handful of counts, each by a byte or two.
    const size_t small = size_without_names(2, 2);
    CHECK(size_without_names(10'000, 1) <= small + 16);
    CHECK(size_without_names(10'000, 42) <= small + 16);
}

TEST_CASE("a Plan grows with its apps, not with their square", "[scale]") {
    const auto size_with = [](size_t apps) {
        std::vector<std::string> words{"-o", "mpi=openmpi", "-H", "a"};
        for (size_t app = 0; app < apps; ++app)
            words.insert(words.end(), {"-n", "1", "/on/a", ":"});
        words.pop_back();
        const Caller caller{{}, "/"};
        const JobRequest request = make_request(parse_command_line(words), caller);
        return wire::encode(plan_run(request, caller).plan.job).size();
    };
    CHECK(size_with(400) < 41 * size_with(10));
}
