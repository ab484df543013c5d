// Starting a job on the cluster's real Slurm and sshd.

#include "harness/job.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

const Words salloc{"salloc", "--quiet", "--nodes=4", "--ntasks-per-node=2"};

Words two_ranks_on_each_node() {
    Words places;
    for (int rank = 0; rank < 8; ++rank)
        places.push_back("rank " + std::to_string(rank) + " on n" + std::to_string(rank / 2 + 1) +
                         " with 2");
    return places;
}

Words where_ranks_are() {
    return {each_mpi_of({"ompi4.1", "mpich4"}).program(), "where"};
}

void forbid_ssh(Job& job) {
    job.script("bin/ssh", "echo ssh was used >&2; exit 255");
}

Words each_outer_launcher() {
    return GENERATE(Words{"srun", "--nodes=4", "--mpi=pmi2"},
                    Words{"srun", "--nodes=4", "--mpi=pmix"},
                    Words{mpi("mpich4").launcher, "-hosts", "n1,n2,n3,n4", "-ppn", "1"},
                    Words{mpi("ompi4.1").launcher, "--allow-run-as-root", "--host", "n1,n2,n3,n4"});
}

} // namespace

TEST_CASE("a job fills its salloc allocation", "[cluster]") {
    Job job;
    forbid_ssh(job);
    const Result result = job.run(salloc + Words{"jobshell"} + where_ranks_are());
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == two_ranks_on_each_node());
    CHECK(own_words(result.err) == "");
}

TEST_CASE("a job fills its sbatch allocation", "[cluster]") {
    Job job;
    forbid_ssh(job);
    job.script("batch", R"(jobshell "$@" > out; echo $? > ended; mv ended status)");
    REQUIRE(
        job.run(Words{"sbatch", "--nodes=4", "--ntasks-per-node=2", "batch"} + where_ranks_are())
            .status == 0);
    job.bash(await("status") + "; cat slurm-*.out");
    CHECK(job.read("status") == "0\n");
    CHECK(sorted_lines(job.read("out")) == two_ranks_on_each_node());
}

TEST_CASE("a job fills its host file over ssh", "[cluster]") {
    Job job;
    job.write("hosts", "n1:2\nn2 slots=2\nn[3-4]:2\n");
    const Result result = job.jobshell(Words{"-f", "hosts"} + where_ranks_are());
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == two_ranks_on_each_node());
}

TEST_CASE("the node that jobshell runs on may be any of the job's", "[cluster]") {
    const std::string hosts = GENERATE("head:2,n1:2,n2:2", "n1:2,n2:2,head:2");
    Job job(each_front_end(), Job::Place::this_node);
    const Result result = job.run(job.acting(6, "init loop=3 finalize", {"-H", hosts}));
    CHECK(result.status == 0);
    CHECK(result.err == "");
}

TEST_CASE("an MPI sees ranks that are dealt round the nodes", "[cluster]") {
    Job job;
    const Result result =
        job.jobshell(Words{"-H", "n2,n1", "--map-by", "node", "-n", "5"} + where_ranks_are());
    CHECK(sorted_lines(result.out) == Words{"rank 0 on n2 with 3", "rank 1 on n1 with 2",
                                            "rank 2 on n2 with 3", "rank 3 on n1 with 2",
                                            "rank 4 on n2 with 3"});
}

TEST_CASE("under Slurm, input, output and status are as on one node", "[cluster]") {
    Job job;
    const Result result =
        job.run(salloc + Words{"jobshell", "-l", "--stdin", "7", "sh", "-c", "! grep . || exit 5"},
                "text\n");
    CHECK(result.status == 5);
    CHECK(result.out == "7: text\n");
    CHECK_THAT(result.err, Contains("rank 7 on n4") && !Contains("srun:"));
}

