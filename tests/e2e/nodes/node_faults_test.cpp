// Hosts, shells and links that fail. Each job here has two ranks on each of n1 to n4.

#include "harness/job.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

// Drops a node's traffic, with no word to either end, while it lives.
class CutLink {
public:
    explicit CutLink(std::string node) : node_(std::move(node)) { set("down"); }
    ~CutLink() { set("up"); }

private:
    void set(const std::string& state) {
        CHECK(box_.run({"cluster-link", node_, state}).status == 0);
    }

    Sandbox box_;
    std::string node_;
};

void on_n3(Job& job, const std::string& bash_text) {
    job.wrap_shells("if [ $HOSTNAME = n3 ]; then\n" + bash_text + "\nfi\nexec \"$@\"");
}

void expect_failure_naming(const Result& result, const std::string& host, int status = 125) {
    CHECK(result.status == status);
    CHECK_FALSE(result.signalled);
    CHECK_THAT(own_words(result.err), Contains(host));
}

const Words impatient{"-o", "connect-timeout=3s"};

// The root listens until n3 has joined, which is when the file "go" appears. "root" gets the path
// by which bash reaches it.
void hold_back_n3(Job& job) {
    on_n3(job, "echo /dev/tcp/head/${3%%@*} > port; mv port root; " + await("go"));
}

} // namespace

TEST_CASE("an unknown host is named", "[cluster]") {
    Job job;
    const Result result =
        job.jobshell({"-H", "n1,nowhere", "-o", "connect-timeout=1h", "-n", "2", "sleep", "1000"});
    expect_failure_naming(result, "nowhere");
    CHECK(result.status == 125);
}

TEST_CASE("an unreachable host is named after connect-timeout", "[cluster]") {
    const CutLink cut("n3");
    Job job;
    const Result result = job.act(8, "init fence", impatient);
    expect_failure_naming(result, "n3");
    CHECK(result.status == 125);
}

TEST_CASE("a host where jobshell does not start is named at once", "[cluster]") {
    const std::string instead = GENERATE("exec /no/jobshell", "exit 0");
    Job job;
    on_n3(job, instead);
    expect_failure_naming(job.act(8, "init fence", {"-o", "connect-timeout=1h"}), "n3");
}

TEST_CASE("a jobshell of another version is named", "[cluster]") {
    Job job;
    // n3's shell is sent to a port that greets it as a later jobshell would.
    job.write("later_root.py", R"(
import socket, subprocess, sys
with socket.create_server(("127.0.0.1", 0)) as server:
    address = f"{server.getsockname()[1]}@127.0.0.1"
    shell = subprocess.Popen([*sys.argv[1:3], address, *sys.argv[4:]])
    link, _ = server.accept()
    link.sendall(b"jobshell-link-9" + bytes(48))
    sys.exit(shell.wait())
)");
    on_n3(job, R"(exec /usr/bin/python3 later_root.py "$@")");
    const Result result = job.act(8, "init fence", {"-o", "connect-timeout=1h"});
    expect_failure_naming(result, "n3");
    CHECK_THAT(own_words(result.err), Contains("version"));
}

// Each node has a /dev/shm of its own.
TEST_CASE("a program or directory that one node lacks is named with that node", "[cluster]") {
    const auto [arguments, status] =
        GENERATE(table<Words, int>({{{"/dev/shm/here/sleep", "1000"}, 127},
                                    {{"--wdir", "/dev/shm/here", "sleep", "1000"}, 125}}));
    Job job;
    job.bash("mkdir /dev/shm/here; cp /bin/sleep /dev/shm/here");
    const Result result = job.jobshell(Words{"-H", "head,n2", "-n", "2"} + arguments);
    expect_failure_naming(result, "n2", status);
    CHECK_THAT(result.err, Contains("/dev/shm/here"));
    job.bash("rm -r /dev/shm/here");
}

TEST_CASE("a killed shell ends the job and its host is named", "[cluster]") {
    const int rank = GENERATE(0, 7); // on a node with children in the tree, and on a leaf
    Job job(each_front_end());
    Process root = job.start(job.acting(8, "child litter init modex ready 3:sleep fence"));
    root.wait_for_out("ready", 8);
    kill(std::stoi(proc_status(pid_of(root, rank), "PPid")), SIGKILL);
    expect_failure_naming(root.wait(), job.host_of(rank));
}

TEST_CASE("a silent link ends the job on both sides of it", "[cluster]") {
    const int rank = GENERATE(0, 7);
    Job job;
    Process root =
        job.start(job.acting(8, "child litter init ready loop", {"-o", "link-timeout=2s"}));
    root.wait_for_out("ready", 8);
    const CutLink cut(job.host_of(rank));
    const Result result = root.wait();
    INFO(result.err);
    expect_failure_naming(result, job.host_of(rank));
    CHECK(job.leftovers() == "");
}

TEST_CASE("a job that is idle or stopped for longer than link-timeout lives on", "[cluster]") {
    const bool stopped = GENERATE(false, true);
    Job job;
    // With a parent in its session, as an orphaned process group cannot be stopped.
    Process caller = job.start(
        Words{"bash", "-c", R"(set -m; "$@" & echo $! > pid; set +m; wait $!)", "bash"} +
        job.acting(8, "init ready await=go fence finalize say=done", {"-o", "link-timeout=2s"}));
    caller.wait_for_out("ready", 8);
    job.bash(stopped ? "kill -TSTP $(< pid); sleep 3; kill -CONT $(< pid)" : "sleep 3");
    job.write("go", "");
    const Result result = caller.wait();
    CHECK(occurrences(result.out, "done") == 8);
    CHECK(own_words(result.err) == "");
}

