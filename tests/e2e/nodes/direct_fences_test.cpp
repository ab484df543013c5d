// Fences that ranks pass in datagrams. Each job here has two ranks on each of n1 to n4.

#include "harness/job.hpp"
#include "harness/machine.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

// The second line that begins with "Udp:" has the node's counters, and InDatagrams is the first.
uint64_t datagrams_received_beside(pid_t pid) {
    const std::string counters = proc_file(pid, "net/snmp");
    return std::stoull(counters.substr(counters.rfind("\nUdp: ") + 6));
}

// The shells' probes alone are fewer.
void await_direct_fences(Process& root) {
    root.wait_for_out("ready", 8);
    const pid_t pid = pid_of(root, 7);
    const uint64_t enough = datagrams_received_beside(pid) + 100;
    root.wait_until([&] { return datagrams_received_beside(pid) >= enough; }, "direct fences");
}

} // namespace

TEST_CASE("datagrams stay inside -o ports, and a job that finds none free still fences",
          "[cluster]") {
    Job job(FrontEnd::native);
    const Words one_port{"-o", "ports=20110-20110"};
    Process first = job.start(job.acting(8, "init ready loop", one_port));
    await_direct_fences(first);
    const Words sockets = lines(job.bash("for n in 1 2 3 4; do ss -N n$n -Huan; done").out);
    CHECK(sockets.size() == 4);
    for (const std::string& socket : sockets)
        CHECK_THAT(socket, Contains(":20110 "));
    CHECK(job.act(8, "init loop=50 finalize", one_port).status == 0);
    first.signal(SIGTERM);
    CHECK(first.wait().status == 128 + SIGTERM);
}

TEST_CASE("direct fences go on after Ctrl-Z", "[cluster]") {
    Job job(FrontEnd::native);
    // With a parent in its session, as an orphaned process group cannot be stopped.
    Process caller =
        job.start(Words{"bash", "-c", R"(set -m; "$@" & echo $! > pid; set +m; wait $!)", "bash"} +
                  job.acting(8, "init ready loop"));
    await_direct_fences(caller);
    job.bash("kill -TSTP $(< pid)");
    const pid_t root = std::stoi(job.bash("cat pid").out);
    for (int rank = 0; rank <= 8; ++rank) {
        const pid_t pid = rank < 8 ? pid_of(caller, rank) : root;
        caller.wait_until([&] { return proc_status(pid, "State").starts_with('T'); }, "a stop");
    }
    kill(root, SIGCONT);
    await_direct_fences(caller);
    kill(root, SIGTERM);
    CHECK(caller.wait().status == 128 + SIGTERM);
}

TEST_CASE("a rank that is stopped amid direct fences is named, and so is one that is killed",
          "[cluster]") {
    const int rank = GENERATE(0, 7); // on the node that releases the others, and on a leaf
    Job job(FrontEnd::native);
    Process root = job.start(job.acting(8, "init ready loop", {"-o", "fence-warn=1s"}));
    await_direct_fences(root);
    kill(pid_of(root, rank), SIGSTOP);
    root.wait_for_err("pid " + std::to_string(pid_of(root, rank)));
    kill(pid_of(root, rank), SIGCONT);
    await_direct_fences(root);
    kill(pid_of(root, rank), SIGKILL);
    const Result result = root.wait();
    CHECK(result.status == 128 + SIGKILL);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(rank) + " was killed"));
}

TEST_CASE("after many fences, a rank that leaves is named and fence-timeout holds", "[cluster]") {
    Job job(FrontEnd::native);
    const Result left = job.act(8, "init loop=50 5:finalize 5:exit=0 fence");
    CHECK(left.status != 0);
    CHECK_THAT(own_words(left.err), Contains(job.name_of(5)));
    const Result late = job.act(8, "init loop=50 5:sleep fence", {"-o", "fence-timeout=2s"});
    CHECK(late.status == 124);
    CHECK_THAT(own_words(late.err), Contains("fence-timeout"));
}

} // namespace jobshell::test
