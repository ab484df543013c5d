// Many jobs on one tree.

#include "pools.hpp"

namespace jobshell::test {

TEST_CASE("jobs share a tree, together and in turn, and one's failure leaves the other whole",
          "[anywhere]") {
    Job job(each_front_end());
    const Result result = job.run(pool(
        job, acting(job, 3, "litter init modex touch=up await=failed loop=3 finalize say=whole") +
                 " & " + await("up") + "\n" + acting(job, 1, "child litter init fence raise=11") +
                 "; echo failed $?\n" + "touch failed; wait $!; echo first $?\n" +
                 acting(job, 4, "init modex finalize") + "; echo last $?; exit 7"));
    CHECK(result.status == 7);
    CHECK(occurrences(result.out, "whole") == 3);
    CHECK_THAT(result.out, Contains("failed 139") && Contains("first 0") && Contains("last 0"));
    const Words said = lines(own_words(result.err));
    REQUIRE(said.size() >= 3);
    CHECK_THAT(said[0], Contains("SIGSEGV") && Contains("child litter init fence raise=11"));
    CHECK_THAT(said.end()[-2], Contains("2 done, 1 failed"));
    CHECK_THAT(said.back(), Contains("status 139: jobshell") && Contains("raise=11"));
}

TEST_CASE("a job in a pool has its own environment, directory, limits and streams", "[anywhere]") {
    Job job;
    const Result result = job.run(pool(job, R"(
        export GONE=1; mkdir own; cd own; unset GONE
        (umask 027; ulimit -Sn 99; ulimit -St 77
         echo typed | OWN=value jobshell -n 1 --report report bash -c '
            echo $OWN ${GONE-unset} ${JOBSHELL_POOL-none} ${PWD##*/} $(umask) $(ulimit -n) $(ulimit -t) $(cat)
            echo warning >&2; exit 3' > out 2> err
         echo $?))"));
    CHECK(result.out == "3\n");
    CHECK(job.read("own/out") == "value unset none own 0027 99 77 typed\n");
    CHECK_THAT(job.read("own/err"), Contains("warning\n") && Contains("exited with status 3"));
    CHECK(nlohmann::json::parse(job.read("own/report")).at("status") == 3);
}

TEST_CASE("jobs start first come, first served, and one with no -n takes the whole pool",
          "[anywhere]") {
    Job job;
    const Result result =
        job.run(pool(job,
                     "jobshell -n 3 bash -c 'touch up; " + await("go") + "' & " + await("up") +
                         "\njobshell bash -c 'echo whole $JOBSHELL_SIZE' & " + until_waiting(1) +
                         "\njobshell -n 1 echo small & " + until_waiting(2) +
                         "\njobshell -n 5 true; echo refused $?; touch go",
                     {"--report", "pool.json"}));
    CHECK(lines(result.out) ==
          Words{"refused 125", "whole 4", "whole 4", "whole 4", "whole 4", "small"});
    const auto report = nlohmann::json::parse(job.read("pool.json"));
    REQUIRE(report.at("jobs").size() == 4);
    CHECK(report["jobs"][3].at("tasks") == 1);
    CHECK(report["jobs"][3].at("wait_seconds") > 0);
    CHECK(report["jobs"][3].at("peak_memory_bytes") > 0);
    CHECK(report["jobs"][3].at("cause").is_null());
    CHECK_THAT(report["jobs"][0].at("cause").get<std::string>(), Contains("5 tasks"));
    CHECK(report.at("slots") == 4);
    CHECK(report.at("utilization") > 0);
    CHECK(report.at("utilization") < 1);
}

TEST_CASE("jobs get hosts that no other has, and -H picks among them", "[cluster]") {
    Job job;
    const Result result = job.run(
        pool(job, "jobshell -n 2 bash -c 'hostname; touch up; " + await("go") + "' > first & " +
                      await("up") + "\njobshell -n 2 hostname; touch go; wait" +
                      "\njobshell -H n2 -n 1 hostname; jobshell -H n3 -n 1 hostname; echo $?"));
    CHECK(job.read("first") == "n1\nn1\n");
    CHECK(result.out == "n2\nn2\nn2\n125\n");
    CHECK_THAT(result.err, Contains("n3"));
}

TEST_CASE("jobs on one node get cores and GPUs that no other has") {
    Job job;
    job.environment["HWLOC_SYNTHETIC"] = "package:1 core:8 pu:1";
    job.environment["CUDA_VISIBLE_DEVICES"] = "4,5,6";
    const std::string task = "bash -c 'echo $CUDA_VISIBLE_DEVICES; touch $0; " + await("go") + "' ";
    const Result result =
        job.run(pool(job, "jobshell --report-bindings -n 1 -c 4 -g 2 " + task + "a 2> a.err & " +
                              await("a") + "\njobshell --report-bindings -n 1 -c 2 -g 1 " + task +
                              "b 2> b.err & " + await("b") + "\njobshell -n 1 -g 1 echo third & " +
                              until_waiting(1) + "\ntouch go"));
    CHECK(sorted_lines(result.out) == Words{"4,5", "6", "third"});
    CHECK_THAT(job.read("a.err"), Contains("0-3"));
    CHECK_THAT(job.read("b.err"), Contains("4-5"));
}

TEST_CASE("a client's signals reach its job alone, and its death frees the slots", "[anywhere]") {
    const auto [name, status] = GENERATE(table<std::string, int>({{"TERM", 143}, {"KILL", 137}}));
    Job job;
    const Result result = job.run(pool(
        job, acting(job, 1, "touch=other await=go say=spared") + " & other=$!; " + await("other") +
                 "\n" + acting(job, 3, "child touch=up sleep") + " & " + await("up") + "\nkill -" +
                 name +
                 " $!; wait $!; echo status $?; jobshell -n 3 echo next; touch go; wait $other"));
    CHECK(result.status == 0);
    CHECK(lines(result.out) ==
          Words{"status " + std::to_string(status), "next", "next", "next", "rank 0 spared"});
}

TEST_CASE("a signal to the pool reaches its command and every job", "[anywhere]") {
    Job job;
    Process process = job.start(
        pool(job,
             "trap 'echo trapped' TERM\n" + acting(job, 2, "block ready catch") + " &\n" +
                 acting(job, 2, "block ready catch") + " &\nuntil wait; do :; done; exit 9",
             {"-o", "kill-timeout=1h"}));
    process.wait_for_out("ready", 4);
    process.signal(SIGTERM);
    const Result result = process.wait();
    CHECK(result.status == 9);
    CHECK(occurrences(result.out, "caught 15") == 4);
    CHECK(occurrences(result.out, "trapped") == 1);
}

TEST_CASE("nothing outlives a pool that is killed", "[anywhere]") {
    Job job;
    Process process = job.start(pool(job, "setsid sleep 1000 & " +
                                              acting(job, 4, "child litter init ready sleep") +
                                              " & jobshell true & wait"));
    process.wait_for_out("ready", 4);
    process.signal(SIGKILL);
    CHECK(process.wait().status == 128 + SIGKILL);
}

TEST_CASE("a lost node fails its jobs and leaves the pool, which goes on", "[cluster]") {
    Job job;
    const Result result = job.run(pool(job, acting(job, 2, "touch=up await=go say=spared") +
                                                " & first=$!; " + await("up") + R"(
            jobshell -n 2 bash -c 'kill -KILL $PPID; sleep 1000'; echo lost $?
            touch go; wait $first
            jobshell hostname; jobshell -n 3 true; echo refused $?)"));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) ==
          Words{"lost 125", "n1", "n1", "rank 0 spared", "rank 1 spared", "refused 125"});
    CHECK_THAT(result.err, Contains("lost contact with n2") && Contains("the pool goes on"));
}

TEST_CASE("--ps and --stacks work on a pool and on each of its jobs", "[anywhere]") {
    Job job;
    job.run(pool(job, "jobshell -n 2 bash -c 'echo $JOBSHELL_JOB_ID > id.$$; mv id.$$ id; " +
                          await("go") + "' & " + await("id") + "\njobshell true & " +
                          until_waiting(1) + "\n" + ask_pool("--ps=json > pool; ") +
                          ask_pool("--stacks > stacks") +
                          "\njobshell --job $(< id) --ps=json > own; touch go"));
    const std::string id = lines(job.read("id")).at(0);
    const auto jobs = nlohmann::json::parse(job.read("pool")).at("jobs");
    REQUIRE(jobs.size() == 2);
    CHECK(jobs[0].at("job") == id);
    CHECK(jobs[0].at("state") == "running");
    CHECK(jobs[1].at("state") == "waiting");
    CHECK(nlohmann::json::parse(job.read("own")).at("ranks").size() == 2);
    CHECK_THAT(job.read("stacks"), Contains("job " + id));
}

TEST_CASE("xargs, GNU parallel, make and CTest run their jobs in a pool", "[anywhere]") {
    const std::string engine = GENERATE("seq 8 | xargs -P 0 -I{} jobshell -n 2 ./case {}",
                                        "seq 8 | parallel --will-cite -j 8 jobshell -n 2 ./case",
                                        "make -s -j 8", "ctest -j 8");
    Job job;
    job.script("case", "touch ran.$1.$JOBSHELL_RANK");
    job.write("Makefile", "all: 1 2 3 4 5 6 7 8\n1 2 3 4 5 6 7 8:\n\tjobshell -n 2 ./case $@\n");
    job.write("CTestTestfile.cmake",
              "foreach(n RANGE 1 8)\n  add_test(case${n} " + build_dir() +
                  "/lib/jobshell/bin/mpiexec -n 2 ./case ${n})\nendforeach()\n");
    CHECK(job.run(pool(job, engine, {"--report", "pool.json"})).status == 0);
    CHECK(lines(job.bash("ls ran.*").out).size() == 16);
    CHECK(nlohmann::json::parse(job.read("pool.json")).at("jobs").size() == 8);
}

TEST_CASE("jobs that wait far back still get their streams, and a pool does not grow") {
    Job job;
    const Result result = job.run(pool(job, R"(
        descriptors() { ls /proc/$PPID/fd | wc -l; }
        before=$(descriptors)
        jobshell bash -c 'touch up; )" + await("go") +
                                                "' & " + await("up") + R"(
        for i in {1..100}; do jobshell -n 1 echo $i > out.$i & done; )" +
                                                until_waiting(100) + R"(
        )" + ask_pool("--ps") + R"( | wc -l
        touch go; wait
        cat out.* | sort -n | cmp - <(seq 100) && echo all
        until [ $(descriptors) -le $before ]; do sleep 0.01; done)"));
    CHECK(result.status == 0);
    CHECK(result.out == "13\nall\n");
}

TEST_CASE("-v prints counts on a terminal, and a job there reads what is typed") {
    Job job;
    Process terminal = job.start_on_terminal(pool(
        job, "jobshell -n 1 false; jobshell -n 1 bash -c 'read word; echo got $word'", {"-v"}));
    terminal.wait_for_out("1 running, 0 waiting, 0 done, 1 failed");
    terminal.type("this\n");
    CHECK_THAT(terminal.wait().out, Contains("got this") && Contains("jobs: 1 done, 1 failed"));
}

// Only the cluster is sure to be run by root.
TEST_CASE("only the pool's user may submit", "[cluster]") {
    Job job;
    job.write("knock.py", R"(
import os, socket
os.setuid(54321)
with socket.socket(socket.AF_UNIX) as pool:
    pool.connect("\0" + os.environ["JOBSHELL_POOL"])
    print("turned away" if pool.recv(1) == b"" else "answered")
)");
    CHECK(job.run(pool(job, "/usr/bin/python3 knock.py; jobshell -n 1 echo own")).out ==
          "turned away\nown\n");
}

TEST_CASE("a pool's command finds our launchers and keeps its descriptors, and tasks do not") {
    Job job;
    const Result result = job.bash(R"(
        jobshell -H localhost:2 --report pool.json --pool xargs -a <(echo mpirun mpiexec jsrun) -n 1 \
            sh -c '$0 -n 1 printenv PATH')");
    CHECK(lines(result.out) == Words(3, job.environment.at("PATH")));
    CHECK(nlohmann::json::parse(job.read("pool.json")).at("jobs").size() == 3);
}

TEST_CASE("a job's report goes to its own client's descriptors", "[anywhere]") {
    Job job;
    const Result result = job.run(pool(job, R"(
        echo kept; jobshell -n 1 --report /dev/stdout true > own.json
        jobshell -n 1 --report >(cat > piped.json) true; wait $!
        jobshell -n 1 --output >(cat) true; echo refused $?)"));
    CHECK(result.out == "kept\nrefused 125\n");
    CHECK(nlohmann::json::parse(job.read("own.json")).at("status") == 0);
    CHECK(nlohmann::json::parse(job.read("piped.json")).at("status") == 0);
    CHECK_THAT(result.err, Contains("is open only in this process"));
}

TEST_CASE("--timeout limits a whole pool, and --oversubscribe lets its jobs exceed its slots") {
    Job job;
    CHECK(lines(job.run(pool(job, "jobshell -n 6 echo x", {"--oversubscribe"})).out).size() == 6);
    const Result result =
        job.run(pool(job, "while :; do jobshell sleep 1000; done", {"--timeout", "1s"}));
    CHECK(result.status == 124);
    CHECK_THAT(result.err, Contains("time limit of 1s"));
}

TEST_CASE("spawns within the universe that a pool has promised all finish", "[mpi]") {
    Job job;
    job.environment["OMPI_MCA_btl_tcp_if_include"] = "lo";
    job.write("farm.py", R"(
import os, sys, time
from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    open(sys.argv[1], "w").close()
    while not (os.path.exists("a") and os.path.exists("b")):
        time.sleep(0.01)
    with MPIPoolExecutor() as pool:
        print(sum(pool.map(abs, range(-9, 0))))
)");
    const Result result = job.run(
        pool(job, "for n in a b; do jobshell -n 1 /usr/bin/python3 farm.py $n & done; wait"));
    CHECK(result.out == "45\n45\n");
    CHECK(own_words(result.err) == "");
}

TEST_CASE("jobshells side by side in an allocation take slots that the others have not",
          "[cluster]") {
    Job job;
    job.script("hold", "hostname; touch up.$1; " + await("go"));
    job.script("sweep", "jobshell -n 2 ./hold a > a & " + await("up.a") +
                            "\njobshell -n 2 ./hold b > b & " + await("up.b") + R"(
        jobshell -n 1 true 2> overlaps
        mpirun -n 1 true 2> ignores
        jsrun -n 1 echo ran > waits 2>&1 &
        until [ -s waits ]; do sleep 0.01; done
        cp waits before; touch go; wait)");
    job.environment["PATH"] = build_dir() + "/lib/jobshell/bin:" + job.environment["PATH"];
    CHECK(job.run({"salloc", "-Q", "-N2", "--ntasks-per-node=2", "./sweep"}).status == 0);
    CHECK(job.read("a") == "n1\nn1\n");
    CHECK(job.read("b") == "n2\nn2\n");
    CHECK_THAT(job.read("overlaps"), Contains("--pool"));
    CHECK(job.read("ignores") == "");
    CHECK_THAT(job.read("before"), Contains("waiting for slots") && !Contains("ran"));
    CHECK_THAT(job.read("waits"), Contains("ran"));
}

} // namespace jobshell::test