TEST_CASE("a signal while shells are joining ends the job", "[cluster]") {
    const int number = GENERATE(SIGINT, SIGKILL);
    Job job;
    hold_back_n3(job);
    Process root = job.start(job.acting(8, "init fence finalize"));
    job.bash(await("root"));
    root.signal(number);
    CHECK(root.wait().status == 128 + number);
    job.write("go", "");
}

TEST_CASE("strangers at the root's port are dropped and the job goes on", "[cluster]") {
    Job job;
    hold_back_n3(job);
    job.script("stranger", await("root") + R"(
        trap '' PIPE
        send() { exec {fd}<> $(< root) || exit; cat >&$fd; }
        send < /dev/null
        send < <(printf 'GET / HTTP/1.0\r\n\r\n')
        send < <(printf '\xff%.0s' {1..64})
        send < <(head -c 64 /dev/zero)
        send < <(printf jobshell-link-2; yes | head -c 100000)
        echo sent
        )" + await("ended"));
    Process root = job.start(job.acting(8, "init modex finalize"));
    Process stranger = job.start({"./stranger"});
    stranger.wait_for_out("sent");
    job.write("go", "");
    CHECK(root.wait().status == 0);
    job.write("ended", "");
    stranger.wait();
}

TEST_CASE("a shell without the job's secret is dropped and the job goes on", "[cluster]") {
    Job job;
    // The impostor is a real shell with the right arguments and the secret of an earlier job.
    on_n3(job, R"(head -n 1 > secret; exit 1)");
    job.act(8, "init fence finalize");
    REQUIRE(job.read("secret").size() >= 32);
    on_n3(job, R"("$@" < secret; echo $? > impostor)");
    CHECK(job.act(8, "init modex finalize").status == 0);
    CHECK(job.read("impostor") != "0\n");
}

TEST_CASE("the secret is in no command line and reaches no task", "[cluster]") {
    Job job;
    on_n3(job, R"(read -r line; echo "$line" > secret; exec "$@" < <(echo "$line"; exec cat))");
    const Result result =
        job.run(job.running_bash(8, await("secret") + "; env; cat /proc/[0-9]*/cmdline; true"));
    CHECK(result.status == 0);
    const std::string secret = lines(job.read("secret")).at(0);
    REQUIRE(secret.size() >= 32);
    CHECK(occurrences(result.out, secret) == 0);
}

// With a fan-out of two, n2 is below n1.
TEST_CASE("a shell that dies before it has reached its parent is named at once", "[cluster]") {
    Job job;
    job.wrap_shells("[ $HOSTNAME != n1 ] || " + await("go") + R"(
        [ $HOSTNAME != n2 ] || echo $$ > pid
        exec "$@")");
    // With an agent, the root starts n2 without waiting for n1.
    job.environment["OMPI_MCA_plm_rsh_agent"] =
        job.script("agent", R"(exec ssh "$1" "exec ${*:2}")");
    Process root = job.start(job.acting(8, "init fence", {"-o", "connect-timeout=1h"}));
    // It has said hello once the root has taken more than the link's greeting and proof from it.
    job.bash(await("pid") + R"(
        until nsenter -n -t $(< pid) ss -Htip | grep -A 1 "pid=$(< pid)," | grep -Eq 'bytes_acked:(1[2-9].|[2-9]..)'
        do sleep 0.01; done
        kill -KILL $(< pid))");
    expect_failure_naming(root.wait(), "n2");
    job.write("go", "");
}

TEST_CASE("a suspended job whose root vanishes leaves its nodes", "[cluster]") {
    Job job;
    Process caller =
        job.start(Words{"bash", "-c", R"(set -m; "$@" & echo $! > pid; set +m; wait $!)", "bash"} +
                  job.acting(2, "ready sleep", {"-o", "link-timeout=5s"}));
    caller.wait_for_out("ready", 2);
    const pid_t task = pid_of(caller, 0);
    job.bash(await("pid") + "; kill -TSTP $(< pid)");
    caller.wait_until([&] { return proc_status(task, "State").starts_with("T"); }, "the stop");
    const CutLink cut("n1");
    caller.wait_until([&] { return kill(task, 0) != 0; }, "the node to give up");
    job.bash("kill -CONT $(< pid)");
    CHECK_THAT(own_words(caller.wait().err), Contains("n1"));
}

TEST_CASE("silent callers do not use up the root's descriptors", "[cluster]") {
    Job job;
    hold_back_n3(job);
    Process root =
        job.start(Words{"prlimit", "--nofile=80"} + job.acting(8, "init fence finalize"));
    Process strangers = job.start(
        {"bash", "-c",
         await("root") + "; for i in {1..120}; do exec {fd}<> $(< root); done; echo in; " +
             await("ended")});
    strangers.wait_for_out("in");
    job.write("go", "");
    CHECK(root.wait().status == 0);
    job.write("ended", "");
    strangers.wait();
}

} // namespace jobshell::test
