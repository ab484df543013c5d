#include "harness/job.hpp"
#include "support/text.hpp"

#include <nlohmann/json.hpp>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

using namespace jobshell::test;
using Catch::Matchers::EndsWith;
using Catch::Matchers::Matches;
using Catch::Matchers::StartsWith;
using Json = nlohmann::json;

namespace {

// Runs `program` as the child of a script, which first prints the job's id.
Words wrapped(const Words& program) {
    return Words{"bash", "-c", R"(echo "job $JOBSHELL_JOB_ID"; "$@"; exit)", "-"} + program;
}

// A job that has started, and the way to ask about it.
class Running {
public:
    Running(Job& owner, const Words& command, const std::string& ready, size_t ranks)
        : job(owner), process(job.start(command)) {
        process.wait_for_out(ready, ranks);
        const size_t at = process.out().find("job ") + 4;
        id = process.out().substr(at, process.out().find('\n', at) - at);
    }

    std::string ask(const std::string& question) {
        const Result result = job.jobshell({question, "--job", id});
        REQUIRE(result.status == 0);
        return result.out;
    }

    // A rank says that it is ready just before it gets to where it stays.
    std::string ask_until(const std::string& question, const std::string& part) {
        std::string answer;
        process.wait_until([&] { return (answer = ask(question)).find(part) != std::string::npos; },
                           part + " from " + question);
        return answer;
    }

    Job& job;
    Process process;
    std::string id;
};

// Four ranks of tests/inspect/stuck.c, of which rank 2 holds up the rest.
class Hang : public Running {
public:
    Hang(Job& owner, const std::string& how,
         const std::string& path = mpi("mpich4").program("stuck"))
        : Running(owner, command_for(owner, path, how), " pid ", 4) {
        ask_until("--stacks", "ranks 0-1,3 ");
    }

    void check_that_it_ends_well() {
        job.bash("echo 1<> fifo");
        const Result result = process.wait();
        CHECK(result.status == 0);
        CHECK(occurrences(result.out, "done ") == 4);
        CHECK(own_words(result.err) == "");
    }

private:
    static Words command_for(Job& owner, const std::string& path, const std::string& how) {
        owner.run({"mkfifo", "fifo"});
        return owner.command(4, wrapped({path, how, "fifo"}));
    }
};

Running sleepers(Job& job, int ranks, const std::string& steps = "") {
    return {job, job.command(ranks, wrapped(job.actor(steps + "init ready sleep"))), " pid ",
            static_cast<size_t>(ranks)};
}

// The lines of --stacks, with single spaces.
Words rows(const std::string& text) {
    std::string narrow = text;
    while (narrow.find("  ") != std::string::npos)
        narrow = jobshell::replaced(narrow, "  ", " ");
    return lines(narrow);
}

// A copy of the build to tamper with.
std::string copy_of_jobshell(Job& job) {
    REQUIRE(job.bash(R"(mkdir copy && cp -r "$1"/{bin,lib} copy)", {build_dir()}).status == 0);
    return job.path("copy/bin/jobshell");
}

Words with_program(Words command, const std::string& program) {
    command[0] = program;
    return command;
}

} // namespace

TEST_CASE("--stacks shows which rank holds up the others, and the job goes on", "[anywhere][mpi]") {
    Job job;
    Hang hang(job, "read", each_mpi_of({"ompi4.1", "mpich4"}).program("stuck"));
    const std::string line = job.bash("grep -n 'look for this line' $1 | cut -d: -f1 | tr -d '\\n'",
                                      {TESTS_SOURCE_DIR "/inspect/stuck.c"})
                                 .out;
    const Words text = rows(hang.ask_until("--stacks", "> read\n"));
    REQUIRE(text.size() == 2);
    CHECK_THAT(text[0], Matches(R"(ranks 0-1,3 main > solve \(stuck.c:\d+\) > MPI_Allreduce)"));
    CHECK(text[1] == job.name_of(2) + " main > read_mesh (stuck.c:" + line + ") > read");

    const Json json = Json::parse(hang.ask("--stacks=json"));
    CHECK(json["version"] == 1);
    CHECK(json["job"] == hang.id);
    std::multiset<int> ranks;
    for (const Json& stack : json["stacks"]) {
        ranks.insert(stack["ranks"].begin(), stack["ranks"].end());
        CHECK(stack["frames"][0] == "_start");
        CHECK_THAT(stack["frames"].dump(), Contains(stack["ranks"] == Json::array({2})
                                                        ? R"("main","read_mesh","read"])"
                                                        : R"("main","solve","MPI_Allreduce",)"));
    }
    CHECK(ranks == std::multiset{0, 1, 2, 3});

    const Json status = Json::parse(hang.ask("--ps=json"))["ranks"];
    REQUIRE(status.size() == 4);
    for (int rank = 0; rank < 4; ++rank) {
        CHECK(status[rank]["rank"] == rank);
        CHECK(status[rank]["host"] == job.host_of(rank));
        CHECK(status[rank]["pid"] == pid_of(hang.process, rank));
        CHECK(status[rank]["waits_in"] == (rank == 2 ? "read" : "MPI_Allreduce"));
    }
    hang.check_that_it_ends_well();
}

