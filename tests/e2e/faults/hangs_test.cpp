// Jobs that would wait for ever.

#include "harness/job.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

// OpenPMIx tells its host of a fence only when all of a node's ranks have entered it.
FrontEnd each_front_end_that_sees_fences() {
    return GENERATE(FrontEnd::native, FrontEnd::pmi);
}

} // namespace

TEST_CASE("a rank that leaves with 0 while others need it fails the job", "[anywhere]") {
    const std::string steps =
        GENERATE("3:exit=0 init fence finalize", "init 3:exit=0 fence finalize",
                 "init modex 3:exit=0 modex finalize");
    Job job(each_front_end());
    const Result result = job.act(4, steps);
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("so does one that had left before the others began", "[anywhere]") {
    Job job(each_front_end());
    Process shell = job.start(job.acting(4, "3:ready 3:exit=0 await=go init fence finalize"));
    shell.wait_for_out("ready");
    shell.wait_until([&] { return kill(pid_of(shell, 3), 0) != 0; }, "rank 3 to be reaped");
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("so does a whole node's worth of them", "[anywhere]") {
    Job job(each_front_end());
    const Result result = job.act(4, "2:exit=0 3:exit=0 init fence finalize");
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err),
               Contains("rank 2") || Contains("rank 3") || Contains("ranks 2-3"));
}

TEST_CASE("so does one that skips Finalize while others wait outside a fence", "[anywhere]") {
    Job job(each_front_end());
    const Result result = job.act(4, "init fence 3:exit=0 sleep");
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("so does one that finalizes and leaves others in a fence", "[anywhere]") {
    Job job(each_front_end_that_sees_fences());
    const Result result = job.act(4, "init fence 3:finalize 3:exit=0 fence");
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
}

TEST_CASE("ranks that nobody needs may exit whenever they like", "[anywhere]") {
    const std::string before = GENERATE("ready", "init fence finalize ready");
    Job job(each_front_end());
    Process shell = job.start(job.acting(4, before + " 3:exit=0 await=go"));
    shell.wait_for_out("ready", 4);
    shell.wait_until([&] { return kill(pid_of(shell, 3), 0) != 0; }, "rank 3 to be reaped");
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 0);
    CHECK(result.err == "");
}

TEST_CASE("fence-warn names the missing ranks once, and the job goes on", "[anywhere]") {
    const bool after_init = GENERATE(false, true);
    Job job(after_init ? each_front_end_that_sees_fences() : each_front_end());
    // The wait begins with the one rank that is on time, so the others are late on any machine.
    std::string late;
    for (const int rank : {0, 1, 2, 3, 5, 6, 7})
        late += std::to_string(rank) + ":await=late ";
    const std::string steps =
        after_init ? "init ready await=go " + late : "ready await=go " + late + "init ";
    Process shell = job.start(job.acting(8, steps + "fence finalize", {"-o", "fence-warn=1s"}));
    shell.wait_for_out("ready", 8);
    job.write("go", "");
    shell.wait_for_err("ranks 0-3,5-7 ");
    job.write("late", "");
    const Result result = shell.wait();
    CHECK(result.status == 0);
    CHECK(occurrences(result.err, "0-3,5-7") == 1);
    CHECK_THAT(result.err, Contains(job.host_of(1)) && Contains(std::to_string(pid_of(shell, 1))));
}

TEST_CASE("under openpmix, fence-warn names the node that has not arrived", "[cluster]") {
    Job job(FrontEnd::openpmix);
    Process shell =
        job.start(job.acting(4, "init fence 3:await=late fence finalize", {"-o", "fence-warn=1s"}));
    shell.wait_for_err("n2");
    job.write("late", "");
    CHECK(shell.wait().status == 0);
}

TEST_CASE("fence-timeout ends the job", "[anywhere]") {
    Job job(each_front_end());
    const Result result = job.act(2, "1:sleep init fence", {"-o", "fence-timeout=250ms"});
    CHECK(result.status == 124);
    CHECK_THAT(own_words(result.err), Contains("fence-timeout"));
    CHECK_THAT(result.err, Contains("rank 1"));
}

TEST_CASE("ranks that compute for long are not warned about", "[anywhere]") {
    Job job(each_front_end());
    Process shell = job.start(job.acting(1, "init fence ready await=go fence finalize",
                                         {"-o", "fence-warn=500ms", "-o", "fence-timeout=750ms"}));
    shell.wait_for_out("ready");
    job.bash("sleep 1; touch go"); // only a false alarm can come of waiting longer
    const Result result = shell.wait();
    CHECK(result.status == 0);
    CHECK(result.err == "");
}

TEST_CASE("--timeout ends the job and says what each rank was waiting in", "[anywhere]") {
    Job job(each_front_end());
    // OpenPMIx shows a fence only on a node whose ranks are all in it.
    const bool partly_seen = job.front_end == FrontEnd::openpmix && job.across_nodes;
    const std::string waiting = partly_seen ? ": ranks 0-1" : ": ranks 0-2";
    // The warning shows that the others had come in time. A slow machine gets a longer limit.
    Result result;
    for (int seconds = 2; result.err.find(" " + job.name_of(3)) >= result.err.find("time limit");
         seconds *= 2) {
        REQUIRE(seconds < patience.count());
        result = job.act(4, "3:sleep init fence",
                         {"--timeout", std::to_string(seconds), "-o", "fence-warn=500ms"});
        REQUIRE(result.status == 124);
    }
    CHECK_THAT(result.err, Contains(waiting) && Contains("rank 3"));
    if (job.front_end != FrontEnd::openpmix)
        CHECK_THAT(result.err, Contains("fence", Catch::CaseSensitive::No) || Contains("barrier"));
}

TEST_CASE("MPIEXEC_TIMEOUT is a time limit too, even for ranks that ignore TERM", "[anywhere]") {
    Job job;
    job.environment["MPIEXEC_TIMEOUT"] = "1";
    CHECK(job.act(4, "block sleep", {"-o", "kill-timeout=100ms"}).status == 124);
}

TEST_CASE("a background child that holds stdout does not keep the job", "[anywhere]") {
    const std::string child = GENERATE("sleep 1000", "while echo noise; do :; done");
    Job job(FrontEnd::native);
    const Result result = job.run(job.running_bash(4, child + " & echo done"));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "done\n") == 4);
}

} // namespace jobshell::test
