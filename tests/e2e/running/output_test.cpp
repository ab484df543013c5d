#include "harness/job.hpp"

#include <csignal>
#include <random>

namespace jobshell::test {
namespace {

std::string random_bytes(size_t count) {
    std::mt19937 generator(1);
    std::string bytes(count, '\0');
    for (char& byte : bytes)
        byte = static_cast<char>(generator());
    return bytes;
}

size_t peak_kilobytes_of_shells(const Job& job) {
    size_t peak = 0;
    for (const pid_t pid : job.processes())
        if (proc_link(pid, "exe") == jobshell_path())
            peak = std::max<size_t>(peak, std::stoul(proc_status(pid, "VmHWM")));
    return peak;
}

const std::string both_streams = "echo out $JOBSHELL_RANK; echo err $JOBSHELL_RANK >&2";

} // namespace

TEST_CASE("stdout and stderr stay apart, and -l labels both", "[anywhere]") {
    Job job;
    const Result result = job.run(job.running_bash(4, both_streams, {"-l"}));
    CHECK(sorted_lines(result.out) == from_each_rank(4, "#: out #"));
    CHECK(sorted_lines(result.err) == from_each_rank(4, "#: err #"));
}

TEST_CASE("lines from many ranks never splice", "[anywhere]") {
    const size_t length = GENERATE(100, 16384);
    const size_t count = 500000 / length;
    Job job(FrontEnd::native);
    job.environment.insert({{"LENGTH", std::to_string(length)}, {"COUNT", std::to_string(count)}});
    // dd writes in pieces that end anywhere but at a line's end. Odd ranks use stderr.
    const Result result = job.bash(R"("$@" 2>&1)", job.running_bash(8, R"(
        line=$(printf "%${LENGTH}s" | tr ' ' $JOBSHELL_RANK)
        yes $line | head -n $COUNT | dd obs=997 status=none >&$((1 + JOBSHELL_RANK % 2)))"));
    const Words all = lines(result.out);
    CHECK(all.size() == 8 * count);
    for (char digit = '0'; digit < '8'; ++digit)
        CHECK(size_t(std::count(all.begin(), all.end(), std::string(length, digit))) == count);
}

TEST_CASE("binary output and a last line with no newline arrive exactly", "[anywhere]") {
    Job job(FrontEnd::native);
    const std::string bytes = random_bytes(1000000) + "\r\nno newline";
    job.write("bytes", bytes);
    const Result result =
        job.run(job.running_bash(8, "[ $JOBSHELL_RANK != 7 ] || { cat bytes; cat bytes >&2; }"));
    CHECK((result.out == bytes));
    CHECK((result.err == bytes));
}

TEST_CASE("a prompt with no newline shows while the rank waits", "[anywhere]") {
    Job job(FrontEnd::native);
    Process shell = job.start(job.running_bash(1, "printf 'name? '; " + await("go") + "; echo ok"));
    shell.wait_for_out("name? ");
    job.write("go", "");
    CHECK(shell.wait().out == "name? ok\n");
}

TEST_CASE("a line that stdio cut at the end of its buffer is not taken for a prompt") {
    Job job;
    job.write("buffer", std::string(4096, 'a'));
    const Result result = job.run(job.running_bash(
        2, "if [ $JOBSHELL_RANK = 0 ]; then cat buffer; sleep 1; touch cut; " + await("said") +
               "; echo; else " + await("cut") + "; echo b; touch said; fi"));
    CHECK(sorted_lines(result.out) == Words{std::string(4096, 'a'), "b"});
}

TEST_CASE("/dev/stdout and /dev/stderr are those of the command", "[anywhere]") {
    Job job;
    const Result result = job.run(
        job.running_bash(4, both_streams, {"--output", "/dev/stderr", "--error", "/dev/stdout"}));
    CHECK(sorted_lines(result.out) == from_each_rank(4, "err #"));
    CHECK(sorted_lines(result.err) == from_each_rank(4, "out #"));
}

TEST_CASE("a label never lands in the middle of a line", "[anywhere]") {
    Job job(FrontEnd::native);
    Process shell = job.start(job.running_bash(4,
                                               "case $JOBSHELL_RANK in 0) printf a; " + await("1") +
                                                   "; printf b; " + await("3") + "; echo c;; 3) " +
                                                   await("2") + "; echo other;; esac",
                                               {"-l"}));
    shell.wait_for_out("0: a");
    job.write("1", "");
    shell.wait_for_out("b");
    job.write("2", "");
    shell.wait_for_out("other\n");
    job.write("3", "");
    CHECK(shell.wait().out == "0: ab\n3: other\n0: c\n");
}

TEST_CASE("200 MB reach a slow reader whole, through a small shell", "[anywhere][release]") {
    const std::string source = GENERATE(
        "yes 'a line of some forty bytes, give or take' | head -c 200M", "head -c 200M /dev/zero");
    Job job(FrontEnd::native);
    const Words command = job.running_bash(1, source + "; touch written; " + await("measured"));
    // The reader's pause only gives an unbounded buffer the time to grow.
    Process pipeline = job.start(
        Words{"bash", "-o", "pipefail", "-c", R"("$@" | { sleep 0.5; cksum; })", "bash"} + command);
    pipeline.wait_until([&] { return job.exists("written") || !pipeline.running(); }, "the writer");
    const size_t peak = peak_kilobytes_of_shells(job);
    CHECK(peak > 0);
    CHECK(peak < 32000);
    job.write("measured", "");
    const Result result = pipeline.wait();
    CHECK(result.status == 0);
    CHECK(result.out == job.bash(source + " | cksum").out);
}

TEST_CASE("output that cannot be written is a failure", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result = job.bash(R"("$@" > /dev/full)", job.command(4, {"echo", "lost"}));
    CHECK(result.status == 1);
    CHECK_THAT(own_words(result.err), Contains("No space left"));
}

TEST_CASE("a reader that leaves ends the job", "[anywhere]") {
    Job job(FrontEnd::native);
    const Result result =
        job.bash(R"("$@" | head -1; exit ${PIPESTATUS[0]})", job.command(4, {"yes"}));
    CHECK(result.status == 1);
    CHECK(result.out == "y\n");
}

TEST_CASE("a reader that never reads does not hold up a failure", "[anywhere]") {
    Job job(FrontEnd::native);
    const Words command = job.running_bash(4, R"(
        [ $JOBSHELL_RANK = 3 ] || exec yes
        timeout 0.3 yes
        exit 5)",
                                           {"-o", "kill-timeout=250ms"});
    const Result result = job.bash(R"(mkfifo unread; exec 3<> unread; "$@" > unread)", command);
    CHECK(result.status == 5);
    CHECK_THAT(result.err, Contains(job.name_of(3)));
}

TEST_CASE("output appends to a file that the caller opened", "[anywhere]") {
    Job job;
    job.bash(R"({ echo before; "$@"; echo after; } > log 2>&1)", job.command(2, {"echo", "task"}));
    CHECK(job.read("log") == "before\ntask\ntask\nafter\n");
}

TEST_CASE("--output and --error write a file for each rank", "[anywhere]") {
    Job job;
    job.write("out.3", "a longer text from an earlier job\n");
    const Result result = job.run(job.running_bash(
        4, both_streams, {"--output", "out.{{rank}}", "--error", "err.{{host}}.{{rank}}"}));
    CHECK(result.out + result.err == "");
    for (int rank = 0; rank < 4; ++rank) {
        const std::string number = std::to_string(rank);
        CHECK(job.read("out." + number) == "out " + number + "\n");
        CHECK(job.read("err." + job.host_of(rank).append(".").append(number)) ==
              "err " + number + "\n");
    }
}

TEST_CASE("ranks and streams may share one output file", "[anywhere]") {
    Job job;
    job.run(job.running_bash(8, both_streams, {"-l", "--output", "log", "--error", "log"}));
    CHECK(sorted_lines(job.read("log")) == from_each_rank(8, "#: out #\n#: err #"));
}

TEST_CASE("a FIFO whose reader comes late gets everything", "[anywhere]") {
    const std::string flag = GENERATE("--output", "--report");
    Job job;
    job.bash("mkfifo fifo");
    Process shell = job.start(job.running_bash(1, "echo text; touch ran", {flag, "fifo"}));
    shell.wait_until([&] { return job.exists("ran"); }, "the task");
    CHECK_THAT(job.bash("cat fifo").out, Contains(flag == "--output" ? "text\n" : "\"rank\":0"));
    CHECK(shell.wait().status == 0);
}

TEST_CASE("a FIFO that nobody opens does not keep a signal from ending the job", "[anywhere]") {
    const std::string flag = GENERATE("--output", "--report");
    Job job;
    job.bash("mkfifo fifo");
    Process shell =
        job.start(job.acting(4, "3:touch=ran sleep", {flag, "fifo", "-o", "kill-timeout=100ms"}));
    shell.wait_until([&] { return job.exists("ran"); }, "the tasks");
    shell.signal(SIGTERM);
    const Result result = shell.wait();
    CHECK(result.status == 128 + SIGTERM);
    CHECK(occurrences(own_words(result.err), "fifo: its reader took nothing") == 1);
}

TEST_CASE("an output file that stalls holds back its ranks but not the shell", "[anywhere]") {
    Job job;
    const Words command = job.running_bash(4, R"(
        [ $JOBSHELL_RANK = 3 ] || exec yes
        timeout 0.3 yes
        exit 5)",
                                           {"--output", "unread", "-o", "kill-timeout=250ms"});
    const Result result = job.bash(R"(mkfifo unread; exec 3<> unread; "$@")", command);
    CHECK(result.status == 5);
    CHECK_THAT(own_words(result.err), Contains(job.name_of(3)));
    CHECK_THAT(own_words(result.err), Contains("unread: its reader took nothing"));
}

