// PMI-1 on the wire, spoken by bash; PMI-2, by Slurm's library; and MPICH behind wrappers.

#include "harness/job.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

// `ask LINE` prints the reply; `field NAME` picks a value out of one.
const std::string client = R"sh(
    ask() { echo "$*" >&$PMI_FD; read -r -u $PMI_FD reply; echo "$reply"; }
    field() { grep -oP " $1=\K\S*"; }
)sh";

const std::string attached_client = client + R"sh(
    ask cmd=init pmi_version=1 pmi_subversion=1 > /dev/null
    kvs=$(ask cmd=get_my_kvsname | field kvsname)
    trap 'ask cmd=finalize > /dev/null' EXIT
)sh";

Result converse(Job& job, int ranks, const std::string& text, const Words& options = {}) {
    return job.run(job.running_bash(ranks, attached_client + text, options));
}

Mpi each_mpich() {
    return each_mpi_of({"mpich4", "mpich5", "impi"});
}

} // namespace

TEST_CASE("PMI-1 answers as version 1.1 and states its limits") {
    Job job(FrontEnd::pmi);
    const Words replies = lines(job.run(job.running_bash(1, client + R"(
        ask cmd=init pmi_version=1 pmi_subversion=2; ask cmd=get_maxes; ask cmd=finalize)"))
                                    .out);
    REQUIRE(replies.size() == 3);
    CHECK_THAT(replies[0], Contains("cmd=response_to_init") && Contains("pmi_version=1") &&
                               Contains("pmi_subversion=1") && Contains("rc=0"));
    CHECK_THAT(replies[1], Contains("keylen_max=256") && Contains("vallen_max=1024"));
    CHECK_THAT(replies[2], Contains("cmd=finalize_ack"));
}

TEST_CASE("PMI-1 tells each rank its app, the size and the mapping", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Words task{"bash", "-c", attached_client + R"sh(
        echo $PMI_RANK/$PMI_SIZE $(ask cmd=get_universe_size | field size) \
             $(ask cmd=get kvsname=$kvs key=PMI_process_mapping | field value) \
             app $(ask cmd=get_appnum | field appnum))sh"};
    const Result result = job.run(job.launcher(4) + Words{"--universe-size", "4", "-n", "3"} +
                                  task + Words{":", "-n", "1"} + task);
    const std::string mapping = job.across_nodes ? "(vector,(0,2,2))" : "(vector,(0,1,4))";
    CHECK(sorted_lines(result.out) ==
          from_each_rank(3, "#/4 4 " + mapping + " app 0") + Words{"3/4 4 " + mapping + " app 1"});
}

TEST_CASE("PMI-1 carries the longest key and value between ranks", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Result result = converse(job, 4, R"sh(
        long() { printf %0$1d $2; }
        other=$(((PMI_RANK + 2) % 4))
        ask cmd=put kvsname=$kvs key=$(long 255 $PMI_RANK) value=a=$(long 1021 $PMI_RANK) | field rc
        ask cmd=barrier_in > /dev/null
        [ "$(ask cmd=get kvsname=$kvs key=$(long 255 $other) | field value)" = a=$(long 1021 $other) ])sh");
    CHECK(result.status == 0);
    CHECK(lines(result.out) == Words(4, "0"));
}

TEST_CASE("PMI-1 takes a request in pieces, and two at once") {
    Job job(FrontEnd::pmi);
    const Result result = converse(job, 1, R"(
        printf 'cmd=get_appnum\ncmd=get_univ' >&$PMI_FD
        read -r -u $PMI_FD first
        echo $first | field appnum
        ask erse_size | field size)",
                                   {"--universe-size", "1"});
    CHECK(result.out == "0\n1\n");
}

TEST_CASE("PMI-1 answers with an error what it cannot give", "[anywhere]") {
    const std::string request =
        GENERATE("cmd=get kvsname=$kvs key=PMI_hwloc_xmlfile",
                 "cmd=publish_name service=a port=$(printf %01025d 1)", "cmd=lookup_name service=a",
                 "cmd=unpublish_name service=a");
    Job job(FrontEnd::pmi);
    const Words codes = lines(converse(job, 1, "ask " + request + " | field rc").out);
    REQUIRE(codes.size() == 1);
    CHECK(codes[0] != "0");
}

TEST_CASE("PMI-1 refuses a key or value past its limit") {
    const std::string pair =
        GENERATE("key=$(printf %0257d 1) value=v", "key=k value=$(printf %01025d 1)");
    Job job(FrontEnd::pmi);
    const Result result =
        converse(job, 1, "[ \"$(ask cmd=put kvsname=$kvs " + pair + " | field rc)\" = 0 ]");
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains("rank 0"));
}

