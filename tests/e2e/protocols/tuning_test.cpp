// Settings derived from the nodes' hardware reach real MPIs, and change no transport.

#include "harness/job.hpp"

#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <regex>

namespace jobshell::test {
namespace {

bool allows_perf_events() {
    const perf_event_attr clock{.type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
    if (prctl(PR_GET_SECCOMP) > 0)
        return false;
    const auto event = static_cast<int>(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0));
    return event >= 0 && close(event) == 0;
}

// What each MPI logs of the transports that carry its messages.
std::set<std::string> chosen_transports(Job& job, const Words& arguments) {
    job.environment.insert({{"OMPI_MCA_pml_base_verbose", "10"},
                            {"OMPI_MCA_btl_base_verbose", "30"},
                            {"UCX_LOG_LEVEL", "info"},
                            {"I_MPI_DEBUG", "2"}});
    const Result result = job.run(job.command(4, arguments));
    CHECK(result.status == 0);
    static const std::regex choice(
        R"(selected \w+ best|Using \w+ btl|tag\([^)]*\)|libfabric provider: \w+|VM_UNMAP)");
    std::set<std::string> choices;
    for (const std::string& line : lines(result.out + result.err))
        if (std::smatch match; std::regex_search(line, match, choice))
            choices.insert(match.str());
    return choices;
}

// As the MPI saw it.
std::string variable_in_mpi(Job& job, const Words& task, const std::string& name) {
    return job.jobshell(Words{"-n", "1"} + task + Words{"variable", name}).out;
}

} // namespace

TEST_CASE("every MPI picks the same transports with and without tuning", "[anywhere][mpi]") {
    Job job;
    const std::string task = each_mpi().program();
    const std::set<std::string> untuned = chosen_transports(job, {"-o", "tune=off", task});
    CHECK_FALSE(untuned.empty());
    CHECK(chosen_transports(job, {task}) == untuned);
}

TEST_CASE("behind a wrapper, the site's file and the script's exports win") {
    Job job;
    const std::string task = mpi("ompi4.1").program();
    const auto btl = [&](const Words& wrapper) {
        return variable_in_mpi(job, wrapper + Words{task}, "OMPI_MCA_btl");
    };
    CHECK(btl({"env"}) == btl({})); // merged with Debian's list
    CHECK(btl({"env", "OMPI_MCA_btl=self,tcp"}) == "self,tcp\n");
    CHECK(btl({"env", "FI_PROVIDER=tcp"}) == "unset\n");
    CHECK(btl({"-o", "tune=off", "env"}) == "unset\n");
    CHECK(btl({"env", "OMPI_MCA_btl=^smcuda"}) == btl({"-x", "OMPI_MCA_btl=^smcuda"}));
    CHECK(btl({"env", "OMPI_MCA_btl=^smcuda"}).starts_with("^smcuda,usnic"));
}

TEST_CASE("UCX gets no setting once it has started, since it would print a warning", "[mpi]") {
    Job job;
    const std::string ucx_first = "from ctypes import CDLL; CDLL('libucs.so.0'); "
                                  "mpi = CDLL('libmpich.so.12'); mpi.MPI_Init(None, None); "
                                  "mpi.MPI_Finalize(); print('done')";
    CHECK(job.jobshell({"-n", "1", "/usr/bin/python3", "-c", ucx_first}).out == "done\n");
    CHECK(job.jobshell({"-n", "1", "valgrind", "-q", "--tool=none", mpi("mpich4").program()}).out ==
          "rank 0 of 1\n");
}

TEST_CASE("MPICH and its kin yield when ranks outnumber CPUs, and only then", "[mpi]") {
    Job job;
    const std::string task = each_mpi_of({"mpich4", "mpich5", "mvapich"}).program();
    const Words wrapper = GENERATE(Words{}, Words{"env"});
    if (task != mpi("mpich4").program() && !wrapper.empty())
        job.environment["MPIR_CVAR_CH4_NETMOD"] = "ofi";
    const Words on_one_cpu{"taskset", "-c", std::to_string(sched_getcpu()), "jobshell", "-n", "2"};
    CHECK(job.run(on_one_cpu + wrapper + Words{task, "yields"}).out == "yields\n");
    CHECK(job.run(on_one_cpu + Words{"-o", "tune=off"} + wrapper + Words{task, "yields"}).out ==
          "spins\n");
    CHECK(job.jobshell(Words{"-n", "1"} + wrapper + Words{task, "yields"}).out == "spins\n");
}

TEST_CASE("an MPI that cannot yield in MPI_Init is interrupted there, and only there", "[mpi]") {
    Job job;
    const std::string task = each_mpi_of({"mpich4", "mpich5", "mvapich"}).program();
    job.environment["LD_BIND_NOW"] = GENERATE("", "1");
    const Words on_one_cpu{"taskset", "-c", std::to_string(sched_getcpu()), "jobshell", "-n", "2"};
    const bool is_interrupted = task != mpi("mpich5").program() && allows_perf_events();
    CHECK(job.run(on_one_cpu + Words{task, "init_yields"}).out ==
          (is_interrupted ? "interrupted\n" : "left alone\n"));
    CHECK(job.run(on_one_cpu + Words{"-o", "tune=off", task, "init_yields"}).out == "left alone\n");
}

TEST_CASE("unbound tasks share the CPUs among their threads") {
    Job job;
    const auto threads = [&](const Words& options) {
        return job.jobshell(options + Words{"bash", "-c", "echo ${OMP_NUM_THREADS-unset}"}).out;
    };
    const std::string plan = job.jobshell({"--dry-run", "-n", "2", "true"}).out;
    std::smatch cpus; // which a cgroup's quota may make fewer than nproc's
    REQUIRE(
        std::regex_search(plan, cpus, std::regex("OMP_NUM_THREADS=.* 2 tasks share (\\d+) CPU")));
    CHECK(std::stoi(cpus[1]) <= std::stoi(job.run({"nproc"}).out));
    const std::string share = std::to_string(std::max(std::stoi(cpus[1]) / 2, 1));
    CHECK(lines(threads({"-n", "2"})) == Words{share, share});
    CHECK(threads({"-n", "1"}) == "unset\n");
    CHECK(threads({"-n", "2", "-o", "tune=off"}) == "unset\nunset\n");
    CHECK(threads({"-n", "2", "-x", "OMP_NUM_THREADS=7"}) == "7\n7\n");
}

TEST_CASE("a pool's other slots count against its CPUs") {
    Job job;
    const std::string slots = std::to_string(std::stoi(job.run({"nproc"}).out) + 1);
    const Words task{"jobshell", "-n", "1", "bash", "-c", "echo ${JOBSHELL_YIELD-unset}"};
    CHECK(job.jobshell(Words{"-H", "localhost:1", "--pool"} + task).out == "unset\n");
    CHECK(job.jobshell(Words{"-H", "localhost:" + slots, "--pool"} + task).out == "1\n");
}

TEST_CASE("one node's fabric holds for all nodes of a job", "[cluster]") {
    Job job;
    job.wrap_shells(R"sh(if [ "$(hostname)" != n2 ]; then exec "$@"; fi
        exec unshare -m bash -c 'mount -t tmpfs none /sys/class
                                 mkdir -p /sys/class/infiniband/mlx5_0; exec "$@"' - "$@")sh");
    const Result result = job.run(job.running_bash(4, "echo $JOBSHELL_TUNING"));
    CHECK(occurrences(result.out, "OMPI_MCA_mtl=^psm,psm2 ") == 4);
    CHECK(occurrences(result.out, "UCX_MEM_EVENTS") == 0);
}

} // namespace jobshell::test