#ifdef __x86_64__
TEST_CASE("a call that Linux would fail after a stop goes on waiting") {
    Job job;
    Hang hang(job, "epoll");
    CHECK_THAT(hang.ask_until("--stacks", "> epoll_wait"), Contains("main > poll_mesh (stuck.c:"));
    hang.check_that_it_ends_well();
}
#endif

TEST_CASE("a rank in an uninterruptible sleep is named, and wakes unharmed") {
    Job job;
    Hang hang(job, "disk");
    const Words text = rows(hang.ask_until("--stacks", "uninterruptible"));
    CHECK_THAT(text.front(), EndsWith("MPI_Allreduce"));
    CHECK_THAT(text.back(), StartsWith(job.name_of(2) + " in an uninterruptible sleep"));
    CHECK(Json::parse(hang.ask("--ps=json"))["ranks"][2]["state"] == "uninterruptible");
    hang.check_that_it_ends_well();
}

TEST_CASE("ranks that are stopped, debugged or gone are named, and left as they are") {
    Job job(FrontEnd::pmi);
    Running running(job, job.command(4, wrapped(job.actor("ready 3:exit=0 sleep"))), " pid ", 4);
    const pid_t stopped = pid_of(running.process, 1);
    kill(stopped, SIGSTOP);
    const pid_t debugged = pid_of(running.process, 2);
    REQUIRE(ptrace(PTRACE_SEIZE, debugged, nullptr, nullptr) == 0);

    running.ask_until("--stacks", "stopped by a signal");
    const Words text = rows(running.ask_until("--stacks", "exited"));
    CHECK_THAT(text.front(), StartsWith("ranks 0-1 main > ") && EndsWith(" > pause"));
    CHECK(Words(text.begin() + 1, text.end()) ==
          Words{job.name_of(2) + " cannot be traced: a debugger is attached already",
                job.name_of(3) + " exited", job.name_of(1) + " stopped by a signal"});
    running.process.wait_until([&] { return proc_status(stopped, "State").starts_with('T'); },
                               "rank 1 to be stopped still");

    kill(debugged, SIGKILL);
    waitpid(debugged, nullptr, __WALL);
    kill(stopped, SIGCONT);
    CHECK(running.process.wait().status == 128 + SIGKILL);
}

TEST_CASE("C++ and Fortran are readable, and stripped code is given by offset") {
    Job job;
    job.bash("cp $1 rebuilt && strip -o stripped $1", {program("stuck_in_cxx")});
    Running running(
        job,
        job.launcher(3) + Words{"-n", "1"} + wrapped({"./rebuilt"}) +
            Words{":", "-n", "1", program("stuck_in_fortran"), ":", "-n", "1", "./stripped"},
        "ready", 3);
    job.run({"rm", "rebuilt"});
    Words text;
    running.process.wait_until(
        [&] {
            text = rows(running.ask("--stacks"));
            return std::ranges::all_of(text, [](const std::string& row) {
                return row.ends_with("pause") || row.ends_with("sleep");
            });
        },
        "the ranks to sleep");
    REQUIRE(text.size() == 3);
    CHECK_THAT(text[0], Contains(" main > mesh::refine<double> > mesh::Grid<double>::operator< "
                                 "(stuck_in_cxx.cpp:"));
    CHECK_THAT(text[1], Contains(" MAIN > step > physics::advance (stuck.f90:"));
    CHECK_THAT(text[2], Matches(R"(rank 2 on \S+ (stripped\+0x[0-9a-f]+ > ){3}pause)"));

    job.write("stacks.svg", running.ask("--stacks=svg"));
    CHECK_THAT(job.run({"xmllint", "--xpath", "string(/)", "stacks.svg"}).out,
               Contains("mesh::Grid<double>::operator<") && Contains("physics::advance"));
    running.process.signal(SIGTERM);
    running.process.wait();
}

