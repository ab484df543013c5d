// Apptainer without setuid, which puts each rank in a user namespace of its own.

#include "harness/job.hpp"

#include "support/text.hpp"

namespace jobshell::test {
namespace {

// Its image borrows this machine's files, and has a /name of its own.
class ApptainerJob : public Job {
public:
    ApptainerJob() {
        environment["PATH"] += ":" + peers_dir() + "/apptainer/bin";
        environment["APPTAINER_BIND"] = "/usr,/etc," + build_dir() + "," + peers_dir();
        REQUIRE(bash("mkdir -p image/{dev,etc,proc,sys,tmp,usr,var/tmp,root,.singularity.d} "
                     "image$1 image$2; cp -P /{bin,lib,lib64} image",
                     {build_dir(), peers_dir()})
                    .status == 0);
    }

    Words container(const Words& options = {}) const {
        return Words{"apptainer", "-s", "exec", "--userns"} + options + Words{path("image")};
    }
};

} // namespace

TEST_CASE("an MPI in Apptainer needs no flag", "[mpi]") {
    ApptainerJob job;
    const std::string app = each_mpi_of({"ompi4.1", "mpich4", "mpich5"}).program();
    const Result result = job.run(job.command(2, job.container() + Words{app, "work"}));
    CHECK(result.status == 0);
    CHECK(result.err == "");
    CHECK_THAT(result.out, !Contains("UCX"));
}

TEST_CASE("native serves Apptainer, and only ranks that are apart lose single copy", "[mpi]") {
    ApptainerJob job;
    const Words show{"sh", "-c",
                     "echo ${MPIR_CVAR_CH4_CMA_ENABLE-unset} $(" + program("pmix_probe") +
                         " job_keys)"};
    CHECK(lines(job.run(job.command(2, job.container() + show)).out) ==
          Words(2, "0 passed on native"));
    CHECK(lines(job.run(job.command(2, job.container({"--sharens"}) + show)).out) ==
          Words(2, "unset passed on native"));
    CHECK(lines(job.run(job.command(2, show)).out) == Words(2, "unset passed on native"));
}

TEST_CASE("a pool refuses --sharens, which would mix its jobs' containers", "[mpi]") {
    ApptainerJob job;
    const Words shared = job.container({"--sharens"}) + Words{"true"};
    const Words in_pool{"--pool", "jobshell", "-n", "1"};
    for (const Words& command : {shared, Words{job.script("task", "exec " + join(shared, " "))}}) {
        const Result result = job.jobshell(in_pool + command);
        CHECK(result.status == 125);
        CHECK_THAT(own_words(result.err), Contains("--sharens"));
    }
    CHECK(job.jobshell(in_pool + job.container() + Words{"true"}).status == 0);
}

} // namespace jobshell::test
