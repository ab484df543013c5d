// Real MPI libraries at work and on their bad days.

#include "harness/job.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

// Collectives, split_type, shared windows, Intercomm_create and MPI-IO.
void expect_work_to_be_done(Job& job, const Mpi& library) {
    const Result result = job.run(job.command(4, {library.program(), "work"}));
    Words places;
    for (int rank = 0; rank < 4; ++rank)
        places.push_back(job.name_of(rank) + (job.across_nodes ? " with 2" : " with 4"));
    REQUIRE(result.status == 0);
    CHECK(sorted_lines(result.out) == places);
    CHECK(own_words(result.err) == "");
    CHECK(job.read("letters") == "abcd");
}

// One for each front end, and the newest of each family.
Mpi each_kind_of_mpi() {
    return each_mpi_of({"ompi4.0", "ompi4.1", "ompi5", "mpich4", "mpich5"});
}

} // namespace

TEST_CASE("Open MPI 4.1 does real work on both front ends", "[anywhere]") {
    Job job(each_pmix_front_end());
    expect_work_to_be_done(job, mpi("ompi4.1"));
}

TEST_CASE("Open MPI 5 does real work on both front ends", "[anywhere][mpi]") {
    Job job(each_pmix_front_end());
    expect_work_to_be_done(job, mpi("ompi5"));
}

TEST_CASE("the other MPIs do real work", "[anywhere][mpi]") {
    Job job;
    expect_work_to_be_done(job, each_mpi_of({"ompi3.1", "ompi4.0", "ompi-debian11", "mpich4",
                                             "mpich5", "impi", "mvapich"}));
}

// Left to itself, MPICH 4.0 hangs there in one run of three.
TEST_CASE("MPI_Finalize ends over UCX's TCP", "[mpi]") {
    Job job;
    job.environment["UCX_TLS"] = "tcp,self";
    for (int run = 0; run < 12; ++run)
        expect_work_to_be_done(job, mpi("mpich4"));
}

TEST_CASE("MPI_Abort gives its code and shows the rank's last words", "[anywhere][mpi]") {
    Job job;
    const Result result = job.run(job.command(4, {each_mpi().program(), "aborts", "7"}));
    CHECK(result.status == 7);
    CHECK_THAT(result.out, Contains("last words\n"));
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("MPI_Abort with a code that would read as 0 gives 1", "[mpi]") {
    const std::string code = GENERATE("0", "256");
    Job job;
    CHECK(job.run(job.command(2, {each_kind_of_mpi().program(), "aborts", code})).status == 1);
}

TEST_CASE("a rank that exits 0 before MPI_Init fails the job", "[anywhere][mpi]") {
    Job job;
    const Result result =
        job.run(job.launcher(4) + Words{"-n", "3", each_mpi().program(), ":", "-n", "1", "true"});
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("a rank that exits 0 without MPI_Finalize fails the job", "[anywhere][mpi]") {
    Job job;
    const Words task{each_mpi_of({"ompi4.0", "ompi5", "mpich4"}).program(), "exits", "0"};
    const Result result = job.run(job.command(4, task));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("an MPI rank's crash is named and leaves no segment", "[anywhere][mpi]") {
    Job job;
    const Result result = job.run(job.command(4, {each_mpi().program(), "raises", "9"}));
    CHECK(result.status == 128 + SIGKILL);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("a killed jobshell leaves no MPI's segment", "[anywhere][mpi]") {
    Job job;
    Process shell = job.start(job.command(4, {each_mpi().program(), "waits"}));
    shell.wait_for_out("ready", 4);
    shell.signal(SIGKILL);
    CHECK(shell.wait().status == 128 + SIGKILL);
}

// MPICH makes its segment in MPI_Init, and unlinks it only when every local rank has attached.
TEST_CASE("a job that ends inside MPI_Init leaves no MPICH segment", "[anywhere][mpi]") {
    const int number = GENERATE(SIGTERM, SIGKILL);
    Job job;
    const std::string app = each_mpi_of({"mpich4", "mpich5", "impi"}).program();
    Process shell = job.start(job.launcher(2) + Words{"-o", "fence-warn=250ms", "-n", "1", app, ":",
                                                      "-n", "1", "sleep", "1000"});
    shell.wait_for_err("rank 1");
    shell.signal(number);
    CHECK(shell.wait().status == 128 + number);
}

// Only the rank's mappings tell the name of Intel MPI's segment.
TEST_CASE("a job that ends inside MPI_Init leaves no segment of a wrapped program", "[anywhere]") {
    Job job(FrontEnd::pmi);
    job.write("map.py", R"(
import mmap, os, signal
os.write(3, b"cmd=init pmi_version=1 pmi_subversion=1\n")
os.read(3, 4096)
with open("/dev/shm/Intel_MPI_" + os.environ["JOBSHELL_RANK"], "wb+") as segment:
    segment.truncate(4096)
    mapping = mmap.mmap(segment.fileno(), 4096)
print("ready", flush=True)
signal.pause()
)");
    Process shell = job.start(job.running_bash(2, "python3 map.py; true"));
    shell.wait_for_out("ready", 2);
    shell.signal(SIGTERM);
    CHECK(shell.wait().status == 128 + SIGTERM);
}

TEST_CASE("a spawn of a program that is no MPI program fails, and is named", "[mpi]") {
    Job job;
    job.environment["MPIR_CVAR_CH4_NETMOD"] = "ofi";
    const Mpi library = each_mpi_of({"ompi4.0", "ompi4.1", "ompi5", "mpich5"});
    const Result result = job.run(job.command(2, {library.program(), "spawn"}));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains("spawned /bin/true, which ended before MPI_Init"));
}

} // namespace jobshell::test
