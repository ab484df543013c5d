// Many ranks, many jobs, tight limits and ill-behaved neighbours.

#include "harness/job.hpp"

#include <filesystem>

namespace jobshell::test {

TEST_CASE("256 ranks start under a soft limit of 256 descriptors, and see that limit",
          "[anywhere]") {
    Job job(each_front_end());
    const Words task =
        Words{"sh", "-c", R"(ulimit -Sn; exec "$@")", "sh"} + job.actor("init fence finalize");
    const Result result = job.bash(R"(ulimit -Sn 256; "$@")", job.command(256, task));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "256\n") == 256);
}

TEST_CASE("2,000 ranks run at once with default limits", "[anywhere][release]") {
    Job job(each_front_end());
    // OpenPMIx's client needs half a minute to attach that often, so there the ranks only start.
    const Words task = job.front_end == FrontEnd::openpmix
                           ? Words{"sh", "-c", "echo ready; exec flock --shared gate true"}
                           : job.actor("init fence ready finalize");
    const Result result = job.bash(R"(
        ulimit -Sn 1024; set -o pipefail
        exec 9> gate; flock 9
        "$@" 9>&- | { head -n 2000 | grep -c ready; flock --unlock 9; })",
                                   job.command(2000, task));
    CHECK(result.status == 0);
    CHECK(result.out == "2000\n");
}

TEST_CASE("out of descriptors, jobshell names the limit", "[anywhere]") {
    Job job(each_front_end());
    job.wrap_shells(R"(ulimit -n 64; exec "$@")");
    const Result result = job.act(200, "init fence finalize");
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("ulimit -n"));
}

// The limit does not bind root, and only the cluster is sure to be run by root.
TEST_CASE("out of processes, jobshell names the limit", "[cluster]") {
    Job job(each_front_end(), GENERATE(Job::Place::this_node, Job::Place::anywhere));
    job.environment["BUILD"] = build_dir();
    REQUIRE(
        job.bash(
               "mkdir copy && cp -r $BUILD/{bin,lib} copy && chmod -R a+rX .. && chmod 777 $TMPDIR")
            .status == 0);
    job.wrap_shells(R"(
        ulimit -u 30
        exec setpriv --reuid $((50000 + $$)) copy/bin/jobshell "${@:2}")");
    const Result result = job.run(job.command(200, {"sleep", "1000"}));
    CHECK(result.status == 125);
    CHECK_THAT(own_words(result.err), Contains("ulimit -u"));
}

TEST_CASE("out of memory, jobshell names the limit and never crashes", "[release]") {
    Job job(each_front_end());
    int status = -1;
    for (int megabytes = 16; status != 0 && megabytes <= 4096; megabytes += megabytes / 4) {
        const std::string limit = "--as=" + std::to_string(megabytes << 20);
        const Result result = job.run(Words{"prlimit", limit} + job.command(4, {"true"}));
        status = result.status;
        CHECK_FALSE(result.signalled);
        if (status == 125)
            CHECK_THAT(own_words(result.err), Contains("ulimit -v"));
    }
    CHECK(status == 0);
}

namespace {

// Rank 0 is the root's child, and prints the root's peak memory.
Words beside_the_root(const std::string& probe_case) {
    return {jobshell_path(), "-H", "head,n1", "-n", "2", "pmix_probe", probe_case};
}

int peak_megabytes(const Result& result) {
    const std::string label = "VmHWM:";
    REQUIRE(result.status == 0);
    REQUIRE_THAT(result.out, Contains(label));
    return std::stoi(result.out.substr(result.out.find(label) + label.size())) / 1024;
}

} // namespace

TEST_CASE("the root's memory follows the live data", "[cluster][release]") {
    Job job;
    CHECK(peak_megabytes(job.run(beside_the_root("one_key_many_times"))) < 60);
    CHECK(peak_megabytes(job.run(beside_the_root("forty_megabytes"))) < 3 * 80);
}

