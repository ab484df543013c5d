// Personalities at work on running tasks, with the stand-ins in tests/mpi_stand_ins.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

void check_one_job(const Result& result, int ranks) {
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(ranks, "rank # of " + std::to_string(ranks)));
    CHECK(own_words(result.err) == "");
}

// The lines of a trace under one heading.
std::string section(const std::string& trace, const std::string& heading) {
    const size_t start = trace.find("\n" + heading);
    return start == std::string::npos ? "" : trace.substr(start, trace.find("\n\n", start) - start);
}

} // namespace

TEST_CASE("Spectrum MPI and PAMI start with no flag, among jsrun's variables", "[anywhere]") {
    Job job(GENERATE(FrontEnd::automatic, FrontEnd::openpmix));
    job.environment.insert({{"JSM_NAMESPACE_RANK", "9"},
                            {"PMIX_RANK", "9"},
                            {"OMPI_MCA_pml", "yalla"},
                            {"PAMI_STAND_IN_PMIX", GENERATE("libpmix.so", "libpmix.so.2")}});
    check_one_job(job.run(job.command(4, {"spectrum_app"})), 4);
}

TEST_CASE("Spectrum MPI starts from a script, with its CUDA hook", "[anywhere]") {
    Job job;
    job.environment["MPI_ROOT"] = program("spectrum");
    job.script("run.sh", "grep -q libpami_cudahook /proc/$$/maps && exec spectrum_app");
    check_one_job(job.run(job.command(4, {"-o", "mpi=spectrum", "./run.sh"})), 4);
}

TEST_CASE("an unchanged jsrun script runs Spectrum MPI behind a wrapper, and MPICH too",
          "[anywhere]") {
    Job job;
    job.environment["MPI_ROOT"] = program("spectrum");
    job.script("wrap", "[ \"$OMPI_MCA_pml_pami_enable_cuda $(ulimit -s) $JSM_NAMESPACE_SIZE\" = '1 "
                       "unlimited 4' ] && \"$@\"");
    const std::string app = GENERATE(std::string("spectrum_app"), mpi("mpich4").program());
    check_one_job(job.bash("ulimit -s unlimited; " + build_dir() +
                           "/lib/jobshell/bin/jsrun --host " +
                           (job.across_nodes ? "n1,n2 -r 1 -a 2" : "localhost -n 1 -a 4") +
                           " -b none --smpiargs='-gpu -HCOLL -FCA' ./wrap " + app),
                  4);
}

TEST_CASE("a Python that probes for PMIx hears that it has none") {
    CHECK(Job()
              .jobshell(
                  {"python3", "-c", "import ctypes; print(ctypes.CDLL(None).PMIx_Initialized())"})
              .out == "0\n");
}

TEST_CASE("a trace says what PAMI asked for on every node", "[anywhere]") {
    Job job;
    // Only the last rank asks for what it cannot have.
    const Words apps{"spectrum_app", ":", "-n", "1", "-ax", "PAMI_STAND_IN_CURIOUS=1",
                     "spectrum_app"};
    const Result result = job.run(job.launcher(4) + Words{"-o", "pmix.trace=t", "-n", "3"} + apps);
    CHECK(result.status == 0);
    const std::string trace = job.read("t");
    INFO(trace);
    CHECK_THAT(section(trace, "Calls refused"), Contains("PMIx_Get_credential"));
    CHECK_THAT(section(trace, "Keys missing"), Contains("pmix.only.at.ibm"));
    CHECK_THAT(section(trace, "Symbols missing"), Contains("PMIx_Only_at_IBM"));
    CHECK_THAT(section(trace, "Objects that use PMIx"), Contains("pami_port/libpami.so.3") &&
                                                            Contains("opened     libpmix.so\n") &&
                                                            Contains("looked up  PMIx_Fence"));
    CHECK_THAT(section(trace, "Calls served"), Contains("PMIx_Commit"));
    CHECK_THAT(section(trace, "Keys found"), Contains("pmix.offset"));
}

TEST_CASE("a trace sees a PMIx library that is opened by its full path") {
    Job job;
    job.environment["PAMI_STAND_IN_PMIX"] = SYSTEM_LIBPMIX;
    const Words traced{"-o", "pmix.trace=t", "-n", "2", "spectrum_app"};
    check_one_job(job.jobshell(traced), 2);
    CHECK_THAT(job.read("t"),
               Contains("opened     " SYSTEM_LIBPMIX) && Contains("looked up  PMIx_Init"));
    CHECK_THAT(section(job.read("t"), "Calls served"), Contains("PMIx_Init"));
    check_one_job(job.jobshell(Words{"-o", "pmix=openpmix"} + traced), 2);
    CHECK_THAT(job.read("t"), Contains("No task used the native client"));
}