TEST_CASE("a malformed or oversized PMI line ends the job and names the rank", "[anywhere]") {
    const std::string sender =
        GENERATE("echo nonsense", "echo cmd=no_such_command", "echo cmd=put",
                 R"(printf 'cmd=\0\377\033[2J\n')", "printf cmd=put%05000d 1", "yes | tr -d '\\n'");
    Job job(FrontEnd::pmi);
    const Result result =
        converse(job, 4, "[ $PMI_RANK != 3 ] || " + sender + " >&$PMI_FD; exec sleep 1000");
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)) && Contains("PMI"));
    CHECK_THAT(result.err, !Contains("\033"));
}

TEST_CASE("a rank that never reads its PMI replies does not hang the shell") {
    Job job(FrontEnd::pmi);
    const Result result =
        job.run(job.running_bash(1, attached_client + "exec yes cmd=get_maxes >&$PMI_FD"));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains("keeps sending PMI requests"));
}

TEST_CASE("a PMI version that is not served is refused by name", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Result result = job.run(
        job.running_bash(1, client + "ask cmd=init pmi_version=3 pmi_subversion=0; exit 3"));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains("PMI-3") && Contains("rank 0"));
}

TEST_CASE("memory follows a PMI key's last value, not every put", "[cluster][release]") {
    Job job(FrontEnd::pmi);
    const Result result = converse(job, 4, R"sh(
        size() { grep -oP 'VmHWM:\s*\K\d+' /proc/$PPID/status; }
        before=$(size)
        yes "cmd=put kvsname=$kvs key=k$PMI_RANK value=$(printf %01000d 1)" | head -20000 >&$PMI_FD &
        head -20000 <&$PMI_FD > /dev/null
        ask cmd=barrier_in > /dev/null
        echo $(($(size) - before)))sh");
    REQUIRE(lines(result.out).size() == 4);
    for (const std::string& kilobytes : lines(result.out))
        CHECK(std::stoi(kilobytes) < 10'000);
}

TEST_CASE("PMI-2 serves Slurm's client library", "[anywhere]") {
    const std::string mode = GENERATE("keys", "node_attributes", "ring", "names");
    Job job;
    const Result result = job.run(job.command(4, {"pmi2_probe", mode}));
    CHECK(result.status == 0);
    CHECK(own_words(result.err) == "");
}

TEST_CASE("PMI-2 tells each rank its app, the universe and the mapping", "[anywhere]") {
    Job job;
    const Result result =
        job.run(job.launcher(4) + Words{"--universe-size", "9", "-n", "3", "pmi2_probe", "describe",
                                        ":", "-n", "1", "pmi2_probe", "describe"});
    const std::string rest = std::string(", universe 9, mapping (vector,") +
                             (job.across_nodes ? "(0,2,2))" : "(0,1,4))");
    CHECK(sorted_lines(result.out) ==
          from_each_rank(3, "rank # of 4 in app 0" + rest) + Words{"rank 3 of 4 in app 1" + rest});
}

TEST_CASE("PMI-2 spawns a job with a key space of its own", "[anywhere]") {
    Job job;
    const Result result = job.run(job.command(2, {"pmi2_probe", "spawn"}));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(2, "child # of 2 in app # got a;b"));
}

TEST_CASE("a PMI-2 abort names the rank and gives its message", "[anywhere]") {
    Job job;
    const Result result = job.run(job.command(4, {"pmi2_probe", "aborts"}));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)) && Contains("out of ideas"));
}

TEST_CASE("a malformed PMI-2 message ends the job and names the rank") {
    const std::string message =
        GENERATE("twelve", "5     cmd=x", "6     cmd=x;", "12    cmd=kvs-put;", "10    cmd=spawn;");
    Job job(FrontEnd::pmi);
    const Result result = job.run(
        job.running_bash(1, client + "ask cmd=init pmi_version=2 pmi_subversion=0; printf '" +
                                message + "' >&$PMI_FD; exec sleep 1000"));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains("rank 0") && Contains("PMI-2"));
}

TEST_CASE("PMI-2 serves a job that was joined under srun", "[cluster]") {
    Job job;
    const Result result = job.run({"srun", "--mpi=pmi2", "-N2", "--ntasks-per-node=1",
                                   jobshell_path(), "--join", "--ppn", "2", "pmi2_probe", "keys"});
    CHECK(result.status == 0);
}

