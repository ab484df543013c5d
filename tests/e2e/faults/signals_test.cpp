// Signals, and what is left after a job however it ends. Job itself checks for leftovers.

#include "harness/job.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <stdexcept>

namespace jobshell::test {
namespace {

// Like one that is stuck in the kernel, a traced process cannot be reaped until its tracer lets go.
class Held {
public:
    explicit Held(pid_t pid) : pid_(pid) { REQUIRE(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0); }
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() {
        kill(pid_, SIGKILL);
        for (int status = 0; waitpid(pid_, &status, __WALL) > 0 && WIFSTOPPED(status);) {
        }
    }

private:
    pid_t pid_;
};

pid_t shell_on(const Job& job, const std::string& host) {
    for (const pid_t pid : job.processes())
        if (proc_status(pid, "Name") == "jobshell" &&
            proc_file(pid, "cmdline").ends_with('\0' + host + '\0'))
            return pid;
    throw std::runtime_error("no shell runs on " + host);
}

} // namespace

TEST_CASE("a signal reaches every rank, and ranks that handle it may succeed", "[anywhere]") {
    const int number = GENERATE(SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2);
    Job job(FrontEnd::native);
    Process shell = job.start(
        job.acting(6, "block init ready catch modex finalize", {"-o", "kill-timeout=1h"}));
    shell.wait_for_out("ready", 6);
    shell.signal(number);
    const Result result = shell.wait();
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "caught " + std::to_string(number) + "\n") == 6);
}

TEST_CASE("ranks that die of a signal give its status", "[anywhere]") {
    const auto [number, name] = GENERATE(table<int, std::string>(
        {{SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGHUP, "SIGHUP"}, {SIGUSR1, "SIGUSR1"}}));
    Job job(FrontEnd::native);
    Process shell = job.start(job.acting(4, "child init ready sleep"));
    shell.wait_for_out("ready", 4);
    shell.signal(number);
    const Result result = shell.wait();
    CHECK(result.status == 128 + number);
    CHECK_THAT(own_words(result.err), Contains(name));
}

TEST_CASE("USR1 does not start the kill timeout", "[anywhere]") {
    Job job;
    Process shell = job.start(job.running_bash(
        2, "trap 'sleep 0.5; exit 0' USR1; echo ready; while :; do sleep 0.01; done",
        {"-o", "kill-timeout=10ms"}));
    shell.wait_for_out("ready", 2);
    shell.signal(SIGUSR1);
    CHECK(shell.wait().status == 0);
}

TEST_CASE("a handler may write its checkpoint when another rank fails", "[anywhere]") {
    Job job(each_front_end());
    Process shell = job.start(job.acting(4, "block init fence 3:exit=5 catch await=go say=saved",
                                         {"-o", "kill-timeout=1h"}));
    shell.wait_for_out("caught 15", 3);
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 5);
    CHECK(occurrences(result.out, "saved") == 3);
}

TEST_CASE("a program under a wrapper has as long for its checkpoint", "[anywhere]") {
    Job job;
    const Words wrapped = Words{"sh", "-c", R"("$@"; true)", "sh"} +
                          job.actor("block ready catch await=go say=saved");
    Process shell = job.start(job.command(2, Words{"-o", "kill-timeout=1h"} + wrapped));
    shell.wait_for_out("ready", 2);
    shell.signal(SIGTERM);
    shell.wait_for_out("caught 15", 2);
    job.bash("sleep 0.5; touch go"); // longer than the grace of a job that is not being ended
    const Result result = shell.wait();
    CHECK(result.status == 128 + SIGTERM);
    CHECK(occurrences(result.out, "saved") == 2);
}

TEST_CASE("a signal to another node's shell reaches every rank", "[cluster]") {
    Job job;
    Process shell = job.start(job.acting(4, "block ready catch"));
    shell.wait_for_out("ready", 4);
    kill(std::stoi(proc_status(pid_of(shell, 3), "PPid")), SIGUSR1);
    CHECK(occurrences(shell.wait().out, "caught") == 4);
}

TEST_CASE("a frozen node does not keep a job that is being killed", "[cluster]") {
    Job job;
    Process shell = job.start(
        job.acting(4, "ready sleep", {"-o", "link-timeout=none", "-o", "kill-timeout=100ms"}));
    shell.wait_for_out("ready", 4);
    const pid_t frozen = std::stoi(proc_status(pid_of(shell, 3), "PPid"));
    kill(frozen, SIGSTOP);
    shell.signal(SIGTERM);
    const Result result = shell.wait();
    kill(frozen, SIGCONT);
    CHECK(result.status == 128 + SIGTERM);
    CHECK_THAT(own_words(result.err), Contains("no word from n2"));
}

