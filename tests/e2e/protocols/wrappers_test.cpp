// The native client behind whatever hides the program, and beside whatever has no use for it.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

const std::string debian11_environment = ". " + peers_dir() + "/ompi-debian11/env";

void expect_native(Job& job, const Words& command) {
    const Result result = job.run(job.command(4, command));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "passed on native\n") == 4);
    CHECK(result.err == "");
}

void expect_silent_success(const Result& result, const std::string& out) {
    CHECK(result.status == 0);
    CHECK(result.out == out);
    CHECK(result.err == "");
}

// A script that runs pmix_helpers on each libpmix among the peers, which it knows as $library.
std::string with_each_libpmix(const Job& job, const std::string& arguments) {
    const std::string choose =
        GENERATE(as<std::string>(), "library=" SYSTEM_LIBPMIX,
                 "library=" + mpi("ompi5").prefix + "/lib/libpmix.so.2",
                 debian11_environment + "; library=$LD_LIBRARY_PATH/libpmix.so.2");
    return job.script("helpers", choose + "\nexec pmix_helpers $library " + arguments);
}

} // namespace

TEST_CASE("native serves a program behind a wrapper, with no flag") {
    const Words wrapper = GENERATE(
        Words{"env"}, Words{"numactl", "--physcpubind=all"},
        Words{"sh", "-c", R"("$@"; exit)", "sh"}, Words{"static_wrapper"}, Words{"asan_wrapper"},
        Words{"/usr/bin/python3", "-Sc",
              "import subprocess as s, sys; sys.exit(s.call(sys.argv[1:]))"});
    Job job;
    expect_native(job, wrapper + Words{"pmix_probe", "job_keys"});
}

TEST_CASE("native serves a program under valgrind and gdb") {
    const Words tool = GENERATE(Words{"valgrind", "-q", "--error-exitcode=9"},
                                Words{"gdb", "-batch-silent", "-nx", "-ex", "run", "--args"});
    Job job;
    expect_silent_success(job.jobshell(Words{"-n", "1"} + tool + Words{"pmix_probe", "job_keys"}),
                          "passed on native\n");
}

TEST_CASE("native serves a container that cannot see jobshell", "[anywhere]") {
    Job job;
    expect_native(job, {"bwrap", "--dev-bind", "/", "/", "--unshare-user", "--tmpfs",
                        build_dir() + "/lib", "--tmpfs", build_dir() + "/bin", "pmix_probe",
                        "job_keys"});
}

TEST_CASE("native serves a Charliecloud image") {
    Job job;
    // The image borrows this machine's /usr, and has nothing of the build but the program.
    REQUIRE(job.bash("mkdir -p image/{dev,etc,home,proc,sys,tmp,usr} && cp -P /{lib,lib64} image; "
                     "touch image/etc/{passwd,group} && cp $(which pmix_probe) image")
                .status == 0);
    expect_native(job, {"-x", "USER=root", "ch-run", "--bind=/usr", "--bind=/etc",
                        job.path("image"), "--", "/pmix_probe", "plain_types"});
}

TEST_CASE("mpi4py gets the native client", "[mpi]") {
    Job job;
    const std::string code = "from mpi4py import MPI\n"
                             "print('memfd:jobshell' in open('/proc/self/maps').read())";
    CHECK(job.jobshell({"-n", "2", "/usr/bin/python3", "-c", code}).out == "True\nTrue\n");
}

TEST_CASE("Debian 11's Open MPI is native behind a script, as Spectrum", "[anywhere][mpi]") {
    Job job;
    job.script("run.sh", debian11_environment + R"(; "$@"; exit)");
    const Words script{"-o", "mpi=spectrum", "./run.sh", mpi("ompi4.1").program()};
    const Result result = job.run(job.command(4, script + Words{"front_end"}));
    CHECK(result.status == 0);
    CHECK(lines(result.out) == Words(4, "native"));
    CHECK(job.run(job.command(4, script + Words{"work"})).status == 0);
}

TEST_CASE("a program whose wrapper drops the preload still joins its job") {
    Job job;
    expect_silent_success(
        job.jobshell({"-n", "2", "env", "-u", "LD_PRELOAD", "pmix_probe", "job_keys"}),
        "passed\npassed\n");
}