TEST_CASE("under Slurm, a signal reaches every rank and a kill leaves nothing", "[cluster]") {
    Job job;
    const Words noting_pid{"sh", "-c", R"(echo $$ > pid; exec jobshell "$@")", "sh"};
    Process allocation =
        job.start(salloc + Words{"sh", "-c", "\"$@\"; " + await("checked"), "sh"} + noting_pid +
                  job.actor("block child litter init ready catch sleep"));
    allocation.wait_for_out("ready", 8);
    const pid_t shell = std::stoi(job.read("pid"));
    kill(shell, SIGUSR1);
    allocation.wait_for_out("caught", 8);
    kill(shell, SIGKILL);
    allocation.wait_until([&] { return kill(pid_of(allocation, 7), 0) != 0; }, "the ranks to end");
    job.write("checked", "");
    allocation.wait();
}

TEST_CASE("--join makes one job of the shells that another launcher started", "[cluster]") {
    Job job;
    const Result result = job.run(
        each_outer_launcher() + Words{jobshell_path(), "--join", "--ppn", "2"} + where_ranks_are());
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == two_ranks_on_each_node());
}

TEST_CASE("a joined job fails as one", "[cluster]") {
    Job job;
    const Result result =
        job.run(each_outer_launcher() + Words{jobshell_path(), "--join", "--ppn", "2"} +
                job.actor("init modex 7:exit=5 fence"));
    CHECK(result.status == 5);
    CHECK(occurrences(result.err, "rank 7 on n4") == 1);
}

TEST_CASE("--join with no outer launcher is an error") {
    Job job;
    const Result result = job.jobshell({"--join", "true"});
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("--join"));
}

TEST_CASE("without --join, each of a launcher's jobshells stays on its node", "[cluster]") {
    Job job;
    const Result result =
        job.run(each_outer_launcher() + Words{jobshell_path(), "-n", "2", "sh", "-c",
                                              "echo $(hostname) of $JOBSHELL_SIZE"});
    CHECK(sorted_lines(result.out) == Words{"n1 of 2", "n1 of 2", "n2 of 2", "n2 of 2", "n3 of 2",
                                            "n3 of 2", "n4 of 2", "n4 of 2"});
}

TEST_CASE("this machine is known by its address", "[cluster]") {
    Job job;
    forbid_ssh(job);
    const Result result =
        job.jobshell({"-H", "head-ib,frontend,10.88.0.254", "printenv", "JOBSHELL_LOCAL_SIZE"});
    CHECK(result.out == "3\n3\n3\n");
}

TEST_CASE("an agent replaces ssh, with its arguments, a user and a port", "[cluster]") {
    Job job;
    job.script("agent", R"(echo "${*:1:4}" > called; shift; exec ssh "$@")");
    job.write("hosts", "root@n2 port=22\n");
    job.environment.insert({{"OMPI_MCA_plm_rsh_agent", "./missing : ./agent"},
                            {"OMPI_MCA_plm_rsh_args", "--mine"},
                            {"OMPI_MCA_orte_default_hostfile", "hosts"}});
    CHECK(job.jobshell({"hostname"}).out == "n2\n");
    CHECK(job.read("called") == "--mine -p 22 root@n2\n");
}

TEST_CASE("--launcher fork starts every host's tasks here") {
    Job job;
    forbid_ssh(job);
    const Result result =
        job.jobshell({"--launcher", "fork", "-H", "a:2,b", "-l", "printenv", "JOBSHELL_NODE_ID"});
    CHECK(sorted_lines(result.out) == Words{"0: 0", "1: 0", "2: 1"});
}

