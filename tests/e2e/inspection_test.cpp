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

// The lines of --stacks, with single spaces.
Words rows(const std::string& text) {
    std::string narrow = text;
    while (narrow.find("  ") != std::string::npos)
        narrow = jobshell::replaced(narrow, "  ", " ");
    return lines(narrow);
}

// A pattern that matches only `text`.
std::string exactly(const std::string& text) {
    return jobshell::replaced(jobshell::replaced(text, "(", "\\("), ")", "\\)");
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

    // Asks for --stacks until its lines match the patterns, one for one.
    void await_stacks(const Words& patterns) {
        const auto matches = [](const std::string& row, const std::string& pattern) {
            return Matches(pattern).match(row);
        };
        process.wait_until(
            [&] { return std::ranges::equal(rows(ask("--stacks")), patterns, matches); },
            "the stacks " + jobshell::join(patterns, "\n"));
    }

    void end() {
        process.signal(SIGTERM);
        process.wait();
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

// A copy of the build to tamper with.
std::string copy_of_jobshell(Job& job) {
    REQUIRE(job.bash(R"(mkdir copy && cp -r "$1"/{bin,lib} copy)", {build_dir()}).status == 0);
    return job.path("copy/bin/jobshell");
}

Words with_program(Words command, const std::string& program) {
    command[0] = program;
    return command;
}

std::string source_path(const std::string& file) {
    return TESTS_SOURCE_DIR "/inspect/" + file;
}

// "(FILE:LINE)", for the line of a test program that has `mark` in a comment.
std::string marked_line(const std::string& file, const std::string& mark) {
    const Words text = lines(jobshell::read_file(source_path(file), 1 << 20));
    const auto found = std::ranges::find_if(text, [&](const std::string& line) {
        return line.ends_with(" " + mark) || line.ends_with(" " + mark + " */");
    });
    return "(" + file + ":" + std::to_string(found - text.begin() + 1) + ")";
}

const std::string system_python = "/usr/bin/python3"; // 3.11, and stripped

std::string conda_python(const std::string& version) {
    return peers_dir() + "/python" + version + "/bin/python3";
}

// What jobshell said, line by line and without its name.
Words said(const Result& result) {
    return lines(jobshell::replaced(own_words(result.err), "jobshell: ", ""));
}

} // namespace

TEST_CASE("--stacks shows which rank holds up the others, and the job goes on", "[anywhere][mpi]") {
    Job job;
    Hang hang(job, "read", each_mpi_of({"ompi4.1", "mpich4"}).program("stuck"));
    const Words text = rows(hang.ask_until("--stacks", "> read\n"));
    REQUIRE(text.size() == 2);
    CHECK_THAT(text[0], Matches(R"(ranks 0-1,3 main > solve \(stuck.c:\d+\) > MPI_Allreduce)"));
    CHECK(text[1] ==
          job.name_of(2) + " main > read_mesh " + marked_line("stuck.c", "stuck") + " > read");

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
    running.end();
}

TEST_CASE("mpi4py ranks are told apart by their lines of Python", "[anywhere][mpi]") {
    Job job;
    job.run({"mkfifo", "fifo"});
    Running running(
        job, job.command(4, wrapped({system_python, "-m", "mpi4py", source_path("hang.py")})),
        "ready", 4);
    const auto at = [](const char* mark) { return exactly(marked_line("hang.py", mark)); };
    running.await_stacks(
        {"ranks 0,3 <module> > train " + at("late barrier") + " > MPI_Barrier",
         job.name_of(1) + " <module> > train > load_batch " + at("stuck") + " > open.*",
         job.name_of(2) + " <module> > train " + at("early barrier") + " > MPI_Barrier"});
    CHECK(Json::parse(running.ask("--ps=json"))["ranks"][0]["waits_in"] == "MPI_Barrier");
    running.end();
}

TEST_CASE("each CPython's threads are read, and its idle pool is left out") {
    const std::string version = GENERATE("3.9", "3.10", "3.11", "3.12", "3.13", "3.14t", "3.15");
    Job job(FrontEnd::pmi);
    const std::string python = version == "3.11" ? system_python : conda_python(version);
    Running running(job, job.command(2, wrapped({python, source_path("frames.py")})), "ready", 2);
    running.await_stacks({"ranks 0-1 <module> > __init__ > batches > größe " +
                              exactly(marked_line("frames.py", "main thread")) +
                              " > (select|clock_nanosleep)",
                          R"(ranks 0-1 thread \S+: prefetch )" +
                              exactly(marked_line("frames.py", "second thread")) + ".*"});

    const Json stacks = Json::parse(running.ask("--stacks=json"))["stacks"];
    CHECK_FALSE(stacks.front().contains("thread"));
    CHECK(stacks.back().contains("thread"));
    CHECK_THAT(stacks.front()["frames"].dump(),
               Contains(R"("Py_BytesMain",)") && Contains(R"("größe",)"));
    running.end();
}

TEST_CASE("Python is read in a virtual environment with a PID namespace of its own") {
    Job job(FrontEnd::pmi);
    const std::string python = GENERATE(conda_python("3.10"), system_python);
    REQUIRE(job.run({python, "-m", "venv", "--copies", "--without-pip", "venv"}).status == 0);
    Running running(job,
                    job.command(1, wrapped({"bwrap", "--dev-bind", "/", "/", "--unshare-pid",
                                            "--bind", job.path("venv"), "/mnt", "/mnt/bin/python",
                                            source_path("frames.py")})),
                    "ready", 1);
    running.await_stacks({".* > batches > größe .*", ".* thread python: prefetch .*"});
    CHECK_THAT(running.ask("--stacks"), Contains(marked_line("frames.py", "main thread")));
    running.end();
}

TEST_CASE("a Python that is not known shows its native frames, and says so") {
    Job job(FrontEnd::pmi);
    Running running(job, job.command(1, wrapped({conda_python("3.8"), source_path("frames.py")})),
                    "ready", 1);
    CHECK_THAT(running.ask("--stacks"),
               Contains("_PyEval_EvalFrameDefault") && Contains("only native frames are shown"));
    running.end();
}

TEST_CASE("a deadlocked OpenMP thread is shown, and idle threads are not", "[mpi]") {
    Job job;
    Running running(job, job.command(4, wrapped({program("stuck_thread")})), "ready", 4);
    running.await_stacks(
        {"ranks 0-1,3 main .* > MPI_Barrier",
         job.name_of(2) + " main .* > (OpenMP|GOMP_parallel|__kmpc_fork_call)",
         job.name_of(2) + " thread stuck_thread: (main|.omp_outlined.*) > update_table " +
             exactly(marked_line("stuck_thread.c", "stuck")) + " > pthread_mutex_lock"});
    CHECK(Json::parse(running.ask("--stacks=json"))["stacks"].back()["thread"] == "stuck_thread");
    const Json status = Json::parse(running.ask("--ps=json"));
    for (const Json& rank : status["ranks"]) // LLVM's OpenMP leaves this file if it is killed
        job.bash("rm -f /dev/shm/__KMP_REGISTERED_LIB_$1_*", {rank["pid"].dump()});
    running.end();
}

TEST_CASE("of a pool of worker processes, the one that is stuck is shown") {
    Job job(FrontEnd::pmi);
    const std::string method = GENERATE("fork", "spawn", "forkserver");
    job.run({"mkfifo", "fifo"});
    Running running(
        job, job.command(2, wrapped({system_python, source_path("workers.py"), "stuck", method})),
        "ready", 2);
    running.await_stacks({"ranks 0-1 <module> > main .* > map.*",
                          "ranks 0-1 process python3: decode " +
                              exactly(marked_line("workers.py", "stuck")) + " > open.*"});
    CHECK(Json::parse(running.ask("--stacks=json"))["stacks"].back()["process"] == "python3");
    job.bash("echo 1<> fifo");
    CHECK(running.process.wait().status == 0);
}

// Open MPI has a handler of its own, and so has the UCX under Debian's MPICH.
TEST_CASE("a crash names its line", "[mpi]") {
    struct Way {
        std::string name;
        int signal;
        std::string callee;
    };
    const Mpi library = each_mpi_of({"ompi4.1", "mpich4"});
    const Way way = GENERATE(Way{"segv", SIGSEGV}, Way{"bus", SIGBUS},
#ifdef __x86_64__
                             Way{"fpe", SIGFPE}, Way{"ill", SIGILL},
#endif
                             Way{"abort", SIGABRT, " > abort"}, Way{"null", SIGSEGV, " > ??"});
    if (library.family == Mpi::Family::mpich && way.signal != SIGSEGV && way.signal != SIGABRT)
        return;
    Job job;
    const Result result = job.run(job.command(3, {library.program("crash"), way.name}));
    CHECK(result.status == 128 + way.signal);
    REQUIRE(said(result).size() >= 2);
    CHECK_THAT(said(result)[0], StartsWith(job.name_of(2) + " was killed by SIG"));
    CHECK(said(result)[1] == "  main > halo " + marked_line("crash.c", way.name) + way.callee);
}

TEST_CASE("so does a crash in a thread, behind a wrapper, or of a full stack", "[anywhere][mpi]") {
    Job job;
    const std::string crash = mpi("ompi4.1").program("crash");
    const Result wrapped_thread = job.run(job.command(4, wrapped({crash, "thread"})));
    CHECK(wrapped_thread.status == 128 + SIGSEGV);
    CHECK_THAT(own_words(wrapped_thread.err), Contains("  halo " + marked_line("crash.c", "segv")));
    CHECK_THAT(
        job.run(Words{"prlimit", "--stack=8388608"} + job.command(4, {crash, "overflow"})).err,
        Contains("... > descend (") && Contains(" times)"));
}

TEST_CASE("a crash in C++, Fortran or Python names its line") {
    Job job;
    const auto stack_of = [&](const Words& command) {
        return said(job.run(job.command(1, command))).at(1);
    };
    CHECK_THAT(stack_of({program("crash_in_cxx")}),
               StartsWith("  main > mesh::check " + marked_line("crash_in_cxx.cpp", "abort")) &&
                   EndsWith("abort"));
    CHECK(stack_of({program("crash_in_fortran")}) ==
          "  MAIN > halo " + marked_line("crash.f90", "segv"));
    for (const Words& python : {Words{system_python}, Words{system_python, "-X", "faulthandler"}})
        CHECK(stack_of(python + Words{source_path("frames.py"), "crash"}) ==
              "  <module> > __init__ > batches > größe " + marked_line("frames.py", "segv") +
                  " > kill");

    const Result worker =
        job.run(job.command(1, {system_python, source_path("workers.py"), "crash"}));
    CHECK(worker.status == 3);
    CHECK_THAT(said(worker).at(1),
               Matches(R"(before that, its process \d+ was killed by SIGABRT)"));
    CHECK(said(worker).at(2) == "  crash " + marked_line("workers.py", "abort") + " > abort");
    CHECK_THAT(job.run(job.command(1, {"-o", "stacks=off", program("crash_in_cxx")})).err,
               !Contains("main > "));
}

// AddressSanitizer turns core files off for jobshell, and so for its tasks.
TEST_CASE("a crash says where its core file went", "[release]") {
    Job job;
    const Result result =
        job.bash(R"(ulimit -S -c hard; exec "$@")", job.command(1, {program("crash_in_cxx")}));
    const std::string pattern = jobshell::read_file("/proc/sys/kernel/core_pattern", 4096);
    if (job.bash("ulimit -H -c").out == "0\n") {
        CHECK(said(result).size() == 2);
    } else if (pattern.find_first_of("|@/") != std::string::npos) { // it is not the test's to touch
        CHECK_THAT(said(result).at(2), Contains(" core "));
    } else {
        const std::string lead = "  its core file is ";
        REQUIRE_THAT(said(result).at(2), StartsWith(lead));
        CHECK_THAT(job.bash("file $1", {said(result)[2].substr(lead.size())}).out,
                   Contains("core file"));
    }
}

TEST_CASE("a program that handles SIGSEGV itself finds no other handler") {
    Job job;
    const Result result = job.run(job.command(1, {program("own_handler")}));
    CHECK(result.status == 0);
    CHECK(result.out == "recovered\n");
    CHECK(result.err == "");
}

TEST_CASE("a rank's memory is that of its processes, with what they share counted once") {
    const auto [way, mebibytes] =
        GENERATE(table<std::string, int>({{"private", 600}, {"shared", 200}}));
    Job job(FrontEnd::pmi);
    Running running(job,
                    job.command(1, Words{"--report", "report.json"} +
                                       wrapped({system_python, source_path("workers.py"), way})),
                    "ready", 1);
    const auto check_size = [least = mebibytes](const Json& bytes) {
        CHECK(bytes >= least << 20);
        CHECK(bytes < (least + 100) << 20);
    };
    // Each answer takes a fifth of a second, which also leaves time for the report's samples.
    for (int question = 0; question < 4; ++question)
        check_size(Json::parse(running.ask("--ps=json"))["ranks"][0]["memory_bytes"]);
    job.write("go", "");
    CHECK(running.process.wait().status == 0);
    check_size(Json::parse(job.read("report.json"))["ranks"][0]["peak_memory_bytes"]);
}

TEST_CASE("--summary finds the rank that the others wait for, though all spin", "[anywhere][mpi]") {
    Job job;
    const int ranks = job.across_nodes ? 4 : 2;
    const Result result = job.run(job.command(
        ranks, {"--summary", "--report", "report.json",
                mpi(job.across_nodes ? "ompi4.1" : "mpich4").program("imbalance"), "30", "3.3"}));
    REQUIRE(result.status == 0);
    const Words summary = rows(jobshell::join(said(result), "\n"));
    REQUIRE(summary.size() == 5);
    CHECK_THAT(summary[2], StartsWith("peak memory ") && Contains(" MiB on " + job.host_of(0)) &&
                               Contains(" MiB on " + job.host_of(ranks - 1)));
    CHECK_THAT(summary[4], StartsWith("balance the others waited for " + job.name_of(ranks - 1)));
    // The program knows its own shares. With 100 samples, chance stays five times within this.
    const Json report = Json::parse(job.read("report.json"));
    for (const std::string& line : lines(result.out))
        CHECK(report["ranks"][std::stoi(line)]["mpi_share"].get<double>() ==
              Approx(std::stod(line.substr(2))).margin(0.25));
}

TEST_CASE("--summary cuts no system call short, and serves a job with no MPI", "[mpi]") {
    Job job;
    const Result sampled = job.run(job.command(2, {"--summary", program("whole_calls")}));
    CHECK(sampled.status == 0);
    CHECK_THAT(sampled.err, Contains("% on average"));
    const Result plain = job.run(job.command(2, {"--summary", "--report", "-", "true"}));
    CHECK_THAT(plain.err, Contains("in 2 ranks") && Contains("time in MPI  not known"));
    CHECK(Json::parse(plain.out)["ranks"][0].at("mpi_share").is_null());
}

TEST_CASE("from the login node, a Slurm job's id reaches its jobshell", "[cluster]") {
    Job job(FrontEnd::pmi);
    job.script("batch", await("start") + R"(
        jobshell -n 2 "$@" > first &
        )" + await("more") + R"(
        jobshell -n 1 "$@" > second &
        wait)");
    const std::string id = lines(job.run(Words{"sbatch", "--parsable", "-N2", "--ntasks-per-node=2",
                                               "-w", "n2,n3", "./batch"} +
                                         job.actor("ready await=go"))
                                     .out)
                               .at(0);
    const auto ask = [&](const std::string& question, const std::string& about) {
        return job.jobshell({question, "--job", about});
    };
    job.bash("until [[ $(squeue -h -j $1 -o %T) == RUNNING ]]; do sleep 0.05; done", {id});
    CHECK_THAT(ask("--ps", id).err, Contains("Slurm job " + id + " runs no jobshell on n2"));

    job.bash("touch start; until [[ $(grep -sc pid first) == 2 ]]; do sleep 0.02; done");
    CHECK_THAT(ask("--stacks", id).out, Contains(" main > "));
    const Json status = Json::parse(ask("--ps=json", id).out);
    CHECK(status["ranks"].size() == 2);
    CHECK(status["ranks"][0]["host"] == "n2");

    job.bash("touch more; until grep -sq pid second; do sleep 0.02; done");
    const std::string both_ids = id + "/" + status["job"].get<std::string>();
    CHECK_THAT(ask("--ps", id).err, Contains("several jobs") && Contains(both_ids + "  2 ranks"));
    CHECK(Json::parse(ask("--ps=json", both_ids).out)["job"] == status["job"]);
    CHECK_THAT(ask("--ps", "9999999").err, Contains("you have no job 9999999"));
    job.bash("touch go; while squeue -h -j $1 | grep -q .; do sleep 0.05; done", {id});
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

TEST_CASE("a stopped unwinder holds up no job, and is not left behind") {
    Job job(FrontEnd::pmi);
    const std::string copy = copy_of_jobshell(job);
    job.script("copy/lib/jobshell/js-unwind",
               "echo $$ >> " + job.path("unwinders") + "; kill -STOP $$");
    // A pool outlives its job, so its own end cannot be what removes the unwinder.
    job.script("steps", R"(
        jobshell -n 1 --summary "$@" &
        until [[ -s unwinders ]]; do sleep 0.02; done
        touch go
        wait $! || exit
        while [[ -e /proc/$(< unwinders) ]]; do sleep 0.02; done)");
    const Result result = job.run(Words{copy, "--pool", "./steps"} + job.actor("await=go"));
    CHECK(result.status == 0);
    CHECK_THAT(result.err, Contains("wall time"));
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
    running.end();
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
    running.end();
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
    running.end();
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