TEST_CASE("ranks that outlast kill-timeout are killed", "[anywhere]") {
    Job job(FrontEnd::native);
    Process shell =
        job.start(job.acting(4, "block child init ready sleep", {"-o", "kill-timeout=100ms"}));
    shell.wait_for_out("ready", 4);
    shell.signal(SIGTERM);
    const Result result = shell.wait();
    CHECK(result.status == 128 + SIGTERM);
    CHECK_THAT(own_words(result.err),
               Contains("ranks 0-3 had not ended after 100ms (-o kill-timeout)"));
}

TEST_CASE("a stopped rank does not keep a failed job", "[anywhere]") {
    Job job;
    const std::string steps = "init fence 0:raise=" + std::to_string(SIGSTOP) + " 3:exit=5 sleep";
    CHECK(job.act(4, steps, {"-o", "kill-timeout=100ms"}).status == 5);
}

TEST_CASE("a rank that SIGKILL does not end is named, and does not keep the job", "[anywhere]") {
    const bool is_dying_already = GENERATE(false, true);
    Job job;
    Process shell =
        job.start(job.acting(4, "ready 0:await=go 0:exit=5 sleep", {"-o", "kill-timeout=100ms"}));
    shell.wait_for_out("ready", 4);
    const pid_t pid = pid_of(shell, 3);
    const Held held(pid);
    if (is_dying_already)
        kill(pid, SIGKILL);
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 5);
    CHECK_THAT(own_words(result.err),
               Contains(job.name_of(3) + " (pid " + std::to_string(pid) + ") outlived SIGKILL"));
}

TEST_CASE("a task's child that SIGKILL does not end is named, and does not keep the job") {
    Job job;
    Process shell =
        job.start(job.running_bash(1, R"("$@" & )" + await("go"), {"-o", "kill-timeout=100ms"}) +
                  Words{"bash"} + job.actor("ready sleep"));
    shell.wait_for_out("ready");
    const pid_t pid = pid_of(shell, 0);
    const Held held(pid);
    job.write("go", "");
    const Result result = shell.wait();
    CHECK(result.status == 0);
    CHECK_THAT(own_words(result.err),
               Contains("(pid " + std::to_string(pid) + ") outlived SIGKILL"));
}

TEST_CASE("no child and no file outlives a job", "[anywhere]") {
    const auto [ending, status] = GENERATE(table<std::string, int>(
        {{"finalize", 0}, {"3:raise=11 sleep", 139}, {"3:abort=7 sleep", 7}}));
    Job job(each_front_end());
    CHECK(job.act(4, "child litter init modex " + ending).status == status);
}

TEST_CASE("a child that left the task's session does not outlive a failed job", "[anywhere]") {
    const bool kill_shell = GENERATE(false, true);
    Job job;
    Process shell = job.start(job.running_bash(2, "setsid sh -c 'echo ready; exec sleep 1000' & " +
                                                      await("go") + "; exit 5"));
    shell.wait_for_out("ready", 2);
    if (kill_shell)
        shell.signal(SIGKILL);
    else
        job.write("go", "");
    CHECK(shell.wait().status == (kill_shell ? 137 : 5));
}

TEST_CASE("nothing outlives a jobshell that is killed, alone or with its group", "[anywhere]") {
    const bool whole_group = GENERATE(false, true);
    Job job(each_front_end());
    Process shell = job.start(job.acting(8, "block child litter init modex ready 0:sleep fence"));
    shell.wait_for_out("ready", 8);
    kill(whole_group ? -shell.pid() : shell.pid(), SIGKILL);
    CHECK(shell.wait().status == 128 + SIGKILL);
}

TEST_CASE("what is not the job's is never removed") {
    const bool kill_shell = GENERATE(false, true);
    Job job(each_front_end());
    job.write("precious/file", "");
    job.environment["OTHERS"] = "/dev/shm/mpich_shar_tmpAbCdEf /dev/shm/vader_segment.vm.1.0 " +
                                job.environment["TMPDIR"] + "/jobshell-1";
    Process shell =
        job.start(job.running_bash(1, "ln -s $PWD/precious $JOBSHELL_TMPDIR/link; echo ready; " +
                                          await("go") + "; kill -SEGV $$"));
    shell.wait_for_out("ready");
    job.bash("touch $OTHERS");
    if (kill_shell)
        shell.signal(SIGKILL);
    else
        job.write("go", "");
    shell.wait();
    shell.wait_until([&] { return job.processes().empty(); }, "the cleaning to end");
    CHECK(job.bash("rm $OTHERS precious/file").status == 0);
}

TEST_CASE("tasks inherit no descriptor but their own", "[anywhere]") {
    Job job(each_front_end());
    const Result result = job.run(job.running_bash(4, R"(
        for fd in /proc/$$/fd/*; do
            [[ ! -e $fd || ${fd##*/} == "$PMI_FD" ]] || open+=${fd##*/},
        done
        echo $open)"));
    CHECK(lines(result.out) == Words(4, "0,1,2,"));
}