TEST_CASE("--join speaks PMI-2 to a launcher that refuses PMI-1") {
    Job job(FrontEnd::pmi);
    // It answers the first request itself, and then relays to the outer jobshell.
    const std::string launcher = R"py(
import os, select, socket, subprocess, sys
outer = socket.socket(fileno=int(os.environ["PMI_FD"]))
ours, theirs = socket.socketpair()
os.environ["PMI_FD"] = str(theirs.fileno())
task = subprocess.Popen(sys.argv[1:], pass_fds=[theirs.fileno()])
assert b"pmi_version=1" in ours.recv(100)
ours.send(b"cmd=response_to_init rc=-1 pmi_version=2 pmi_subversion=0\n")
data = b""
while b"finalize-response" not in data:
    source = select.select([ours, outer], [], [])[0][0]
    data = source.recv(4096)
    (outer if source is ours else ours).sendall(data)
sys.exit(task.wait()))py";
    const Result result =
        job.run(job.command(1, {"/usr/bin/python3", "-Sc", launcher, jobshell_path(), "--join",
                                "-n", "2", "echo", "hello"}));
    CHECK(result.status == 0);
    CHECK(result.out == "hello\nhello\n");
}

TEST_CASE("MPICH finds its launcher when a wrapper has taken PMI_FD away", "[anywhere][mpi]") {
    const Words wrapper = GENERATE(
        Words{"/usr/bin/python3", "-Sc", "import subprocess, sys; subprocess.run(sys.argv[1:])"},
        Words{"bash", "-c", R"(exec 3> /dev/null; "$@")", "bash"});
    Job job;
    const Result result =
        job.run(job.command(3, wrapper + Words{each_mpich().program("dynamic"), "world"}));
    CHECK(result.status == 0);
    CHECK(result.out ==
          (job.across_nodes ? "3 ranks, 2 here\npassed\n" : "3 ranks, 3 here\npassed\n"));
}

// In the cluster only because it takes root.
TEST_CASE("PMI_PORT answers the job's user and no other", "[cluster]") {
    Job job(FrontEnd::pmi, Job::Place::this_node);
    const Result result = job.run(job.running_bash(1, R"sh(
        call='exec 4<> /dev/tcp/${PMI_PORT/://}; echo cmd=initack pmiid=$PMI_ID >&4
              read -r -u 4 reply; echo ${reply:-nothing}'
        setpriv --reuid 65534 bash -c "$call"
        bash -c "$call")sh"));
    CHECK(result.out == "nothing\ncmd=initack\n");
}

TEST_CASE("an MPI program that an MPICH rank starts fails at once, and the job goes on", "[mpi]") {
    const std::string redirection = GENERATE("", " 3>&-");
    const std::string program = each_mpich().program("dynamic");
    Job job;
    const Result result =
        job.run(job.command(2, {"env", program, "runs_command", program + " world" + redirection}));
    CHECK(result.status == 0);
    CHECK_THAT(result.out, Contains("command failed\npassed\n"));
    CHECK_THAT(own_words(result.err), Contains(job.name_of(0)) && Contains("second MPI program"));
}

TEST_CASE("MPICH gets the node's topology behind a wrapper too", "[mpi]") {
    Job job;
    const Result result = job.run(
        job.running_bash(2, mpi("mpich5").program() +
                                " hello && test -s /dev/shm/${JOBSHELL_TMPDIR##*/}/topology.xml"));
    CHECK(result.status == 0);
}

TEST_CASE("a task may run one PMI program after another") {
    Job job(FrontEnd::pmi);
    const Result result = job.run(job.running_bash(
        2,
        "actor.pmi init modex && actor.pmi init finalize && pmi2_probe keys && pmi2_probe ring"));
    CHECK(result.status == 0);
    CHECK(result.err == "");
}

TEST_CASE("a segment that a dead rank had told nobody of is removed, and no other") {
    Job job(each_front_end());
    // One is from before the job, and one is held by a process outside it.
    job.bash("touch /dev/shm/mpich_shar_tmpBefore; sleep 0.02");
    Process holder = job.start({"bash", "-c", await("go") + R"(
        exec 3> /dev/shm/ucx_shm_posix_held; touch held; exec sleep 1000)"});
    const Words task{"bash", "-c",
                     "touch go /dev/shm/{mpich_shar_tmpAb12Cd,ucx_shm_posix_1a2b}; " +
                         await("held") + "; exec \"$@\"",
                     "bash"};
    CHECK(job.run(job.command(1, task + job.actor("init exit=5"))).status == 5);
    holder.signal(SIGKILL);
    holder.wait();
    CHECK(job.bash("cd /dev/shm; ls; rm mpich_shar_tmpBefore ucx_shm_posix_held").out ==
          "mpich_shar_tmpBefore\nucx_shm_posix_held\n");
}

} // namespace jobshell::test