TEST_CASE("100 MB reach a slow output file whole, through a small shell", "[anywhere][release]") {
    const std::string source = "yes 'a line of some forty bytes, give or take' | head -c 100M";
    Job job;
    job.bash("mkfifo fifo");
    Process shell = job.start(
        job.running_bash(1, "touch began; " + source + "; touch written; " + await("measured"),
                         {"--output", "fifo"}));
    Process reader = job.start({"bash", "-c", await("began") + "; sleep 0.5; cksum < fifo"});
    shell.wait_until([&] { return job.exists("written") || !shell.running(); }, "the writer");
    CHECK(peak_kilobytes_of_shells(job) < 32000);
    job.write("measured", "");
    CHECK(shell.wait().status == 0);
    CHECK(reader.wait().out == job.bash(source + " | cksum").out);
}

TEST_CASE("an output file that cannot be opened or written fails the job", "[anywhere]") {
    const std::string file = GENERATE("/dev/null/log", "/dev/full");
    Job job;
    const Result result = job.run(job.command(4, {"--output", file, "echo", "lost"}));
    CHECK(result.status == (file == "/dev/full" ? 1 : 125));
    CHECK_THAT(own_words(result.err), Contains(file));
}

TEST_CASE("a slow reader does not keep a job past a signal or its time limit", "[anywhere]") {
    const bool by_time_limit = GENERATE(false, true);
    Job job;
    job.bash("mkfifo slow");
    // At this pace it would take hours over what is on its way.
    Process reader = job.start(
        {"bash", "-c", "while read -rn 100 && sleep 0.01; do touch reading; done < slow"});
    const Words limit = by_time_limit ? Words{"--timeout", "2s"} : Words{};
    Process shell = job.start(Words{"bash", "-c", R"(exec "$@" > slow)", "bash"} +
                              job.command(4, limit + Words{"-o", "kill-timeout=1s", "yes"}));
    if (!by_time_limit) {
        job.bash(await("reading"));
        shell.signal(SIGTERM);
    }
    CHECK(shell.wait().status == (by_time_limit ? 124 : 128 + SIGTERM));
    reader.signal(SIGKILL);
    reader.wait();
}

TEST_CASE("with -o pty each line is shown as it is printed, and no byte is changed", "[anywhere]") {
    Job job;
    job.write("bytes", random_bytes(300000));
    // Like any C program, sed keeps its output in a buffer unless that goes to a terminal.
    const std::string line = "(echo step 1; " + await("seen") + ") | sed -n p";
    Process shell = job.start(job.running_bash(1, line + "; cat bytes", {"-o", "pty=on"}));
    shell.wait_for_out("step 1\n");
    job.write("seen", "");
    CHECK((shell.wait().out == "step 1\n" + job.read("bytes")));
}

} // namespace jobshell::test
