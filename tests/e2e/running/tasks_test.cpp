// What a task is started with, for one app and for several.

#include "harness/job.hpp"

#include <filesystem>

namespace jobshell::test {

TEST_CASE("a clean run prints nothing of its own") {
    Job job;
    const Result result = job.jobshell({"echo", "hello"});
    CHECK(result.status == 0);
    CHECK(result.out == "hello\n");
    CHECK(result.err == "");
}

TEST_CASE("every task knows its place in the job", "[anywhere]") {
    Job job(each_front_end());
    const Result result = job.run(job.running_bash(4, R"(
        echo $JOBSHELL_RANK/$JOBSHELL_SIZE $JOBSHELL_LOCAL_RANK/$JOBSHELL_LOCAL_SIZE \
             node $JOBSHELL_NODE_ID app $JOBSHELL_APPNUM)"));
    const Words spread{"0/4 0/2 node 0 app 0", "1/4 1/2 node 0 app 0", "2/4 0/2 node 1 app 0",
                       "3/4 1/2 node 1 app 0"};
    CHECK(sorted_lines(result.out) ==
          (job.across_nodes ? spread : from_each_rank(4, "#/4 #/4 node 0 app 0")));
}

TEST_CASE("tasks share a job id that the next job does not have", "[anywhere]") {
    Job job;
    const Words command = job.command(4, {"printenv", "JOBSHELL_JOB_ID"});
    const Words ids = lines(job.run(command).out);
    REQUIRE(ids.size() == 4);
    CHECK(ids == Words(4, ids[0]));
    CHECK(lines(job.run(command).out).at(0) != ids[0]);
}

TEST_CASE("a job's temporary directory is private and goes with the job", "[anywhere]") {
    Job job;
    const Result result = job.run(job.running_bash(4, R"(
        [[ $JOBSHELL_TMPDIR == "$TMPDIR"/* ]] && stat -c %a "$JOBSHELL_TMPDIR"
        mkdir -p "$JOBSHELL_TMPDIR/$JOBSHELL_RANK/deep"
        touch "$JOBSHELL_TMPDIR/$JOBSHELL_RANK/deep/file"
        chmod 500 "$JOBSHELL_TMPDIR/$JOBSHELL_RANK/deep")"));
    CHECK(result.status == 0);
    CHECK(lines(result.out) == Words(4, "700"));
}

TEST_CASE("tasks inherit the environment, with -x on top", "[anywhere]") {
    Job job;
    job.environment.insert(
        {{"KEPT", "{{rank}}"}, {"CHANGED", "old"}, {"OLD_A", "1"}, {"OLD_B", "2"}});
    const Result result =
        job.run(job.running_bash(4, "echo $KEPT $CHANGED ${OLD_A-unset} $OLD_B ${EMPTY-unset}.",
                                 {"-x", "CHANGED={{rank}}/{{size}}", "--env-remove", "OLD_*", "-x",
                                  "OLD_B", "-x", "EMPTY="}));
    CHECK(sorted_lines(result.out) == from_each_rank(4, "{{rank}} #/4 unset 2 ."));
}

TEST_CASE("tasks have the caller's umask", "[anywhere]") {
    Job job;
    CHECK(lines(job.bash(R"(umask 027; "$@")", job.running_bash(4, "umask")).out) ==
          Words(4, "0027"));
}

TEST_CASE("arguments, variables and the directory arrive byte for byte", "[anywhere]") {
    const std::string awkward = "a b\t'c\" $(touch parsed) `touch parsed`; \\ *\n\xff-n";
    Job job;
    job.environment["INHERITED"] = awkward;
    const std::string folder = job.path(awkward);
    std::filesystem::create_directory(folder);
    const Result result =
        job.run(job.running_bash(1, R"(printf '<%s>' "$@" "$INHERITED" "$GIVEN" "$PWD")",
                                 {"-x", "GIVEN=" + awkward, "--wdir", folder}) +
                Words{"bash", awkward, "", "-n", "--help"});
    const std::string shown = "<" + awkward + ">";
    CHECK(result.out == shown + "<><-n><--help>" + shown + shown + "<" + folder + ">");
    CHECK_FALSE(job.exists("parsed"));
}

TEST_CASE("a program that cannot run gets one line, and nothing starts") {
    Job job;
    job.write("plain", "text");
    const auto [name, status] = GENERATE(table<std::string, int>(
        {{"no-such-program", 127}, {"./missing", 127}, {"./plain", 126}, {"./bin", 126}}));
    const Result result = job.jobshell({"-n", "1", "touch", "started", ":", "-n", "3", name});
    CHECK(result.status == status);
    CHECK(lines(result.err).size() == 1);
    CHECK_THAT(own_words(result.err), Contains(name));
    CHECK_FALSE(job.exists("started"));
}

TEST_CASE("a script whose interpreter is missing fails and is named", "[anywhere]") {
    Job job;
    std::filesystem::permissions(job.write("orphan", "#!/no/such/interpreter\n"),
                                 std::filesystem::perms::owner_all);
    const Result result = job.run(job.command(4, {"./orphan"}));
    CHECK((result.status == 126 || result.status == 127));
    CHECK_THAT(own_words(result.err), Contains("orphan") && !Contains("lost"));
}

TEST_CASE("a missing working directory is jobshell's own error") {
    Job job;
    const Result result = job.jobshell({"-n", "2", "--wdir", "nowhere", "true"});
    CHECK(result.status == 125);
    CHECK(lines(result.err).size() == 1);
    CHECK_THAT(own_words(result.err), Contains("nowhere"));
}

TEST_CASE("-x reaches the apps that give no value, and -ax does not", "[anywhere]") {
    const auto [option, third] =
        GENERATE(table<std::string, std::string>({{"-x", "1"}, {"-ax", "unset"}}));
    Job job;
    const Words show{"sh", "-c", "echo $JOBSHELL_RANK app $JOBSHELL_APPNUM ${V-unset}"};
    const Result result =
        job.run(job.launcher(4) + Words{"-n", "1", option, "V=1"} + show +
                Words{":", "-n", "2", option, "V=2"} + show + Words{":", "-n", "1"} + show);
    CHECK(sorted_lines(result.out) ==
          Words{"0 app 0 1", "1 app 1 2", "2 app 1 2", "3 app 2 " + third});
}

TEST_CASE("each app has its own working directory", "[anywhere]") {
    Job job;
    const Result result = job.run(
        job.launcher(4) + Words{"-l", "-n", "3", "pwd", ":", "-n", "1", "--wdir", "bin", "pwd"});
    CHECK(sorted_lines(result.out) ==
          from_each_rank(3, "#: " + job.path()) + Words{"3: " + job.path("bin")});
}

} // namespace jobshell::test
