#include "shell/node/orphan_sweep.hpp"

#include <catch2/catch.hpp>
#include <sys/wait.h>

using namespace jobshell;

TEST_CASE("a daemon that detaches just after its task has succeeded is named", "[node]") {
    const bool tasks_succeeded = GENERATE(true, false);
    EventLoop loop;
    Guardian guardian;
    Children children(loop, guardian);
    const pid_t busy = fork();
    REQUIRE(busy >= 0);
    for (const volatile bool spins = busy == 0; spins;) {
    }

    int sweeps = 0;
    std::vector<std::string> named;
    const OrphanSweep sweep(loop, children,
                            {.tasks_succeeded = tasks_succeeded,
                             .is_ours = [&](pid_t pid) { return pid == busy && ++sweeps > 0; },
                             .is_daemon = [&](pid_t /*pid*/) { return sweeps > 1; }},
                            [&](const OrphanSweep::Outcome& outcome) {
                                named = outcome.killed_daemons;
                                loop.stop();
                            });
    loop.run();
    int status = 0;
    REQUIRE(waitpid(busy, &status, 0) == busy);
    CHECK(WTERMSIG(status) == SIGKILL);
    CHECK(named.size() == (tasks_succeeded ? 1 : 0));
}
