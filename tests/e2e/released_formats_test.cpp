// tests/fixtures has files that a released version read or wrote. They are never edited.

#include "harness/sandbox.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

using namespace jobshell::test;
using Json = nlohmann::json;
using Keys = std::set<std::string>;

namespace {

const std::string fixtures = TESTS_SOURCE_DIR "/fixtures/0.1.0";

// Where `now` lacks something of `then`; empty if nowhere. Values under the `varying` keys need
// only be of the same kind, and a list may have grown.
std::string first_loss(const Json& then, const Json& now, const Keys& varying) {
    if (then.is_primitive() || then.type() != now.type())
        return then == now ? "" : ": " + then.dump() + " became " + now.dump();
    if (then.is_array()) {
        auto next = now.begin();
        for (size_t index = 0; index < then.size(); ++index, ++next) {
            next = std::find_if(next, now.end(), [&](const Json& item) {
                return first_loss(then[index], item, varying).empty();
            });
            if (next == now.end())
                return ": lost " + then[index].dump();
        }
        return "";
    }
    for (const auto& [key, value] : then.items()) {
        if (!now.contains(key))
            return ": lost " + key;
        if (varying.contains(key) && value.type_name() == std::string(now[key].type_name()))
            continue;
        if (std::string loss = first_loss(value, now[key], varying); !loss.empty())
            return loss.insert(0, "/" + key);
    }
    return "";
}

std::string loss_since(const std::string& fixture, const std::string& now, const Keys& varying) {
    return first_loss(Json::parse(jobshell::read_file(fixtures + "/" + fixture, 1 << 20)),
                      Json::parse(now), varying);
}

} // namespace

TEST_CASE("version 0.1's config and personality give all of its plan") {
    Sandbox box;
    const Result result =
        box.bash("cd $1; jobshell --config config.toml -o mpi=site --dry-run=json "
                 "-H a:2,b:2 --map-by node --wdir / -x A=1 -n 3 /usr/bin/true one",
                 {fixtures});
    REQUIRE(result.status == 0);
    CHECK(loss_since("dry-run.json", result.out,
                     {"start_commands", "front_ends_reason", "config_files", "origin"}) == "");
}

TEST_CASE("a report has all that version 0.1's had") {
    Sandbox box;
    box.jobshell({"-n", "2", "--keep-going", "--report", "report.json", "sh", "-c",
                  "exit $((JOBSHELL_RANK * 3))"});
    CHECK(loss_since("report.json", box.read("report.json"),
                     {"job_id", "cause", "host", "pid", "start_time", "wall_seconds",
                      "user_seconds", "system_seconds", "peak_memory_bytes"}) == "");
}

TEST_CASE("a benchmark's result has all that version 0.1's had") {
    Sandbox box;
    box.run({"jobshell-bench", "--only=jobshell-native,floor", "--works=fence", "--ranks=2",
             "--turns=1", "--budget=5ms", "--time-limit=100s", "--json=bench.json"});
    CHECK(loss_since("bench.json", box.read("bench.json"),
                     {"jobshell", "command", "date", "machine", "batch", "samples", "min", "median",
                      "mean", "p99", "to_floor"}) == "");
}
