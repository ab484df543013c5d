// Standard input, and how jobshell shares descriptors and a terminal with its caller.

#include "harness/job.hpp"
#include "support/text.hpp"

#include <termios.h>

namespace jobshell::test {
namespace {

// An interactive bash in which `run` is this command.
Process log_in(Job& job, const Words& command) {
    job.script("bin/run", "exec '" + join(command, "' '") + "'");
    job.environment["TERM"] = "dumb";
    return job.start_on_terminal({"bash", "--norc", "--noediting", "-i"});
}

void log_out(Process& terminal) {
    terminal.type("exit\n");
    terminal.wait();
}

auto modes_of(const Process& terminal) {
    termios modes{};
    REQUIRE(tcgetattr(terminal.terminal(), &modes) == 0);
    return std::vector{modes.c_iflag, modes.c_oflag, modes.c_cflag, modes.c_lflag};
}

int stopped_ranks(const Process& job, int ranks) {
    int count = 0;
    for (int rank = 0; rank < ranks; ++rank)
        count += proc_status(pid_of(job, rank), "State").starts_with("T") ? 1 : 0;
    return count;
}

} // namespace

TEST_CASE("20 MB of stdin reach rank 0 once, and the others see its end", "[anywhere]") {
    const std::string caller = GENERATE(R"("$@" < input)", R"(cat input | "$@")");
    Job job(FrontEnd::native);
    const std::string whole = job.bash("head -c 20M /dev/urandom | tee input | cksum").out;
    const std::string nothing = job.run({"cksum"}).out;
    const Result result = job.bash(caller, job.command(3, {"-l", "cksum"}));
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == lines("0: " + whole + "1: " + nothing + "2: " + nothing));
}

TEST_CASE("--stdin picks who reads", "[anywhere]") {
    const auto [choice, expected] = GENERATE(table<std::string, Words>(
        {{"7", {"7: a", "7: b"}}, {"all", from_each_rank(8, "#: a\n#: b")}, {"none", {}}}));
    Job job;
    const Result result = job.run(job.command(8, {"-l", "--stdin", choice, "cat"}), "a\nb\n");
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == expected);
}

TEST_CASE("--stdin all serves the ranks that read when another does not", "[anywhere]") {
    Job job;
    const Result result =
        job.bash(R"(head -c 5000000 /dev/zero | "$@")",
                 job.running_bash(4, "[ $JOBSHELL_RANK = 1 ] || wc -c", {"--stdin", "all"}));
    CHECK(lines(result.out) == Words(3, "5000000"));
}

TEST_CASE("a closed stdin reads as empty", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result = job.bash(R"("$@" <&-)", job.command(4, {"wc", "-c"}));
    CHECK(result.status == 0);
    CHECK(lines(result.out) == Words(4, "0"));
}

TEST_CASE("input that never ends does not keep the job", "[anywhere]") {
    const std::string caller = GENERATE(R"(yes | "$@")", R"(mkfifo idle; "$@" <> idle)");
    Job job;
    CHECK(job.bash(caller, job.command(4, {"true"})).status == 0);
}

TEST_CASE("input that no task reads stays for the caller") {
    const std::string loop = R"(while read x; do "$@" && echo $x; done)";
    Job job(FrontEnd::native);
    job.write("list", "a\nb\nc\n");
    CHECK(job.bash(loop + " < list", job.command(2, {"true"})).out == "a\nb\nc\n");
    CHECK(job.bash("cat list | " + loop, job.command(2, {"true"})).out == "a\nb\nc\n");
}

TEST_CASE("the caller's descriptors keep their flags", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result = job.bash(R"(
        exec < <(echo input)
        flags() { grep -h flags /proc/$$/fdinfo/[012]; }
        flags > before
        "$@" <&0 &
        )" + await("started") + R"(
        flags > during; touch go; wait $!; flags > after)",
                                   job.running_bash(2,
                                                    "cat; echo >&2; touch started; " + await("go"),
                                                    {"--stdin", "all"}));
    CHECK(result.status == 0);
    CHECK(lines(job.read("before")).size() == 3);
    CHECK(job.read("during") == job.read("before"));
    CHECK(job.read("after") == job.read("before"));
}

