// The other suites trust the harness to notice leftovers, so that is shown here.

#include "harness/sandbox.hpp"

namespace jobshell::test {

TEST_CASE("the harness passes input, output and status") {
    Sandbox box;
    const Result result = box.run({"sh", "-c", "cat; echo oops >&2; kill -TERM $$"}, "text");
    CHECK(result.out == "text");
    CHECK(result.err == "oops\n");
    CHECK(result.status == 143);
    CHECK(box.leftovers() == "");
}

TEST_CASE("the harness sees a process that left its session and its environment") {
    Sandbox box;
    box.bash("setsid env -i sleep 1000 &");
    CHECK_FALSE(box.processes().empty());
}

TEST_CASE("the harness sees each node's shared memory", "[anywhere]") {
    const Sandbox box;
    CHECK(shared_memory_directories().size() == (in_cluster() ? 5 : 1));
}

} // namespace jobshell::test