TEST_CASE("a trace names a symbol that the loader could not bind, and no other") {
    Job job;
    CHECK(job.jobshell({"-n", "1", "-o", "pmix.trace=t", "pmix_lacks_symbol"}).status == 127);
    CHECK(section(job.read("t"), "Symbols missing") ==
          "\nSymbols missing\n  pmix_only_at_ibm, for " + program("pmix_lacks_symbol"));
}

TEST_CASE("a trace that could not be written says so") {
    Job job;
    const Result result = job.jobshell(
        {"-n", "1", "-o", "pmix.trace=t", "env", "JOBSHELL_PMIX_TRACE=/dev/full", "true"});
    CHECK_THAT(result.err, Contains("the PMIx trace is incomplete"));
}

TEST_CASE("a job that fails still leaves its trace") {
    Job job;
    const Result result = job.act(2, "init 1:exit=5 fence", {"-o", "pmix.trace=t"});
    CHECK(result.status == 5);
    CHECK_THAT(section(job.read("t"), "Calls served"), Contains("PMIx_Init"));
}

TEST_CASE("a real MPI runs under a trace", "[mpi]") {
    Job job;
    const Mpi traced = each_mpi_of({"ompi4.1", "ompi5", "ompi-debian11"});
    check_one_job(job.jobshell({"-o", "pmix.trace=t", "-n", "2", traced.program()}), 2);
    CHECK_THAT(section(job.read("t"), "Symbols missing"), Contains("none"));
    CHECK_THAT(section(job.read("t"), "Keys found"), Contains("pmix.job.size"));
}

TEST_CASE("MPItrampoline loads an MPI that is on no search path", "[anywhere][mpi]") {
    Job job;
    const Mpi wrapped = each_mpi_of({"ompi4.1", "ompi5", "mpich4", "mpich5"});
    job.environment["MPITRAMPOLINE_LIB"] =
        program("trampoline/" + wrapped.name + "/libmpiwrapper.so");
    if (wrapped.family == Mpi::Family::open_mpi) // in spite of RTLD_DEEPBIND
        job.environment["STAND_IN_EXPECTS_NATIVE"] = "1";
    const Words start =
        GENERATE(Words{"trampoline_app"},
                 Words{"sh", "-c", R"([ -z "$LD_LIBRARY_PATH" ] && trampoline_app)"});
    const Words path{"-o", "mpitrampoline.path=" + wrapped.prefix + "/lib"};
    check_one_job(job.run(job.command(4, path + start)), 4);
}

TEST_CASE("--prefix decides which MPI each app loads") {
    Job job;
    const std::string app = GENERATE("runpath_app", "neither_app");
    const Result result =
        job.jobshell({"-l", "-n", "1", "--prefix", program("prefixes/other"), app, ":", "-n", "1",
                      "--prefix", program("prefixes/built"), app, ":", "-n", "1", app});
    CHECK(result.status == 0);
    CHECK_THAT(result.out,
               Contains("0: other\n") && Contains("1: built\n") && Contains("2: other\n"));
}

TEST_CASE("--prefix starts nothing if DT_RPATH would win") {
    Job job;
    const Result result = job.jobshell({"--prefix", program("prefixes/other"), "rpath_app"});
    CHECK(result.status == 125);
    CHECK(result.out == "");
    CHECK_THAT(result.err,
               Contains("prefixes/built/lib/libmpi.so.40") && Contains("-Wl,--enable-new-dtags"));
}

TEST_CASE("--prefix runs a program of Open MPI 4.0 on 5", "[anywhere][mpi]") {
    Job job;
    const Result result = job.run(
        job.command(4, {"--prefix", mpi("ompi5").prefix, mpi("ompi4.0").program(), "front_end"}));
    CHECK(result.status == 0);
    CHECK(lines(result.out) == Words(4, "native")); // 4.0 has a PMIx of its own
}

TEST_CASE("a site's personality reaches every task", "[anywhere]") {
    Job job;
    job.environment.insert({{"OLD_A", "1"}, {"KEPT", "mine"}, {"LIST", "b"}});
    job.write("site.toml", R"(
        options.mpi = "site"
        [personality.site]
        unset = ["OLD_*"]
        set = { PLACE = "{{rank}}/{{size}}" }
        default = { KEPT = 1, THREADS = 1 }
        prepend = { LIST = ["a"] }
        rlimit = { stack = "3MiB" })");
    const Result result =
        job.run(job.running_bash(4, "echo $PLACE ${OLD_A-gone} $KEPT $THREADS $LIST $(ulimit -s)",
                                 {"--config", "site.toml"}));
    CHECK(sorted_lines(result.out) == from_each_rank(4, "#/4 gone mine 1 a:b 3072"));
}

} // namespace jobshell::test
