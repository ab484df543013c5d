// jobshell's own libpmi2.so and libpmi.so, and OpenSHMEM.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

Result run_on_libpmi(Job& job, int ranks, const Words& command) {
    return job.run(job.command(ranks, Words{"-o", "mpi=cray"} + command));
}

} // namespace

TEST_CASE("libpmi serves programs that were built against Slurm's headers", "[anywhere]") {
    Job job;
    const Result result = run_on_libpmi(job, 4, {"sh", "-ec", R"(
        ldd $(which pmi2_probe) | grep -q jobshell/pmi/libpmi2.so.0
        for mode in keys node_attributes ring names;
        do
            pmi2_probe $mode; done
        for mode in keys names;
        do
            pmi1_probe $mode; done)"});
    CHECK(result.status == 0);
}

TEST_CASE("libpmi tells a rank its place", "[anywhere]") {
    Job job;
    const Result result = run_on_libpmi(job, 4, {"--universe-size", "9", "pmi1_probe", "describe"});
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out).at(3) ==
          std::string("rank 3 of 4 in app 0, universe 9, beside ") +
              (job.across_nodes ? "2 to 3" : "0 to 3"));
}

TEST_CASE("libpmi spawns, aborts, and names a call that it lacks") {
    Job job;
    CHECK(sorted_lines(run_on_libpmi(job, 2, {"pmi1_probe", "spawn"}).out) ==
          from_each_rank(2, "child # of 2 got a;b"));
    CHECK(sorted_lines(run_on_libpmi(job, 2, {"pmi2_probe", "spawn"}).out) ==
          from_each_rank(2, "child # of 2 in app # got a;b"));
    const Result aborted = run_on_libpmi(job, 2, {"pmi1_probe", "aborts"});
    CHECK(aborted.status == 7);
    CHECK_THAT(own_words(aborted.err), Contains(job.name_of(1)) && Contains("out of ideas"));
    CHECK_THAT(run_on_libpmi(job, 1, {"pmi1_probe", "dropped_call"}).err,
               Contains("PMI_KVS_Destroy"));
}

TEST_CASE("libpmi finds its server behind a wrapper that closes PMI_FD") {
    Job job;
    CHECK(run_on_libpmi(job, 2, {"sh", "-c", "exec 3>&- pmi1_probe keys"}).status == 0);
}

TEST_CASE("Cray MPICH's ranks form one job with no flag", "[anywhere]") {
    Job job;
    const std::string app = GENERATE("cray_app.gnu_123", "cray_app.cray");
    REQUIRE(job.run({app}).out == "rank 0 of 1\n");
    const Result result = job.run(job.command(4, {app}));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(4, "rank # of 4"));
}

TEST_CASE("behind a wrapper, Cray MPICH is known by its module") {
    Job job;
    CHECK(job.jobshell({"-n", "1", "printenv", "LD_LIBRARY_PATH"}).out == "");
    job.environment["CRAY_MPICH_DIR"] = "/opt/cray/pe/mpich";
    CHECK(sorted_lines(job.jobshell({"-n", "2", "env", "cray_app.gnu_123"}).out) ==
          from_each_rank(2, "rank # of 2"));
}

TEST_CASE("shmem_global_exit ends the job with its status, also if that is 0", "[mpi]") {
    Job job(each_pmix_front_end());
    const Result clean = job.run(job.command(2, {"shmem_exit", "0"}));
    CHECK(clean.status == 0);
    CHECK(own_words(clean.err) == "");
    CHECK(job.run(job.command(2, {"shmem_exit", "3"})).status == 3);
}

} // namespace jobshell::test
