// The cases named here are in tests/programs/pmix_probe.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

void expect_to_pass(Job& job, const std::string& name) {
    const Result result = job.run(job.command(6, {"pmix_probe", name}));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out,
                      job.front_end == FrontEnd::native ? "passed on native\n" : "passed\n") == 6);
    CHECK(own_words(result.err) == "");
}

std::string path_of_openpmix(Job& job) {
    return lines(job.bash("ldd " + program("pmix_probe") + " | grep -o '/.*libpmix.so.2'").out)
        .at(0);
}

// Without the preloaded library, a task has OpenPMIx's own client.
Words one_client_of_each_kind(Job& job, const Words& options) {
    const Words opener{"pmix_by_dlopen", "libpmix.so.2"};
    return job.launcher(4) + options + Words{"-o", "mpi=spectrum", "-n", "2"} + opener +
           Words{":", "-n", "2", "env", "-u", "LD_PRELOAD"} + opener;
}

// In the script, $0 is the actor, `run STEPS` is a job of two ranks, and `server` prints a pid.
Result run_openpmix_pool(Job& job, const std::string& script) {
    const std::string functions = R"sh(
        run() { jobshell -o pmix=openpmix -n 2 $0 "$@"; }
        server() { grep -hs "(js-openpmix) . $PPID " /proc/[0-9]*/stat | cut -d' ' -f1; })sh";
    // Freed memory is overwritten, so that the library does not get away with using it.
    return job.run({"env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165",
                    jobshell_path(), "-H", "localhost:8", "--pool", "bash", "-c",
                    functions + script, job.actor("")[0]});
}

} // namespace

TEST_CASE("PMIx semantics hold on both front ends", "[anywhere]") {
    const std::string name = GENERATE(
        "counted_init", "job_keys", "rank_keys", "topology", "local_event", "registered_cleanup",
        "plain_types", "strings_and_procs", "data_arrays", "large_values", "many_keys", "scopes",
        "stored_internally", "optional_get", "timed_get", "uncommitted_put", "late_commit",
        "late_second_commit", "uncollected_get", "get_from_any_rank", "get_nb", "fence_nb",
        "fence_holds", "subset_fences", "fences_of_neighbours", "threads", "standard_keys");
    Job job(each_pmix_front_end());
    expect_to_pass(job, name);
}

// OpenPMIx 4.2's own client fails these under its own launchers too, given the same data store.
TEST_CASE("the native client follows the standard where OpenPMIx does not", "[anywhere]") {
    const std::string name = GENERATE(
        "forked_child", "outside_scope", "refused_puts", "refreshed_get", "get_ownership",
        "overlapping_fences", "overwritten_keys", "init_after_finalize", "finalize_with_barrier",
        "own_uncommitted_keys", "names", "get_that_an_mpi_does_without", "groups",
        "event_for_the_job", "subset_abort", "gets_from_any_rank_in_rounds", "many_fences");
    Job job(FrontEnd::native);
    expect_to_pass(job, name);
}

TEST_CASE("a Fence_nb that cannot start its thread holds up no later fence") {
    Job job(FrontEnd::native);
    const Result result = job.run(job.command(2, {"pmix_probe", "fence_nb_without_a_thread"}));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "passed on native\n") == 2);
}

TEST_CASE("clients that die while they connect leave OpenPMIx sound for a pool's other jobs") {
    Job job(FrontEnd::openpmix);
    // A silent caller holds the library up, while three clients' handshakes are accepted and
    // unread.
    job.write("die_connecting", R"sh(
        port=${PMIX_SERVER_URI4##*:}
        if [ $PMIX_RANK = 0 ]; then
            $1 init finalize && exec 9<> /dev/tcp/127.0.0.1/$port && touch held
            until [ -e killed1 -a -e killed2 -a -e killed3 ]; do sleep 0.01; done
            exec 9>&- $1 touch=released await=never
        fi
        until [ -e held ]; do sleep 0.01; done
        $1 init &
        unread="0100007F:$(printf %04X $port) \S+ 01 \S+:0*[1-9A-F]\S*( +\S+){4} +[1-9]"
        until [ -e queued ] || [ $(grep -cE ": $unread" /proc/net/tcp) = 3 ]; do sleep 0.01; done
        touch queued
        kill -9 $!; wait; touch killed$PMIX_RANK; exec $1 await=never)sh");
    const Result result = run_openpmix_pool(job, R"sh(
        run init modex touch=up await=go modex finalize say=whole & first=$!
        until [ -e up ]; do sleep 0.01; done
        before=$(server)
        jobshell -o pmix=openpmix -n 4 bash die_connecting $0 & second=$!
        until [ -e released ]; do sleep 0.01; done
        run init modex finalize
        kill $second; wait $second
        touch go; wait $first && run init modex finalize say=whole && [ "$(server)" = $before ])sh");
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "whole") == 4);
    CHECK_THAT(result.err, !Contains("PMIX ERROR"));
}

TEST_CASE("a pool's later jobs get a new OpenPMIx server in place of one that hangs") {
    Job job(FrontEnd::openpmix);
    const Result result = run_openpmix_pool(job, R"sh(
        run init modex finalize 0:touch=up0 1:touch=up1 await=go &
        until [ -e up0 -a -e up1 ]; do sleep 0.01; done
        kill -STOP $(server)
        touch go; wait $! && run init modex finalize say=whole)sh");
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "whole") == 2);
}

TEST_CASE("a name ends with its job, unless it was published for good") {
    Job job(each_pmix_front_end());
    const std::string run = std::string("jobshell -o pmix=") +
                            (job.front_end == FrontEnd::native ? "native " : "openpmix ") +
                            program("pmix_probe");
    const Result result = job.run({jobshell_path(), "-H", "localhost:1", "--pool", "bash", "-c",
                                   run + " leave_names && " + run + " find_names_left"});
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "passed") == 2);
}