TEST_CASE("tasks inherit no blocked or ignored signal", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result =
        job.run(job.command(4, {"grep", "-cE", "^Sig(Blk|Ign):\\s0+$", "/proc/self/status"}));
    CHECK(lines(result.out) == Words(4, "2"));
}

TEST_CASE("a caller that ignores SIGCHLD still gets the status") {
    Job job;
    CHECK(job.run(Words{"env", "--ignore-signal=CHLD"} + job.acting(2, "1:exit=5")).status == 5);
}

TEST_CASE("a scheduler's warning reaches every rank, and the job goes on", "[anywhere]") {
    const auto [number, name] =
        GENERATE(table<int, std::string>({{SIGXCPU, "XCPU"}, {SIGALRM, "ALRM"}, {SIGURG, "URG"}}));
    Job job;
    Process shell = job.start(job.running_bash(
        4, "trap 'echo warned' " + name + "; echo ready; " + await("go") + " 2> /dev/null; true",
        {"-o", "kill-timeout=10ms"}));
    shell.wait_for_out("ready", 4);
    shell.signal(number);
    shell.wait_for_out("warned", 4);
    job.write("go", "");
    CHECK(shell.wait().status == 0);
}

TEST_CASE("a CONT that follows TSTP closely is not lost", "[anywhere]") {
    Job job;
    // With a parent in its session, as an orphaned process group cannot be stopped.
    Process caller =
        job.start(Words{"bash", "-c", R"(set -m; "$@" & echo $! > pid; set +m; wait $!)", "bash"} +
                  job.acting(16, "ready await=go say=done"));
    caller.wait_for_out("ready", 16);
    job.bash(await("pid") + R"(
        for pause in 0 0.0005 0.001 0.002 0.004 0.001; do
            kill -TSTP $(< pid); sleep $pause; kill -CONT $(< pid); sleep 0.02
        done
        touch go)");
    CHECK(occurrences(caller.wait().out, "done") == 16);
}

TEST_CASE("a node that freezes after its tasks have ended does not keep the job", "[cluster]") {
    const bool by_time_limit = GENERATE(false, true);
    Job job;
    const Words limit = by_time_limit ? Words{"--timeout", "5s"} : Words{};
    Process shell = job.start(job.acting(
        4, "ready 0:await=go",
        limit + Words{"-o", "link-timeout=none", "-o", "stacks=off", "-o", "kill-timeout=100ms"}));
    shell.wait_for_out("ready", 4);
    shell.wait_until([&] { return kill(pid_of(shell, 2), 0) + kill(pid_of(shell, 3), 0) == -2; },
                     "n2's ranks to be reaped");
    const pid_t frozen = shell_on(job, "n2");
    kill(frozen, SIGSTOP);
    job.write("go", "");
    if (!by_time_limit)
        shell.signal(SIGTERM);
    const Result result = shell.wait();
    kill(frozen, SIGCONT);
    CHECK(result.status == (by_time_limit ? 124 : 128 + SIGTERM));
    CHECK_THAT(own_words(result.err), Contains("no word from n2"));
}

TEST_CASE("a node that freezes in a fence does not silence fence-timeout", "[cluster]") {
    Job job;
    Process shell = job.start(job.acting(4, "init ready await=go fence",
                                         {"-o", "link-timeout=none", "-o", "fence-timeout=1s", "-o",
                                          "stacks=off", "-o", "kill-timeout=100ms"}));
    shell.wait_for_out("ready", 4);
    const pid_t frozen = shell_on(job, "n2");
    kill(frozen, SIGSTOP);
    job.write("go", "");
    const Result result = shell.wait();
    kill(frozen, SIGCONT);
    CHECK(result.status == 124);
    CHECK_THAT(own_words(result.err), Contains("n2, which did not answer"));
}

TEST_CASE("a program that cannot be opened yet stops neither its shell nor a signal", "[cluster]") {
    Job job;
    job.bash("cp /bin/sleep slow");
    job.wrap_shells("touch planned; " + await("leased") + R"(; exec "$@")");
    Process shell = job.start(job.command(1, {"./slow", "1000"}));
    job.bash(await("planned"));
    const auto earlier = std::signal(SIGIO, SIG_IGN); // which tells that the lease is being broken
    const Fd program(open(job.path("slow").c_str(), O_RDONLY | O_CLOEXEC));
    REQUIRE(fcntl(program.get(), F_SETLEASE, F_WRLCK) == 0);
    job.write("leased", "");
    shell.wait_until([&] { return fcntl(program.get(), F_GETLEASE) != F_WRLCK; }, "the exec");
    shell.signal(SIGTERM);
    const Result result = shell.wait();
    std::ignore = std::signal(SIGIO, earlier);
    CHECK(result.status == 128 + SIGTERM);
    CHECK(own_words(result.err) == "jobshell: the job was ended by SIGTERM\n");
}

} // namespace jobshell::test