TEST_CASE("the job outlives its asker and its unwinder, and never loads libdw") {
    Job job(FrontEnd::pmi);
    const std::string copy = copy_of_jobshell(job);
    Running running(job, with_program(job.command(2, wrapped(job.actor("ready await=go"))), copy),
                    " pid ", 2);
    job.script("copy/lib/jobshell/js-unwind", "kill -KILL $$");
    CHECK(running.ask("--stacks") == "ranks 0-1  could not be inspected: js-unwind ended early\n");

    job.script("copy/lib/jobshell/js-unwind", "cd " + job.path() + "; touch asked; " +
                                                  await("killed") + "; exec " + build_dir() +
                                                  "/lib/jobshell/js-unwind");
    Process asker = job.start({"jobshell", "--stacks", "--job", running.id});
    asker.wait_until([&] { return job.exists("asked"); }, "the unwinder to start");
    asker.signal(SIGKILL);
    asker.wait();
    job.write("killed", "");
    CHECK_THAT(running.ask("--stacks"), Contains("main > "));

    CHECK_THAT(proc_file(running.process.pid(), "maps"), !Contains("libdw"));
    job.write("go", "");
    CHECK(running.process.wait().status == 0);
}

TEST_CASE("--ps marks the rank that uses far more memory", "[anywhere]") {
    Job job(FrontEnd::pmi);
    Running running = sleepers(job, 4, "1:use-mb=100 ");
    const Words table = rows(running.ask("--ps"));
    REQUIRE(table.size() == 6);
    CHECK(table[0] == "RANK HOST PID STATE CPU MEMORY WAITS IN");
    CHECK_THAT(table[1],
               Matches("0 " + job.host_of(0) + R"( \d+ sleeping \d+% [0-9.]+ MiB pause)"));
    CHECK_THAT(table[2], Matches(R"(1 .* 1\d\d MiB \* pause)"));
    running.process.signal(SIGTERM);
    running.process.wait();
    CHECK(job.jobshell({"--ps", "--job", running.id}).status == 125);
}

TEST_CASE("a node that does not answer is named, and the rest is shown", "[cluster]") {
    Job job(FrontEnd::pmi);
    Running running = sleepers(job, 4);
    const auto parent_of = [](pid_t pid) { return std::stoi(proc_status(pid, "PPid")); };
    const pid_t shell = parent_of(parent_of(pid_of(running.process, 2)));
    kill(shell, SIGSTOP);
    const Words text = rows(running.ask("--stacks"));
    kill(shell, SIGCONT);
    REQUIRE(text.size() == 2);
    CHECK_THAT(text[0], StartsWith("ranks 0-1 main > "));
    CHECK_THAT(text[1], StartsWith("ranks 2-3 ") && Contains("n2") && Contains("did not answer"));
    CHECK_THAT(running.ask("--stacks"), StartsWith("ranks 0-3  main > "));
    running.process.signal(SIGTERM);
    running.process.wait();
}

// Only the cluster is sure to be run by root, which can be a second user.
TEST_CASE("another user learns nothing about a job", "[cluster]") {
    Job job(FrontEnd::pmi, Job::Place::this_node);
    const std::string copy = copy_of_jobshell(job);
    job.bash("chmod -R a+rX ..");
    Running running = sleepers(job, 2);
    for (const char* question : {"--ps", "--stacks"}) {
        const Result result = job.run({"setpriv", "--reuid=65534", "--regid=65534",
                                       "--clear-groups", copy, question, "--job", running.id});
        CHECK(result.status == 125);
        CHECK(result.out == "");
        CHECK_THAT(running.ask(question), Contains("pause"));
    }
    running.process.signal(SIGTERM);
    running.process.wait();
}

