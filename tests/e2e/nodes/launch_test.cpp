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
