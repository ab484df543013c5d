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

// Runs `command` as the initial program of a Flux instance of four nodes, of which the second is
// drained. This machine is the first, under a name of the broker's own.
Words in_flux_instance(const Words& command) {
    const std::string status = R"({
        "all": {"version": 1, "execution": {"nodelist": ["box,box,box,box"], "R_lite": [
            {"rank": "0", "children": {"core": "0-2"}}, {"rank": "1-3", "children": {"core": "0"}}]}},
        "down": {"version": 1, "execution": {"nodelist": ["box"], "R_lite": [
            {"rank": "1", "children": {"core": "0"}}]}},
        "allocated": {"version": 1, "execution": {"nodelist": [""], "R_lite": []}}})";
    return Words{"/usr/bin/python3", "-S", build_dir() + "/tests/schedulers/flux/broker.py",
                 "fake0,fake[1-3]", status} +
           command;
}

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
    job.environment["STAND_IN_R_LITE"] = R"(
        {"rank": "0", "children": {"core": "0", "gpu": "0-1"}},
        {"rank": "1", "children": {"core": "2-4", "gpu": "3"}},
        {"rank": "2", "children": {"core": "7"}})";
    job.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
    const Result result = job.jobshell({"sh", "-c", "echo $(hostname) $CUDA_VISIBLE_DEVICES"});
    CHECK(sorted_lines(result.out) == Words{"head 0,1", "n1 -1", "n2 3", "n2 3", "n2 3"});
}

TEST_CASE("Flux's broker is asked for the nodes that are up, and for this one's name") {
    Job job; // with no flux command
    const Result plan = job.run(in_flux_instance({"jobshell", "--dry-run", "true"}));
    CHECK_THAT(plan.out, Contains("flux exec -n -r 2-3 ") && !Contains("fake1"));
    const Result result = job.run(
        in_flux_instance({"jobshell", "--nodes", "1", "-x", "HOST={{host}}", "printenv", "HOST"}));
    CHECK(lines(result.out) == Words(3, "fake0"));
}

TEST_CASE("a jobshell in a Flux instance that is a task uses the instance, and its tasks do not") {
    Job job;
    const Words inner{"jobshell", "--nodes", "1", "jobshell", "printenv", "JOBSHELL_SIZE"};
    CHECK(lines(job.jobshell(Words{"-n", "1"} + in_flux_instance(inner)).out) == Words(3, "1"));
}

// The outer job's directory is on one node, and may be gone.
TEST_CASE("a job in a Flux instance that is a task has its own directory for shared memory") {
    Job job;
    const Words show{"sh", "-c", "echo $OMPI_MCA_btl_vader_backing_directory; exec \"$@\"", "sh"};
    const Words inner = Words{"jobshell", "-n", "1"} + show;
    const Words directories =
        lines(job.jobshell(Words{"-n", "1"} + show + in_flux_instance(inner)).out);
    REQUIRE(directories.size() == 2);
    CHECK_THAT(directories[1], Contains("/jobshell-") && !Contains(directories[0]));
}

TEST_CASE("under OpenPBS, each node has its chunk's threads unless the user chose", "[cluster]") {
    BatchJob job("openpbs");
    job.environment.insert({{"NCPUS", "4"}, {"OMP_NUM_THREADS", "4"}});
    const Words show{"--ppn", "1", "sh", "-c", "echo $(hostname) $NCPUS $OMP_NUM_THREADS"};
    CHECK(sorted_lines(job.jobshell(show).out) == Words{"head 4 4", "n1 1 1", "n2 2 2"});
    job.environment["OMP_NUM_THREADS"] = "7";
    CHECK(sorted_lines(job.jobshell(show).out) == Words{"head 4 7", "n1 1 7", "n2 2 7"});
}

TEST_CASE("under OpenPBS, qdel's signal reaches each rank once", "[cluster]") {
    BatchJob job("openpbs", {"head", "n1"});
    Process shell = job.start(Words{jobshell_path()} + job.actor("block ready catch catch"));
    shell.wait_for_out("ready", 4);
    // The first node's ranks take PBS's signal before jobshell can act, so no copy merges with it.
    shell.signal(SIGSTOP);
    Process daemon = job.start({"pbs_mom", "TERM", std::to_string(shell.pid())});
    daemon.wait_for_out("signalled");
    for (const int rank : {0, 1})
        shell.wait_until(
            [&] { return proc_status(pid_of(shell, rank), "ShdPnd").ends_with("0000"); },
            "the rank to take its signal");
    shell.signal(SIGCONT);
    shell.wait_for_out("caught", 4);
    shell.signal(SIGUSR1);
    const Result result = shell.wait();
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "caught " + std::to_string(SIGTERM)) == 4);
    CHECK(occurrences(result.out, "caught " + std::to_string(SIGUSR1)) == 4);
    kill(-daemon.pid(), SIGKILL);
    daemon.wait();
}

TEST_CASE("a scheduler's command is looked for in its own folder, and else ssh is suggested",
          "[cluster]") {
    const std::string scheduler = GENERATE("lsf", "openpbs", "torque");
    BatchJob job(scheduler, {"head", "n1"});
    job.environment["PATH"] = "/usr/bin:/bin";
    const Result missing = job.jobshell({"true"});
    CHECK(missing.status == 125);
    CHECK_THAT(own_words(missing.err), Contains("not found") && Contains("--launcher ssh"));

    const std::string commands = build_dir() + "/tests/schedulers/" + scheduler;
    REQUIRE(job.bash("mkdir pbs && ln -s \"$1\" pbs/bin", {commands}).status == 0);
    job.environment["LSF_BINDIR"] = commands;
    job.environment["PBS_CONF_FILE"] =
        job.write("pbs.conf", "PBS_SERVER=head\nPBS_EXEC=" + job.path("pbs") + "\n");
    CHECK(sorted_lines(job.jobshell({"hostname"}).out) == Words{"head", "head", "n1", "n1"});
}

} // namespace jobshell::test