TEST_CASE("a time limit shows the stacks before it ends the job", "[anywhere]") {
    Job job(FrontEnd::pmi);
    const Result limited = job.act(4, "sleep", {"--timeout", "2s"});
    CHECK(limited.status == 124);
    CHECK_THAT(limited.err, Contains("ranks 0-3  main > ") && Contains("pause"));

    const Result stalled = job.act(4, "init 2:sleep fence", {"-o", "fence-timeout=1s"});
    CHECK_THAT(stalled.err, Contains(job.name_of(2) + "  main > ") && Contains("pause"));
    CHECK_THAT(job.act(4, "sleep", {"--timeout", "1s", "-o", "stacks=off"}).err,
               !Contains("main > "));
}

// The cgroup is a stand-in, in which the rank counts its own kill as the kernel would.
TEST_CASE("a rank that is killed for lack of memory is named as such") {
    Job job;
    job.write("cgroup/memory.max", "1073741824\n");
    job.write("cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    job.script("count",
               "echo oom_kill $1 | tee cgroup/memory.events > cgroup/memory/memory.oom_control");
    const auto kill_after_counting = [&](const std::string& kills) {
        return job.run(Words{"unshare", "--map-root-user", "--mount", "bash", "-c",
                             R"(./count 1; mount --bind cgroup /sys/fs/cgroup && exec "$@")", "-"} +
                       job.running_bash(1, "./count " + kills + "; kill -KILL $$"));
    };
    const Result result = kill_after_counting("2");
    CHECK(result.status == 128 + SIGKILL);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(0)) &&
                                          Contains("ran out of memory (its peak was ") &&
                                          Contains("1.0 GiB"));
    CHECK_THAT(kill_after_counting("1").err, Contains("SIGKILL") && !Contains("ran out of memory"));
}

TEST_CASE("gdb starts a job through MPIR, and attaches to one", "[cluster]") {
    Job job(FrontEnd::pmi);
    REQUIRE(job.run({"cmake", "--install", build_dir(), "--strip", "--prefix", "prefix"}).status ==
            0);
    const std::string stripped = job.path("prefix/bin/jobshell");
    const Words actor = job.actor("init ready await=go finalize");
    // With no debug information, an entry is three words: host, executable and pid.
    job.write("table.gdb", R"(set $rank = 0
        while $rank < *(int*)&MPIR_proctable_size
            set $entry = *(char***)&MPIR_proctable + 3 * $rank
            printf "entry %d %s %s %d\n", $rank, $entry[0], $entry[1], *(int*)($entry + 2)
            eval "shell grep State /proc/%d/status", *(int*)($entry + 2)
            set $rank = $rank + 1
        end)");
    const auto check_table = [&](const std::string& table, const Process& ranks) {
        CHECK(occurrences(table, "entry ") == 4);
        for (int rank = 0; rank < 4; ++rank)
            CHECK_THAT(table,
                       Contains("entry " + std::to_string(rank) + " " + job.host_of(rank) + " " +
                                actor[0] + " " + std::to_string(pid_of(ranks, rank)) + "\n"));
    };
    const Words gdb{"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"};

    Process attached = job.start(with_program(job.command(4, actor), stripped));
    attached.wait_for_out(" pid ", 4);
    check_table(job.run(gdb + Words{"-p", std::to_string(attached.pid()), "-x", "table.gdb"}).out,
                attached);
    job.write("go", "");
    CHECK(attached.wait().status == 0);

    job.environment["ASAN_OPTIONS"] = "detect_leaks=0"; // which does not work under a debugger
    Process started = job.start(gdb +
                                Words{"-ex", "starti", "-ex", "set *(int*)&MPIR_being_debugged = 1",
                                      "-ex", "break MPIR_Breakpoint", "-ex", "continue", "-ex",
                                      "print *(int*)&MPIR_debug_state", "-x", "table.gdb", "-ex",
                                      "continue", "--args"} +
                                with_program(job.command(4, actor), stripped));
    const std::string out = started.wait().out;
    check_table(out, started);
    CHECK_THAT(out, Contains("$1 = 1\n") && Contains("exited normally"));
    CHECK(occurrences(out, "T (stopped)") == 4);
}