TEST_CASE("a program on PMIx 2.x keeps its own client behind a wrapper") {
    Job job;
    CHECK(job.jobshell({"-n", "1", "env", "LD_LIBRARY_PATH=" + program("pmix2"), "pmix_init_app"})
              .status == 255); // what the stand-in's PMIx_Init returns
}

TEST_CASE("a script may run one MPI program after another", "[mpi]") {
    Job job;
    const Result result = job.run(job.running_bash(
        2, mpi("ompi4.1").program() + " && " + each_mpi_of({"ompi4.1", "ompi4.0"}).program()));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(2, "rank # of 2\nrank # of 2"));
}

TEST_CASE("a sanitized child of an MPI program runs, with options of its own", "[mpi]") {
    Job job;
    expect_silent_success(job.jobshell({"-n", "1", mpi("ompi4.1").program(), "runs",
                                        "ASAN_OPTIONS=detect_leaks=0 asan_wrapper true"}),
                          "rank 0 of 1\n");
}

TEST_CASE("a task may be another launcher", "[mpi]") {
    Job job;
    const Mpi inner = each_mpi_of({"ompi4.1", "ompi5", "mpich4"});
    // Open MPI 4's mpirun refuses to run inside an Open MPI job, under any launcher.
    const Words options =
        inner.name == "ompi4.1" ? Words{"-o", "mpi=none", "-o", "pmix=native"} : Words{};
    job.environment.insert(
        {{"OMPI_ALLOW_RUN_AS_ROOT", "1"}, {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}});
    const Result result =
        job.jobshell(options + Words{"-n", "1", "sh", "-c",
                                     R"("$0" -n 1 "$1" && "$0" -n 1 sh -c 'echo "[$LD_PRELOAD]"')",
                                     inner.launcher, inner.program()});
    CHECK(result.status == 0);
    CHECK(result.out == "rank 0 of 1\n[]\n");
    CHECK(own_words(result.err) == "");
}

TEST_CASE("the preload asks for no library and no version of one") {
    Job job;
    const Result result =
        job.run({"readelf", "-dV", build_dir() + "/lib/jobshell/libjobshell-pmix.so"});
    CHECK_THAT(result.out, Contains("(SYMTAB)") && !Contains("NEEDED") && !Contains("GLIBC"));
}

TEST_CASE("no helper of any libpmix fails because the native client is loaded") {
    Job job;
    // The rest need a server, or the thread that a forked child lacks.
    const std::string needs_more =
        "server_|tool_|Init$|Fin|Abort|Put|Commit|Get(_nb|_cred.*)?$|Fence|Store|Resolve|Job_"
        "control|"
        "(Der|R)egister_event|Notify|Alloc.*request|Connect|Disconnect|Fabric_(de|re|up)|IOF_(p|d)|"
        "Group_(c|d|i|j|l)|Lookup|Log|Process_mon|Publish|Unpublish|Spawn|Validate|Query_info|"
        "Session_control|Resource_block(_nb)?$|Compute_dist|Heartbeat|Progress|Load_topo|Data_(un)?"
        "pack";
    const std::string script = with_each_libpmix(
        job, "call $(nm -D --defined-only $library | grep -o 'PMIx_.*' | grep -vE '^PMIx_(" +
                 needs_more + ")')");
    const Result native = job.jobshell({"-n", "1", script});
    CHECK(native.status == 0);
    const Words expected = lines(job.jobshell({"-n", "1", "-o", "pmix=openpmix", script}).out);
    CHECK(expected.size() > 15);
    for (const std::string& line : expected)
        if (line.ends_with(" works"))
            CHECK_THAT(native.out, Contains(line));
}

TEST_CASE("native answers what a libpmix answers without a server") {
    Job job;
    const std::string script = with_each_libpmix(job, "$1");
    const Result expected = job.jobshell({"-n", "1", "-o", "pmix=openpmix", script, "answers"});
    CHECK_THAT(expected.out, Contains("attribute: pmix.job.size"));
    expect_silent_success(job.jobshell({"-n", "1", script, "answers"}), expected.out);

    const Result reports = job.jobshell({"-n", "2", script, "reports"});
    CHECK(reports.out == "pmix.job.size: 2\npmix.job.size: 2\n");
    CHECK(reports.err == "logged\nlogged\n");
}

} // namespace jobshell::test