TEST_CASE("every shell listens inside -o ports, and a used-up range is named", "[cluster]") {
    Job job;
    // The root listens until the last node has called, and so does that node's parent.
    job.script("bin/ssh",
               R"([[ $* == *" n4 "* ]] && { )" + await("seen") + R"(; }; exec /usr/bin/ssh "$@")");
    Process first = job.start(Words{jobshell_path(), "-o", "ports=20100-20100"} +
                              Words{"-o", "tree-fanout=2", "-H", "n[1-4]", "hostname"});
    first.wait_until(
        [&] {
            return occurrences(job.bash("ss -Hltn; for n in 1 2 3; do ss -N n$n -Hltn; done").out,
                               ":20100 ") >= 2;
        },
        "the root and the last node's parent to listen");
    const Result second = job.jobshell({"-o", "ports=20100-20100", "-H", "n1", "true"});
    CHECK(second.status == 125);
    CHECK_THAT(second.err, Contains("20100-20100") && Contains("head"));
    job.write("seen", "");
    CHECK(sorted_lines(first.wait().out) == Words{"n1", "n2", "n3", "n4"});
    CHECK(job.jobshell({"-o", "ports=20100-20100", "-H", "n1", "hostname"}).out == "n1\n");
}

TEST_CASE("under Slurm, one port serves a root and a shell on the same node", "[cluster]") {
    Job job;
    const Result result = job.run({"srun", "-N1", "-n1", "env", "-u", "SLURM_STEP_ID", "jobshell",
                                   "-o", "ports=20101-20101", "printenv", "SLURM_STEP_ID"});
    CHECK(result.out == "1\n");
}

TEST_CASE("nodes with only IPv6 join a root and parents that also have IPv4", "[cluster]") {
    Job job;
    job.script("addresses", R"(
        ip address $1 fd88::254/64 dev switch nodad
        for n in 1 2 3 4; do ip -n n$n address $1 fd88::$n/64 dev eth0 nodad; done
        for n in 2 3 4; do ip -n n$n address $2 10.88.0.$n/24 dev eth0; done)");
    job.run({"./addresses", "add", "del"});
    const Result result = job.jobshell({"-o", "tree-fanout=2", "-H", "n1,n[2-4]-v6", "hostname"});
    const Result refused = job.jobshell({"-o", "iface=10.88.0.254", "-H", "n2-v6", "true"});
    job.run({"./addresses", "del", "add"});
    CHECK(sorted_lines(result.out) == Words{"n1", "n2", "n3", "n4"});
    CHECK(refused.status == 125);
    CHECK_THAT(refused.err, Contains("10.88.0.254 (Network is unreachable)"));
}

TEST_CASE("a failed call names each address with its own error", "[cluster]") {
    Job job;
    job.bash("ip -n n1 route add prohibit 10.88.0.252; ip -n n1 route add unreachable 10.88.0.253");
    const Result result = job.run({"ip", "netns", "exec", "n1", jobshell_path(), "--node-shell",
                                   "9@10.88.0.252,10.88.0.253,10.88.0.2", "60s", "stdin", "n1"},
                                  "secret\n");
    job.bash("ip -n n1 route del 10.88.0.252; ip -n n1 route del 10.88.0.253");
    CHECK_THAT(result.err,
               Contains("10.88.0.252 (Permission denied), 10.88.0.253 (No route to host), "
                        "10.88.0.2 (Connection refused)"));
}

TEST_CASE("the caller's memlock limit raises a node's and never lowers it", "[cluster]") {
    Job job;
    job.wrap_shells(R"(ulimit -Sl 32; exec "$@")");
    for (const auto& [callers, tasks] : {std::pair{"64", "64\n"}, {"16", "32\n"}})
        CHECK(job.bash(std::string("ulimit -Sl ") + callers + R"(; exec "$@")",
                       job.running_bash(1, "ulimit -Sl"))
                  .out == tasks);
}

// In the cluster only because it takes root. OpenPMIx needs loopback, and so is left out.
TEST_CASE("a local job needs no network and no resolvable name", "[cluster]") {
    Job job(GENERATE(FrontEnd::automatic, FrontEnd::pmi), Job::Place::this_node);
    forbid_ssh(job);
    const Words cut_off{"unshare", "--net", "--uts", "sh", "-c", R"(hostname unknown; exec "$@")",
                        "sh"};
    const Result result = job.run(cut_off + job.acting(4, "init modex finalize"));
    CHECK(result.status == 0);
    CHECK(result.err == "");
}

} // namespace jobshell::test
