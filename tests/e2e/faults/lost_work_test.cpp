// What a job keeps under default settings: its checkpoint, its output, its daemons and its secrets.

#include "harness/job.hpp"
#include "support/local_socket.hpp"

#include <csignal>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

namespace jobshell::test {
namespace {

// It takes longer over its checkpoint than the 5 s that tasks get after a failure.
const std::string slow_saver =
    "trap 'echo saving; sleep 6; echo saved; exit 0' TERM INT; echo ready; "
    "while :; do sleep 0.1 & wait; done";

// Once `count_started` prints 2, this does `then`, and waits for the batch job's end.
std::string submit_and(const std::string& count_started, const std::string& then) {
    return "id=$(sbatch --parsable -N2 --ntasks-per-node=1 ./batch); until [[ $(" + count_started +
           ") = 2 ]]; do sleep 0.05; done 2> /dev/null; " + then +
           "; while [[ $(squeue -h) ]]; do sleep 0.1; done";
}

bool terminal_has(const Process& job, tcflag_t mode) {
    termios modes{};
    return tcgetattr(job.terminal(), &modes) == 0 && (modes.c_lflag & mode) != 0;
}

} // namespace

TEST_CASE("after a signal, tasks have time to save their work, and a second one kills") {
    Job patient;
    Process saving = patient.start(patient.running_bash(2, slow_saver));
    saving.wait_for_out("ready", 2);
    saving.signal(SIGTERM);

    Job hasty;
    hasty.environment.insert({{"LSB_JOBID", "1"}, {"LSB_MCPU_HOSTS", host_name() + " 1"}});
    Process stuck = hasty.start(hasty.running_bash(
        1, "trap 'echo saving' TERM; echo ready; while :; do sleep 0.1 & wait; done"));
    stuck.wait_for_out("ready");
    stuck.signal(SIGTERM);
    stuck.wait_for_out("saving");

    const Result saved = saving.wait();
    CHECK(saved.status == 0);
    CHECK(occurrences(saved.out, "saved") == 2);
    CHECK(stuck.running());
    stuck.signal(SIGTERM);
    CHECK(stuck.wait().status == 128 + SIGTERM);
}

TEST_CASE("a checkpoint outlasts scancel, also if a rank has died of it", "[cluster]") {
    Job job;
    job.script("task",
               "[ $JOBSHELL_RANK != 0 ] || { echo ready; exec sleep 1000; }\n"
               "trap 'echo once >> signals; sleep 6; touch saved; exit 0' TERM; echo ready\n"
               "while :; do sleep 0.1 & wait; done");
    job.script("batch", "jobshell ./task > out; echo over");
    const Result result = job.bash(submit_and("grep -c ready out", "scancel $id"));
    CHECK(result.status == 0);
    CHECK(job.exists("saved"));
    CHECK(job.read("signals") == "once\n");
}

TEST_CASE("a step that Slurm kills leaves no folder behind", "[cluster]") {
    Job job;
    job.script("batch",
               "jobshell sh -c 'echo $SLURM_STEP_ID; exec sleep 1000' > out; echo $? > status");
    job.bash(submit_and("wc -l < out", "scancel --signal=KILL $id.$(head -1 out)"));
    CHECK(job.read("status") == "125\n");
}

TEST_CASE("a batch job is no part of the step, rank or pool that submitted it", "[cluster]") {
    Job job;
    job.script("batch", "export SLURM_MEM_PER_CPU=1 SLURM_MEM_PER_NODE=1; jobshell hostname > out");
    const std::string submitter = GENERATE("srun -n1", "jobshell -n 1", "jobshell --pool");
    job.bash(submitter + " sbatch -N2 --ntasks-per-node=2 ./batch; while [ -n \"$(squeue -h)\" ]; "
                         "do sleep 0.1; done");
    CHECK(sorted_lines(job.read("out")) == Words{"n1", "n1", "n2", "n2"});
}

TEST_CASE("Ctrl-C stops a shell's loop, even if the tasks end well") {
    Job job;
    job.script("task", "trap 'exit 0' INT; echo ready; while :; do sleep 0.1 & wait; done");
    const std::string loop = "for turn in 1 2; do jobshell -n 1 ./task; done; echo went on";
    const Words command =
        GENERATE_REF(Words{"bash", "-c", loop}, Words{"jobshell", "--pool", "bash", "-c", loop});
    Process shell = job.start_on_terminal(command);
    shell.wait_for_out("ready");
    shell.type("\x03");
    const Result result = shell.wait();
    CHECK((result.signalled && result.status == 128 + SIGINT));
    CHECK(occurrences(result.out, "ready") == 1);
}

TEST_CASE("neither a look at a job nor a stop cuts a blocked write short") {
    Job job;
    const auto [writer, action] = GENERATE(table<std::string, std::string>(
        {{"print('x' * 19999999)", "jobshell --job $id --ps"},
         {"print('x' * 19999999)", "kill -STOP $pid; until grep -q 'State:.T' /proc/$pid/status; "
                                   "do :; done; kill -CONT $pid"},
         {"import ctypes; ctypes.CDLL(None).write(1, b'x' * 20000000, 20000000)",
          "jobshell --job $id --stacks"}}));
    job.write("writer.py", "import os\nopen('who', 'w').write(f\"{os.getpid()} "
                           "{os.environ['JOBSHELL_JOB_ID']}\\n\")\n" +
                               writer);
    const Result result =
        job.bash("mkfifo pipe; jobshell bash -c 'exec python3 writer.py > pipe' & "
                 "{ head -c 1 > /dev/null; read pid id < who; "
                 "until grep -q 'State:.S' /proc/$pid/status; do :; done; { " +
                 action + "; } > /dev/null; wc -c; } < pipe; wait");
    CHECK(result.out == "19999999\n");
}

TEST_CASE("a report to standard output adds to the log, and unreadable input fails the job") {
    Job job;
    const std::string report = GENERATE("/dev/stdout", "-", "log", "/dev/fd/3");
    job.bash("echo earlier > log; { jobshell --report " + report +
             " echo result; echo later; } >> log 3>&1");
    CHECK_THAT(job.read("log"), Catch::Matchers::StartsWith("earlier\nresult\n{\"version\":1") &&
                                    Catch::Matchers::EndsWith("}\nlater\n"));
    const Result unreadable = job.bash("jobshell -n 2 --stdin all wc -c < /");
    CHECK(unreadable.status == 125);
    CHECK(unreadable.err == "jobshell: cannot read standard input: Is a directory\n");
}

TEST_CASE("a daemon outlives mpirun's job if that succeeds, and jobshell's is named",
          "[anywhere]") {
    Job job;
    const std::string name = GENERATE("mpirun", "mpiexec.hydra", "jobshell");
    const int status = GENERATE(0, 3);
    Words command =
        job.running_bash(1, "setsid sh -c 'echo $$ > pid; exec sleep 1000' &> /dev/null & until "
                            "grep -qs sleep /proc/$(cat pid 2> /dev/null)/comm; do :; done; exit " +
                                std::to_string(status));
    if (name != "jobshell")
        command[0] = build_dir() + "/lib/jobshell/bin/" + name;
    const Result result = job.run(command);
    const pid_t daemon = std::stoi(job.read("pid"));
    CHECK(result.status == status);
    CHECK((kill(daemon, SIGKILL) == 0) == (name != "jobshell" && status == 0));
    if (status == 0)
        CHECK(result.err ==
              (name != "jobshell"
                   ? ""
                   : "jobshell: killed sleep (pid " + std::to_string(daemon) + ") on " +
                         job.host_of(0) + ", which the job left running\n"));
}

TEST_CASE("rank 0's terminal modes take effect, and are undone", "[anywhere]") {
    Job job;
    job.script("task", "[ $JOBSHELL_RANK = 0 ] || exit 0; stty -echo; read word; stty echo "
                       "-icanon; key=$(head -c 1); echo got ${#word} $key >&2");
    const std::string redirection = GENERATE("", "> /dev/null");
    Process shell = job.start_on_terminal(
        Words{"bash", "-c", "\"$@\" " + redirection + "; echo over; read", "bash"} +
        job.command(2, {"./task"}));
    shell.wait_until([&] { return !terminal_has(shell, ECHO); }, "the echo to go off");
    shell.type("secret\n");
    shell.wait_until([&] { return !terminal_has(shell, ICANON); }, "single keys to count");
    shell.type("y");
    shell.wait_for_out("over");
    CHECK_THAT(shell.out(), Contains("got 6 y") && !Contains("secret"));
    CHECK((terminal_has(shell, ECHO) && terminal_has(shell, ICANON)));
    shell.type("\n");
    CHECK(shell.wait().status == 0);
}

TEST_CASE("other users cannot add to a config, hang --ps, or reach the terminal") {
    Job job;
    job.write("mine.toml", "");
    const std::string planted =
        job.write("personalities/x.toml", "[personality.openmpi]\nset = { OMPI_PLANTED = 1 }\n");
    const Words show{"--config", "mine.toml", "sh", "-c", "echo $OMPI_PLANTED"};
    CHECK(job.jobshell(show).out == "1\n");
    REQUIRE((geteuid() == 0 ? chown(planted.c_str(), 65534, 65534) == 0
                            : chmod(planted.c_str(), 0666) == 0));
    const Result refused = job.jobshell(show);
    CHECK(refused.out == "\n");
    CHECK_THAT(refused.err, Contains("x.toml is not read"));

    const std::string name = "jobshell-control-" + std::to_string(geteuid()) + "-1";
    const Fd squatter = local_socket::bind_to(name);
    REQUIRE(listen(squatter.get(), 0) == 0);
    const Fd filler = local_socket::connect_to(name);
    CHECK(job.jobshell({"--job", "2", "--ps"}).status == 125);

    CHECK(job.jobshell({"-f", "\x1b[2J\xc2\x9b", "true"}).err.find_first_of("\x1b\x9b") ==
          std::string::npos);
}

} // namespace jobshell::test