TEST_CASE("a fence that does not fit in memory ends the job with a message", "[cluster][release]") {
    const std::string kilobytes = GENERATE("150000", "200000");
    Job job;
    const Result result =
        job.bash("ulimit -Sv " + kilobytes + R"(; exec "$@")", beside_the_root("forty_megabytes"));
    CHECK_FALSE(result.signalled);
    if (result.status != 0) // it may just fit
        CHECK_THAT(own_words(result.err), Contains("memory") || Contains("ulimit"));
    CHECK_THAT(result.err, !Contains("free()") && !Contains("double free"));
}

TEST_CASE("eight jobs at once share a TMPDIR", "[anywhere]") {
    Job job(each_front_end());
    const Result result =
        job.bash(R"(for i in {1..8}; do { "$@"; echo status $?; } & done; wait)",
                 job.acting(4, "litter init touch=started await=started loop=5 finalize"));
    CHECK(lines(result.out) == Words(8, "status 0"));
    CHECK(result.err == "");
}

TEST_CASE("a TMPDIR of 200 characters works", "[anywhere]") {
    Job job(each_front_end());
    std::string& directory = job.environment["TMPDIR"];
    directory = job.path("t");
    directory.resize(200, 't');
    std::filesystem::create_directory(directory);
    CHECK(job.act(4, "litter init modex finalize").status == 0);
}

TEST_CASE("short jobs work one after another", "[anywhere][release]") {
    Job job(each_front_end());
    for (int round = 0; round < (job.across_nodes ? 10 : 200); ++round) {
        const Result result = job.act(3, "init modex finalize");
        REQUIRE(result.status == 0);
        REQUIRE(result.err == "");
    }
}

// Under pmi there is nothing to attach to: a task's socket is inherited.
TEST_CASE("a process of another user cannot attach, and the job goes on", "[cluster]") {
    Job job(each_pmix_front_end(), GENERATE(Job::Place::this_node, Job::Place::anywhere));
    CHECK(job.act(4, "3:stranger init modex finalize").status == 0);
}

TEST_CASE("the name that OpenPMIx admits clients by is in no command line or file name",
          "[anywhere]") {
    Job job(FrontEnd::openpmix);
    const Result result = job.run(job.running_bash(1, R"(
        seen=$(cat /proc/[0-9]*/cmdline /proc/net/unix | tr -d '\0'; ls -A $TMPDIR /dev/shm)
        [[ ${#PMIX_NAMESPACE} -ge 16 && $seen != *$PMIX_NAMESPACE* ]])"));
    CHECK(result.status == 0);
}

namespace {

// Damage may leave the ranks waiting for each other, but the shell must still be able to end them.
void expect_shell_to_survive(Job& job, const std::string& damage) {
    const Result result = job.act(4, "init modex 3:" + damage + " loop=3 finalize",
                                  {"--timeout", "1s", "-o", "kill-timeout=100ms"});
    CHECK_FALSE(result.signalled);
    CHECK_THAT(result.err, !Contains("Sanitizer") && !Contains("runtime error"));
    if (result.status != 0) // some damage is harmless
        CHECK_THAT(own_words(result.err), Contains("rank ") || Contains("time limit") ||
                                              Contains("task") ||
                                              Contains("shared memory is damaged"));
}

} // namespace

TEST_CASE("rubbish on a task's socket never crashes or hangs the shell", "[anywhere]") {
    const int seed = GENERATE(1, 2, 3);
    Job job(each_front_end());
    expect_shell_to_survive(job, "rubbish=" + std::to_string(seed));
}

TEST_CASE("rubbish in the shared memory never crashes or hangs the shell", "[anywhere]") {
    const int seed = GENERATE(range(0, 6));
    Job job(FrontEnd::native);
    expect_shell_to_survive(job, "scribble=" + std::to_string(seed));
}

} // namespace jobshell::test
