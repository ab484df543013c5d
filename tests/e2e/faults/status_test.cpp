// Which status a job gives, whom it names, and its report.

#include "harness/job.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <random>

namespace jobshell::test {

TEST_CASE("the first failure gives the status and alone is named", "[anywhere]") {
    const auto [failure, status, cause] = GENERATE(table<std::string, int, std::string>(
        {{"exit=5", 5, "status 5"}, {"raise=11", 139, "SIGSEGV"}, {"raise=9", 137, "SIGKILL"}}));
    Job job(each_front_end());
    const Result result = job.act(6, "init modex 3:" + failure + " 0:sleep fence");
    CHECK(result.status == status);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)) && Contains(cause));
    CHECK_THAT(own_words(result.err), !Contains("SIGTERM") && !Contains("status 99"));
}

TEST_CASE("the status survives an OpenPMIx server that crashes as the job is ended", "[anywhere]") {
    Job job(FrontEnd::openpmix);
    Process shell = job.start(
        job.acting(2, "block init fence 1:exit=5 ready catch await=go", {"-o", "kill-timeout=1h"}));
    shell.wait_for_out("caught");
    for (const pid_t pid : job.processes())
        if (proc_status(pid, "Name") == "js-openpmix")
            kill(pid, SIGSEGV);
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 5);
    CHECK(lines(own_words(result.err)).size() == 1);
}

TEST_CASE("a rank that jobshell ended never gives the status", "[anywhere]") {
    Job job(each_front_end());
    CHECK(job.act(4, "block init fence 3:exit=2 catch exit=9").status == 2);
}

TEST_CASE("--keep-going lets the others finish and keeps the first status", "[anywhere]") {
    Job job(each_front_end());
    Process shell =
        job.start(job.acting(4, "ready 3:exit=5 await=go say=done 0:exit=6", {"--keep-going"}));
    shell.wait_for_out("ready", 4);
    shell.wait_for_err(job.name_of(3));
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 5);
    CHECK(occurrences(result.out, "done") == 3);
}

TEST_CASE("--keep-going does not leave ranks waiting for a dead one", "[anywhere]") {
    Job job(each_front_end());
    CHECK(job.act(4, "init fence 3:exit=5 fence finalize", {"--keep-going"}).status == 5);
}

TEST_CASE("an abort gives its code, or 1 for one that would read as 0", "[anywhere]") {
    const auto [code, status] =
        GENERATE(table<std::string, int>({{"7", 7}, {"0", 1}, {"256", 1}, {"-1", 255}}));
    Job job(each_front_end());
    const Result result = job.act(4, "init fence 3:say=why 3:abort=" + code + " fence");
    CHECK(result.status == status);
    CHECK(result.out == "rank 3 why\n");
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)) && Contains("abort"));
}

TEST_CASE("an abort keeps its code when other ranks do not bother to finalize") {
    Job job(GENERATE(FrontEnd::native, FrontEnd::pmi));
    CHECK(job.act(2, "init fence 1:exit=0 abort=7").status == 7);
}

TEST_CASE("500 ranks that fail alike get a few lines", "[anywhere]") {
    const Words options = GENERATE(Words{}, Words{"--keep-going"});
    Job job(FrontEnd::native);
    const Result result = job.run(job.command(500, options + Words{"false"}));
    CHECK(result.status == 1);
    CHECK_THAT(result.err, Contains("status 1"));
    CHECK(lines(result.err).size() <= 10);
    CHECK(result.err.size() < 2000);
}

TEST_CASE("a rank killed at any moment ends the job and is named", "[anywhere]") {
    Job job(each_front_end());
    std::mt19937 random(static_cast<unsigned>(job.front_end) + 6);
    for (int round = 0; round < (job.across_nodes ? 10 : 100); ++round) {
        const int victim = static_cast<int>(random() % 4);
        const auto delay = 1 + random() % (1U << (8 + random() % 9)); // from in Init to 65 ms
        const Result result = job.act(
            4, std::to_string(victim) + ":die-after-us=" + std::to_string(delay) + " init loop");
        REQUIRE(result.status == 128 + SIGKILL);
        REQUIRE_THAT(own_words(result.err), Contains(job.name_of(victim)));
        REQUIRE(job.leftovers() == "");
    }
}

TEST_CASE("--report tells of every rank", "[anywhere]") {
    Job job(FrontEnd::native);
    const std::string steps = "1:use-mb=50 ready init fence finalize";
    Process shell = job.start(job.launcher(4) + Words{"--report", "report.json", "-n", "3"} +
                              job.actor(steps) + Words{":", "-n", "1"} + job.actor(steps));
    REQUIRE(shell.wait().status == 0);
    const auto report = nlohmann::json::parse(job.read("report.json"));
    CHECK(report.at("version") == 1);
    CHECK(report.at("status") == 0);
    REQUIRE(report.at("ranks").size() == 4);
    for (int rank = 0; rank < 4; ++rank) {
        const auto& entry = report["ranks"][rank];
        CHECK(entry.at("rank") == rank);
        CHECK(entry.at("host") == job.host_of(rank));
        CHECK(entry.at("pid") == pid_of(shell, rank));
        CHECK(entry.at("app") == rank / 3);
        CHECK(entry.at("status") == 0);
        CHECK(entry.at("signal").is_null());
        CHECK(entry.at("ended_by_jobshell") == false);
        CHECK(entry.contains("start_time"));
        CHECK(entry.at("wall_seconds") > 0);
    }
    const auto& busy = report["ranks"][1];
    CHECK(busy.at("peak_memory_bytes") > 50 << 20);
    CHECK(busy.at("peak_memory_bytes") < 500 << 20);
    CHECK(busy.at("user_seconds").get<double>() + busy.at("system_seconds").get<double>() > 0);
}

TEST_CASE("--report tells the cause of a failure from its victims", "[anywhere]") {
    Job job(each_front_end());
    job.act(4, "init fence 3:raise=11 sleep", {"--report", "report.json"});
    const auto report = nlohmann::json::parse(job.read("report.json"));
    CHECK(report.at("status") == 139);
    CHECK_THAT(report.at("cause").get<std::string>(), Contains("rank 3"));
    const auto& ranks = report.at("ranks");
    CHECK(ranks.at(3).at("signal") == "SIGSEGV");
    CHECK(ranks.at(3).at("status").is_null());
    CHECK(ranks.at(3).at("ended_by_jobshell") == false);
    CHECK(ranks.at(0).at("ended_by_jobshell") == true);
}

TEST_CASE("a report that cannot be written fails the job") {
    const std::string file = GENERATE("missing/report.json", "/dev/full");
    Job job;
    const Result result = job.jobshell({"--report", file, "true"});
    CHECK(result.status == (file == "/dev/full" ? 1 : 125));
    CHECK_THAT(own_words(result.err), Contains(file));
}

TEST_CASE("--keep-going goes on without a program that cannot be executed", "[anywhere]") {
    Job job;
    job.bash("echo '#!/no/interpreter' > broken; chmod +x broken");
    Process shell = job.start(job.command(1, Words{"--keep-going", "./broken", ":", "-n", "3"} +
                                                 job.actor("await=go say=done")));
    shell.wait_for_err("interpreter");
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 127);
    CHECK(occurrences(result.out, "done") == 3);
}

} // namespace jobshell::test