TEST_CASE("what is typed reaches rank 0, and the terminal keeps its modes", "[anywhere]") {
    Job job(FrontEnd::native);
    Process terminal = log_in(job, job.running_bash(2, "echo reading; tr a-z A-Z"));
    const auto modes = modes_of(terminal);
    terminal.type("run; echo status=$?\n");
    terminal.wait_for_out("reading", 2);
    CHECK(modes_of(terminal) == modes);
    terminal.type("typed\n\x04");
    terminal.wait_for_out("status=0");
    CHECK(occurrences(terminal.out(), "TYPED") == 1);
    CHECK(modes_of(terminal) == modes);
    log_out(terminal);
}

TEST_CASE("in the background, jobshell is not stopped and takes no typing", "[anywhere]") {
    Job job(FrontEnd::native);
    Process terminal = log_in(job, job.acting(2, "init ready await=go fence finalize"));
    terminal.type("run & wait $!; echo status=$?\n");
    terminal.wait_for_out("ready", 2);
    terminal.type("echo for the $((1 + 1))nd prompt\n");
    terminal.wait_for_out("nd prompt");
    job.write("go", "");
    terminal.wait_for_out("2nd prompt");
    CHECK_THAT(terminal.out(), Contains("status=0"));
    log_out(terminal);
}

TEST_CASE("a background job reads the terminal once it is in the foreground", "[anywhere]") {
    Job job;
    Process terminal = log_in(job, job.running_bash(1, "echo reading; read word; echo got $word"));
    terminal.type("run &\n");
    terminal.wait_for_out("reading");
    terminal.type("fg; echo status=$?\nthis\n");
    terminal.wait_for_out("status=0");
    CHECK_THAT(terminal.out(), Contains("got this"));
    log_out(terminal);
}

TEST_CASE("Ctrl-Z stops every rank and fg resumes them", "[anywhere]") {
    Job job(FrontEnd::native);
    Process terminal = log_in(job, job.acting(8, "init ready await=go modex finalize"));
    terminal.type("run\n");
    terminal.wait_for_out("ready", 8);
    terminal.type("\x1a");
    terminal.wait_for_out("Stopped");
    terminal.wait_until([&] { return stopped_ranks(terminal, 8) == 8; }, "the ranks to stop");
    job.write("go", "");
    terminal.type("fg; echo status=$?\n");
    terminal.wait_for_out("status=0");
    log_out(terminal);
}

TEST_CASE("Ctrl-Z and fg reach the tasks of a jobshell that a task runs", "[anywhere]") {
    Job job;
    Process terminal =
        log_in(job, job.command(1, Words{"jobshell", "-n", "2"} + job.actor("ready await=go")));
    terminal.type("run\n");
    terminal.wait_for_out("ready", 2);
    terminal.type("\x1a");
    terminal.wait_for_out("Stopped");
    terminal.wait_until([&] { return stopped_ranks(terminal, 2) == 2; }, "the ranks to stop");
    job.write("go", "");
    terminal.type("fg; echo status=$?\n");
    terminal.wait_for_out("status=0");
    log_out(terminal);
}

TEST_CASE("Ctrl-C reaches each rank once, and a second one kills", "[anywhere]") {
    Job job(FrontEnd::native);
    Process terminal = job.start_on_terminal(
        job.acting(4, "block init ready catch sleep", {"-o", "kill-timeout=1h"}));
    terminal.wait_for_out("ready", 4);
    terminal.type("\x03");
    terminal.wait_for_out("caught 2", 4);
    terminal.type("\x03");
    CHECK(terminal.wait().status == 130);
}

TEST_CASE("a debugger on the terminal has its prompt, and takes Ctrl-C itself", "[anywhere]") {
    Job job;
    job.environment["TERM"] = "dumb";
    Process terminal = job.start_on_terminal(
        job.command(1, Words{"gdb", "-q", "-nx", "--args"} + job.actor("ready sleep") +
                           Words{":", "-n", "1"} + job.actor("await=go say=spared")));
    terminal.wait_for_out("(gdb) ");
    terminal.type("run\n");
    terminal.wait_for_out("rank 0 pid");
    terminal.type("\x03");
    terminal.wait_for_out("received signal SIGINT");
    terminal.wait_for_out("(gdb) ", 2);
    terminal.type("print 6 * 7\n");
    terminal.wait_for_out("= 42");
    CHECK(occurrences(terminal.out(), "print 6 * 7") == 1);
    job.write("go", "");
    terminal.type("set confirm off\nquit\n");
    const Result result = terminal.wait();
    CHECK(result.status == 0);
    CHECK_THAT(result.out, Contains("rank 1 spared"));
}

} // namespace jobshell::test
