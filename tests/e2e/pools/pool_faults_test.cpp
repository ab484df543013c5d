// In a pool, no job harms another.

#include "pools.hpp"

#include <cstdlib>

namespace jobshell::test {

TEST_CASE("a client that is stopped, or whose host file blocks, holds up no other job") {
    Job job;
    const Result result = job.run(pool(job, "jobshell bash -c 'touch up; " + await("go") + "' & " +
                                                await("up") + R"(
        mkfifo hosts; jobshell -f hosts echo blocked & blocked=$!
        jobshell -n 1 echo stopped & stopped=$!
        )" + until_waiting(1) + R"(
        kill -STOP $stopped; touch go
        jobshell echo passes | uniq
        kill -CONT $stopped; wait $stopped
        echo localhost:1 > hosts; wait $blocked)"));
    CHECK(result.status == 0);
    CHECK(result.out == "passes\nstopped\nblocked\n");
}

TEST_CASE("jobs wait for descriptors as they do for slots") {
    Job job;
    const Result result = job.bash(R"(ulimit -n 256
        seq 240 | jobshell -H localhost:32 --pool xargs -P 0 -n 1 jobshell -n 1 --stdin none echo)");
    CHECK(result.status == 0);
    CHECK(lines(result.out).size() == 240);
    CHECK(result.err == "");
}

TEST_CASE("a signal to a pool makes one message, and starts no job that was waiting") {
    Job job;
    Process process = job.start(
        pool(job, "trap : TERM; jobshell -n 2 bash -c 'touch up; sleep 1000' & " + await("up") +
                      "\nfor i in {1..20}; do jobshell echo started & done; " + until_waiting(20) +
                      "; echo ready; until wait; do :; done"));
    process.wait_for_out("ready");
    process.signal(SIGTERM);
    const Result result = process.wait();
    CHECK(result.status == 128 + SIGTERM);
    CHECK(result.out == "ready\n");
    CHECK(result.err == "jobshell: SIGTERM ends the pool, with 1 running and 20 waiting jobs\n");
}

TEST_CASE("each SIGUSR1 that a client gets reaches its job") {
    Job job;
    job.script("task", "trap 'echo >> count' USR1; touch up; until [ -e go ]; do sleep 0.01; done");
    const Result result = job.run(pool(job, "jobshell -n 1 ./task & " + await("up") + R"sh(
        for n in 1 2 3; do
            (kill -USR1 $!); until [ "$(cat count 2> /dev/null | wc -l)" = $n ]; do sleep 0.01; done
        done; touch go; wait $!)sh"));
    CHECK(result.status == 0);
    CHECK(job.read("count") == "\n\n\n");
}

TEST_CASE("a client heeds SIGTERM though its job reads none of what is typed") {
    Job job;
    Process terminal = job.start_on_terminal(pool(job, R"(
        stty -echo; jobshell -n 1 bash -c 'echo $$ > task; echo ready; sleep 1000' < /dev/tty &
        )" + await("typed") + "; kill $!; wait $!; echo status $?"));
    terminal.wait_for_out("ready");
    make_non_blocking(terminal.terminal());
    const std::string line = std::string(999, 'x') + "\n";
    size_t typed = 0;
    terminal.wait_until(
        [&] {
            while (write(terminal.terminal(), line.data(), line.size()) > 0)
                typed += line.size();
            return typed > 66'000;
        },
        "a pipe's worth of input");
    job.write("typed", "");
    CHECK_THAT(terminal.wait().out, Contains("status 143"));
}

TEST_CASE("jobs that share an input pipe do not freeze the pool", "[cluster]") {
    Job job;
    job.script("task", "touch up.$1; " + await("go"));
    const Result result = job.run(pool(job, "{ " + await("up.1") + "; " + await("up.2") + R"(
          echo; jobshell -n 1 --stdin none touch go; } |
        xargs -a <(seq 2) -P 0 -n 1 jobshell -n 1 ./task; echo $?)"));
    CHECK(result.out == "0\n");
}

TEST_CASE("a lost node costs a pool no other, and waiting jobs fit what is left", "[cluster]") {
    Job job;
    const Result result =
        job.run({jobshell_path(), "-H", "n[1-40]", "--launcher", "fork", "--pool", "bash", "-c",
                 "jobshell -H n1 bash -c 'touch up; " + await("go") + "; kill -KILL $PPID' & " +
                     await("up") + "\njobshell printenv JOBSHELL_SIZE > sizes & " +
                     until_waiting(1) + "; touch go; wait"});
    CHECK(lines(job.read("sizes")) == Words(39, "39"));
    CHECK(result.status == 0);
}

// JOBSHELL_SOAK_JOBS makes a longer run of it.
TEST_CASE(
    "bystanders all succeed while other jobs, clients, helpers and nodes are killed and stopped",
    "[cluster][release]") {
    Job job;
    const char* const jobs = std::getenv("JOBSHELL_SOAK_JOBS");
    job.environment["ACTOR_NATIVE"] = Job(FrontEnd::native).actor("")[0];
    job.environment["ACTOR_PMI"] = Job(FrontEnd::pmi).actor("")[0];
    const Result result = job.run({jobshell_path(), "-H", "n[1-4]:6", "-o", "kill-timeout=200ms",
                                   "--pool", std::string(TESTS_SOURCE_DIR) + "/cluster/soak",
                                   jobs != nullptr ? jobs : "90", "1"});
    CHECK(result.status == 0);
    CHECK_THAT(result.out, Contains("all bystanders succeeded"));
}

} // namespace jobshell::test
