// Jobs under the stand-ins in tests/schedulers.

#include "harness/job.hpp"
#include "support/text.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

std::string each_scheduler() {
    return GENERATE("lsf", "openpbs", "torque", "flux");
}

// A batch script's surroundings, in an allocation with two slots on each host.
class BatchJob : public Job {
public:
    explicit BatchJob(const std::string& scheduler, const Words& hosts = {"head", "n2", "n1"})
        : Job(FrontEnd::automatic, Place::this_node) {
        const std::string commands = build_dir() + "/tests/schedulers/" + scheduler;
        environment["PATH"] += ":" + commands;
        const auto for_each_host = [&](const std::string& pattern) {
            std::string text;
            for (const std::string& host : hosts)
                text += join(split(pattern, '#'), host);
            return text;
        };
        if (scheduler == "lsf")
            environment.insert({{"LSB_JOBID", "7"}, {"LSB_MCPU_HOSTS", for_each_host("# 2 ")}});
        else if (scheduler == "flux")
            environment.insert({{"FLUX_URI", "local://" + path("broker")},
                                {"STAND_IN_BROKERS", join(hosts, " ")}});
        else
            environment.insert({{"PBS_JOBID", "7.head"},
                                {"PBS_ENVIRONMENT", "PBS_BATCH"},
                                {"PBS_NODEFILE", write("granted", for_each_host("#\n#\n"))}});
        // The stand-ins' own calls of ssh begin with no option, or with -n.
        script("bin/ssh", R"([[ $1 != -x ]] && exec /usr/bin/ssh "$@")");
    }
};

} // namespace

TEST_CASE("an MPI job fills each scheduler's allocation", "[cluster]") {
    BatchJob job(each_scheduler());
    const Result result = job.jobshell({each_mpi_of({"ompi4.1", "mpich4"}).program(), "where"});
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == Words{"rank 0 on head with 2", "rank 1 on head with 2",
                                            "rank 2 on n2 with 2", "rank 3 on n2 with 2",
                                            "rank 4 on n1 with 2", "rank 5 on n1 with 2"});
    CHECK(own_words(result.err) == "");
}

TEST_CASE("input, variables and status cross a scheduler that would drop them", "[cluster]") {
    BatchJob job(each_scheduler());
    job.environment["OMP_NUM_THREADS"] = "it's 3";
    const std::string task = R"(read line || exit 0; echo "$line $OMP_NUM_THREADS $PWD"; exit 5)";
    const Result result = job.jobshell({"-l", "--stdin", "5", "sh", "-c", task}, "text\n");
    CHECK(result.status == 5);
    CHECK(result.out == "5: text it's 3 " + job.path() + "\n");
    CHECK_THAT(result.err, Contains("rank 5 on n1"));
}

TEST_CASE("under each scheduler, a signal reaches every rank and a kill leaves nothing",
          "[cluster]") {
    BatchJob job(each_scheduler());
    Process shell =
        job.start(Words{jobshell_path()} + job.actor("block child litter init ready catch sleep"));
    shell.wait_for_out("ready", 6);
    shell.signal(SIGUSR1);
    shell.wait_for_out("caught", 6);
    shell.signal(SIGKILL);
    CHECK(shell.wait().status == 128 + SIGKILL);
}

TEST_CASE("a host that the scheduler cannot reach is named", "[cluster]") {
    BatchJob job(each_scheduler(), {"head", "n9"});
    const Result result = job.jobshell({"true"});
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("n9"));
}

TEST_CASE("a host list picks a part of each scheduler's allocation", "[cluster]") {
    BatchJob job(each_scheduler());
    CHECK(job.jobshell({"-H", "n1", "hostname"}).out == "n1\n");
}

TEST_CASE("under CSM, the launch node runs no task and the others are reached by ssh",
          "[cluster]") {
    BatchJob job("lsf");
    job.script("bin/ssh", R"(exec /usr/bin/ssh "$@")");
    job.script("bin/blaunch", "exit 1");
    job.environment["CSM_ALLOCATION_ID"] = "7";
    CHECK(sorted_lines(job.jobshell({"hostname"}).out) == Words{"n1", "n1", "n2", "n2"});
}

TEST_CASE("under Flux, each node has its own cores and GPUs", "[cluster]") {
    BatchJob job("flux");
    job.environment["STAND_IN_RLIST"] = "rank0/core0,gpu[0-1] rank1/core[2-4],gpu3 rank2/core7";
    job.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
    const Result result = job.jobshell({"sh", "-c", "echo $(hostname) $CUDA_VISIBLE_DEVICES"});
    CHECK(sorted_lines(result.out) == Words{"head 0,1", "n1 -1", "n2 3", "n2 3", "n2 3"});
}

} // namespace jobshell::test
