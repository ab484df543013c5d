// Jobs under a real Grid Engine, which tests/cluster/with-grid-engine adds to the cluster.

#include "harness/job.hpp"
#include "support/text.hpp"

#include <csignal>

namespace jobshell::test {
namespace {

class GridEngineJob : public Job {
public:
    // Returns the job's id. The script's output goes to the file "out".
    std::string submit(const std::string& options, const std::string& text,
                       const Words& words = {}) {
        write("out", "");
        script("batch", "PATH=" + environment["PATH"] + "\n(" + text +
                            "\n) > out 2>&1; echo $? > ended; mv ended status");
        const Result result =
            run(split("qsub -terse -cwd -V -j y -S /bin/bash " + options + "batch", ' ') + words);
        REQUIRE(result.status == 0);
        return lines(result.out).at(0);
    }

    Result outcome() { return bash(await("status") + "; cat out; exit $(cat status)"); }
};

} // namespace

TEST_CASE("an MPI job gets the slots that Grid Engine granted", "[cluster]") {
    GridEngineJob job;
    job.script("bin/ssh", "echo ssh was used >&2; exit 255");
    job.submit(GENERATE("-pe spread 6 ", "-pe packed 9 "), R"(
        while read -r host slots rest; do
            for ((task = 0; task < slots; ++task)); do echo "rank $((rank++)) on $host with $slots"; done
        done < "$PE_HOSTFILE" > granted
        jobshell "$@" where)",
               {mpi("mpich4").program()});
    const Result result = job.outcome();
    CHECK(result.status == 0);
    CHECK(lines(result.out).size() >= 6);
    CHECK(sorted_lines(result.out) == sorted_lines(job.read("granted")));
}

TEST_CASE("input, variables and status cross Grid Engine", "[cluster]") {
    GridEngineJob job;
    job.submit(
        "-pe spread 2 ", R"(echo text | WORDS="it's 3" jobshell -l --stdin 1 "$@")",
        {job.script("task", R"(read line || exit 0; echo "$line $WORDS $NSLOTS $PWD"; exit 5)")});
    const Result result = job.outcome();
    CHECK(result.status == 5);
    CHECK_THAT(result.out,
               Contains("1: text it's 3 2 " + job.path() + "\n") && Contains("rank 1 on n"));
}

TEST_CASE("under Grid Engine, a signal reaches every rank and qdel leaves nothing", "[cluster]") {
    GridEngineJob job;
    const std::string id =
        job.submit("-pe spread 4 ", R"(sh -c 'echo $$ > pid; exec jobshell "$@"' sh "$@")",
                   job.actor("block child init ready catch sleep"));
    Process watcher = job.start({"tail", "-n+1", "-f", "out"});
    watcher.wait_for_out("ready", 4);
    kill(std::stoi(job.read("pid")), SIGUSR1);
    watcher.wait_for_out("caught", 4);
    job.run({"qdel", id});
    for (int rank = 0; rank < 4; ++rank)
        watcher.wait_until([&, pid = pid_of(watcher, rank)] { return kill(pid, 0) != 0; },
                           "the ranks to end");
}

TEST_CASE("a parallel environment that starts nothing on other nodes is named", "[cluster]") {
    GridEngineJob job;
    job.submit("-pe loose 2 ", "jobshell true");
    const Result result = job.outcome();
    CHECK(result.status == 125);
    CHECK_THAT(result.out,
               Contains("cannot start jobshell on n") && Contains("didn't accept task"));
}

TEST_CASE("a serial Grid Engine job runs on its node", "[cluster]") {
    GridEngineJob job;
    job.submit("", "jobshell -n 2 echo here");
    CHECK(job.outcome().out == "here\nhere\n");
}

} // namespace jobshell::test
