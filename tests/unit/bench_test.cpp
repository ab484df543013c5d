#include "bench/launcher.hpp"
#include "bench/report/report.hpp"
#include "bench/settings.hpp"

#include <catch2/catch.hpp>

#include <numeric>

using namespace jobshell;
using namespace jobshell::bench;
using Catch::Matchers::Contains;

namespace {

LauncherResult timed(const std::string& name, Side side, const std::string& protocol,
                     double seconds) {
    return {.launcher = name, .side = side, .protocol = protocol, .time = summarize({seconds})};
}

Results results_with_peer(const std::string& name) {
    const LauncherResult hung{
        .launcher = "stuck", .status = LauncherResult::Status::hung, .problem = "after 10s"};
    const Comparison fence{{Work::fence, 16},
                           {timed("ours", Side::jobshell, "PMIx", 2e-6),
                            timed(name, Side::peer, "PMIx", 500e-6),
                            timed("quick", Side::peer, "PMI-1", 100e-6), hung,
                            timed("floor", Side::floor, "memory", 1e-6)}};
    return {.version = "1.2", .comparisons = {fence}};
}

} // namespace

TEST_CASE("bench: the median and the 99th percentile") {
    CHECK(!summarize({}));
    CHECK(summarize({9, 1, 2}).value().median == 2);
    CHECK(summarize({9, 1, 2, 4}).value().median == 3);
    CHECK(summarize({9, 1, 2, 4}).value().mean == 4);
    for (const auto& [count, p99] :
         {std::pair{1, 1}, {99, 99}, {100, 99}, {101, 100}, {1000, 990}}) {
        std::vector<double> samples(count);
        std::iota(samples.rbegin(), samples.rend(), 1);
        CHECK(summarize(samples).value().p99 == p99);
    }
}

TEST_CASE("bench: times have three digits and the unit that suits them") {
    CHECK(time_text(1.1e-7) == "0.110 µs");
    CHECK(time_text(86e-6) == "86.0 µs");
    CHECK(time_text(99.97e-6) == "100 µs");
    CHECK(time_text(999.7e-6) == "1.00 ms");
    CHECK(time_text(12.34) == "12.3 s");
}

TEST_CASE("bench: ratios are to the fastest peer that has a time, and never to the floor") {
    const Results results = results_with_peer("slow");
    const std::string table = table_of(results);
    CHECK_THAT(table, Contains("50.0x           250x     2.00x\n"));
    CHECK_THAT(table, Contains("hung: after 10s"));
    CHECK(results.comparisons[0].fastest_peer()->launcher == "quick");
    CHECK(results.comparisons[0].fastest_peer("PMIx")->launcher == "slow");
    CHECK_THAT(json_of(results), Contains("\"to_floor\": 2.0") && Contains("\"seconds\": null"));
}

TEST_CASE("bench: a name stays text in every report") {
    const Results results = results_with_peer("<b>&\"é\xff\x1b");
    CHECK_THAT(svg_of(results), Contains("&#60;b&#62;&#38;\"é\xef\xbf\xbd") && !Contains("\x1b"));
    CHECK_THAT(json_of(results), Contains("<b>&\\\"é\xef\xbf\xbd\\u001b"));
    CHECK_THAT(table_of(results), !Contains("\x1b"));
}

TEST_CASE("bench: options multiply into cases") {
    std::vector<std::string> titles;
    for (const Case& what : parse_settings({"--works=fence,modex", "--ranks", "2", "--bytes", "8,9",
                                            "--hosts", "local", "--hosts", "a,b,c[1-2]"})
                                .cases())
        titles.push_back(what.title());
    CHECK(join(titles, "; ") == "fence, 2 ranks; modex 8 B, 2 ranks; modex 9 B, 2 ranks; "
                                "fence, 2 ranks on a,b; modex 8 B, 2 ranks on a,b; "
                                "modex 9 B, 2 ranks on a,b");
}

TEST_CASE("bench: a wrong option is named") {
    CHECK_THROWS_WITH(parse_settings({"--rank", "2"}), Contains("did you mean '--ranks'"));
    CHECK_THROWS_WITH(parse_settings({"--works", "fense"}), Contains("did you mean 'fence'"));
    CHECK_THROWS_WITH(parse_settings({"--ranks", "2,0"}), Contains("--ranks: '0' is not"));
    CHECK_THROWS_WITH(parse_settings({"--bytes", "99999999999"}), Contains("from 1 to 16777216"));
    CHECK_THROWS_WITH(parse_settings({"--budget", "soon"}), Contains("not a time"));
    CHECK_THROWS_WITH(parse_settings({"--json"}), "--json takes FILE");
    CHECK_THROWS_WITH(parse_settings({"--quiet=1"}), "--quiet takes no value");
}

TEST_CASE("bench: ranks are spread evenly, and a local job does not see the allocation") {
    const Launcher hydra{"hydra", Launcher::Family::hydra, {"mpiexec"}};
    const Environment allocation{{"SLURM_JOB_ID", "7"}};
    const Command spread = hydra.command({Work::launch, 5, {"a", "b"}}, {"true"}, allocation);
    CHECK(join(spread.words, " ") == "mpiexec -n 5 -hosts a:3,b:2 true");
    CHECK(spread.environment == allocation);
    CHECK(hydra.command({Work::launch, 5}, {"true"}, allocation).environment.empty());
}