TEST_CASE("through openpmix, an Abort of some ranks ends none, and is named") {
    Job job(FrontEnd::openpmix);
    const Result result = job.run(job.command(2, {"pmix_probe", "subset_abort"}));
    CHECK(result.status != 5);
    CHECK_THAT(own_words(result.err), Contains("PMIx_Abort of a part of the job"));
}

TEST_CASE("a program linked to libpmix gets the native client unasked") {
    Job job;
    CHECK(job.jobshell({"pmix_probe", "job_keys"}).out == "passed on native\n");
}

TEST_CASE("PMIx knows each rank's app", "[anywhere]") {
    Job job(each_pmix_front_end());
    const Words probe{"pmix_probe", "rank_keys"};
    CHECK(job.run(job.launcher(4) + Words{"-n", "1"} + probe + Words{":", "-n", "3"} + probe)
              .status == 0);
}

TEST_CASE("a call that is not served fails at once and is named", "[anywhere]") {
    Job job(each_pmix_front_end());
    const Result result = job.run(job.command(2, {"pmix_probe", "pause_of_a_rank"}));
    CHECK(result.status == 0);
    CHECK_THAT(own_words(result.err), Contains("PMIx_Job_control"));
}

TEST_CASE("each app is a process set", "[anywhere]") {
    Job job(FrontEnd::native);
    const Words probe{"pmix_probe", "process_sets"};
    CHECK(job.run(job.launcher(4) + Words{"-n", "1"} + probe + Words{":", "-n", "3"} + probe)
              .status == 0);
}

TEST_CASE("a spawned job connects to its parent, and they read each other", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result = job.run(job.command(4, {"--oversubscribe", "pmix_probe", "spawn"}));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "passed on native\n") == 6);
    CHECK(own_words(result.err) == "");
}

TEST_CASE("a spawn of a missing program fails, and the job goes on", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result =
        job.run(job.command(2, {"--oversubscribe", "pmix_probe", "spawn_of_nothing"}));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "passed on native\n") == 2);
}

TEST_CASE("under ULFM, survivors hear of a dead rank, read it and fence without it", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result = job.run(job.command(6, {"--with-ft", "ulfm", "pmix_probe", "death"}));
    CHECK(occurrences(result.out, "passed on native\n") == 5);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(5)));
}

TEST_CASE("a lookup that waits is named") {
    Job job(FrontEnd::native);
    const Result result =
        job.run(job.command(1, {"-o", "fence-timeout=1s", "pmix_probe", "lookup_of_nothing"}));
    CHECK(result.status == 124);
    CHECK_THAT(own_words(result.err), Contains("in a lookup of 'ocean'"));
}

TEST_CASE("a directory is removed only if it is registered as a tree") {
    Job job(FrontEnd::native);
    REQUIRE(job.bash("mkdir kept doomed && touch kept/data doomed/data").status == 0);
    CHECK(job.run(job.command(1, {"pmix_probe", "cleanup_of_directories"})).status == 0);
    CHECK(job.bash("ls kept/data doomed").out == "kept/data\n");
}

TEST_CASE("a limit on file sizes fails a Commit, and kills no rank") {
    Job job(FrontEnd::native);
    const Result result =
        job.run(job.running_bash(1, "ulimit -f 1000; exec pmix_probe file_size_limit"));
    CHECK(result.status == 0);
    CHECK_THAT(result.err, Contains("ulimit -f"));
}

TEST_CASE("a client that has only dlopen and dlsym gets the native library", "[anywhere]") {
    const std::string library = GENERATE("libpmix.so", "libpmix.so.2");
    Job job;
    const Result result =
        job.run(job.command(4, {"-o", "mpi=spectrum", "pmix_by_dlopen", library}));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(4, "rank # of 4 on native"));
}

TEST_CASE("clients that all open OpenPMIx by its path get the native client", "[anywhere]") {
    Job job;
    const Result result =
        job.run(job.command(4, {"-o", "mpi=spectrum", "pmix_by_dlopen", path_of_openpmix(job)}));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(4, "rank # of 4 on native"));
    CHECK_THAT(result.err, !Contains("undefined symbol")); // in one of its plug-ins
}

TEST_CASE("a wrapper that closes descriptors does not cut a client off", "[anywhere]") {
    Job job(each_pmix_front_end());
    const Words wrapper{
        "/usr/bin/python3", "-Sc",
        "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], close_fds=True))"};
    CHECK(job.run(job.command(4, wrapper + job.actor("init modex finalize"))).status == 0);
}

TEST_CASE("tasks that arrive through two front ends end the job, naming the cure", "[anywhere]") {
    Job job;
    const Result mixed = job.run(one_client_of_each_kind(job, {}));
    CHECK(mixed.status != 0);
    CHECK_THAT(own_words(mixed.err), Contains("-o pmix=openpmix"));

    const Result cured = job.run(one_client_of_each_kind(job, {"-o", "pmix=openpmix"}));
    CHECK(cured.status == 0);
    CHECK(sorted_lines(cured.out) == from_each_rank(4, "rank # of 4"));
}

TEST_CASE("a task may run jobshell, on any pair of front ends") {
    Job outer(each_front_end());
    Job inner(GENERATE(FrontEnd::native, FrontEnd::openpmix, FrontEnd::pmi));
    const Result result =
        outer.run(outer.command(2, inner.acting(3, "init modex say=inner finalize")));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == from_each_rank(3, "rank # inner\nrank # inner"));
    CHECK(result.err == "");
}

} // namespace jobshell::test
