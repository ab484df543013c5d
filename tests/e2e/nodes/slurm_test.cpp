// Under the cluster's Slurm, `jobshell ./app` gives each rank what `srun ./app` would.

#include "harness/job.hpp"
#include "support/text.hpp"

#include <csignal>
#include <random>

namespace jobshell::test {
namespace {

const std::string two_on_two = "-N2 --ntasks-per-node=2";

class SlurmJob : public Job {
public:
    SlurmJob() {
        script("bin/ssh", "echo ssh was used >&2; exit 255");
        script("bin/show", R"(
            place="$SLURM_PROCID/$SLURM_NTASKS on $(hostname) $SLURM_NODEID/$SLURM_NNODES"
            gpus=$CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES/$GPU_DEVICE_ORDINAL/$SLURM_STEP_GPUS
            nodes=$SLURMD_NODENAME/$CLUSTER_NODE/$CLUSTER_ONLY_ON_N1
            jobs=$SLURM_JOB_NAME/$SLURM_GTIDS/$SLURM_TASKS_PER_NODE/$SLURM_EXTERNAL_LAUNCHER/$PWD
            echo $place as $SLURM_LOCALID with $gpus $nodes $jobs)");
        environment["CLUSTER_ONLY_ON_N1"] = "yes";
        environment["LINKS"] = build_dir() + "/lib/jobshell/slurm/bin";
    }

    // Runs the text as the job's script, under salloc or sbatch. Its stderr joins its stdout.
    Result submit(const std::string& command, const std::string& options, const std::string& text) {
        script("batch", "(" + text + "\n) > out 2>&1; echo $? > ended; mv ended status");
        await_idle_nodes();
        REQUIRE(bash("rm -f status; " + command + " --quiet " + options + " ./batch").status == 0);
        return bash(await("status") + "; cat out; exit $(cat status)");
    }

    // Runs the text in the shell that `srun --pty` gives, and returns its sorted output.
    Words at_terminal(const std::string& command, const std::string& text) {
        script("typed", "[[ -t 0 ]] || exit 0\n(" + text + ") > out");
        await_idle_nodes();
        Process terminal = start_on_terminal(split(command + " --pty ./typed", ' '));
        CHECK(terminal.wait().status == 0);
        return sorted_lines(read("out"));
    }

    void check_against_srun(const std::string& command, const std::string& options,
                            const std::string& first = ":") {
        INFO(command << " " << options);
        // Of all versions, only 22.05 and 23.02 do not pass the job's -c on to srun.
        const Result result =
            submit(command, options,
                   first + "; srun ${SLURM_CPUS_PER_TASK:+-c $SLURM_CPUS_PER_TASK} show > by-srun "
                           "2> srun-warnings && jobshell show");
        CHECK(result.status == 0);
        CHECK_FALSE(read("by-srun").empty());
        CHECK(sorted_lines(result.out) == sorted_lines(read("by-srun")));
    }

private:
    // Slurm passes over a node on which the last job is still ending.
    void await_idle_nodes() { bash("while squeue --noheader | grep -q .; do sleep 0.02; done"); }
};

std::string random_step_options(std::mt19937& random, bool has_whole_nodes) {
    const auto maybe = [&](unsigned percent, std::string_view choices) {
        const Words words = split(choices, '|');
        return random() % 100 < percent ? " " + words[random() % words.size()] : "";
    };
    // Slurm 22.05 binds no task to GPUs that is alone on its node, and lets -c exceed a node's
    // CPUs.
    std::string options = maybe(20, "-n3 -N1 -w n1 --gpu-bind=map_gpu:3,1|"
                                    "-n2 -N1 -w n1 --gpu-bind=mask_gpu:0x6");
    if (options.empty()) {
        options = maybe(100, "-n1|-n2|-n 3|--ntasks=4|-n5|-n7");
        options += maybe(40, "-N1|-N2|--nodes=1-2|-N2 -x n1|-N1 -r1|-N2 -w n3");
    }
    options += maybe(has_whole_nodes ? 30 : 0, "-c2|--cpus-per-task=1");
    options += maybe(30, "-m cyclic|--distribution=block:block");
    options += maybe(25, "--export=ALL,C=1|--export=NONE|--export=A,B=1");
    options += maybe(20, "-D /usr|-J other");
    return options + maybe(30, "-l|--mem=0|-K1|--mpi=pmi2|-t 5");
}

std::string each_way_to_submit() {
    return GENERATE("sbatch", "salloc");
}

} // namespace

TEST_CASE("each rank has srun's node, GPUs and variables", "[cluster]") {
    SlurmJob job;
    job.check_against_srun(each_way_to_submit(),
                           GENERATE("-N1 -n2", "-N2 -n4 -c2",
                                    "-N2 --ntasks-per-node=2 --gpus-per-task=1",
                                    "-N3 -n7 --gpus-per-task=1", "-N2 --ntasks-per-node=2 --gpus=8",
                                    "-N4 -n5 --gpus=10", "-N2 -n3 --gres=gpu:2"));
}

// Later versions vary the nodes that they give a step that needs only some.
TEST_CASE("as srun, ranks get the nodes, GPUs and variables that srun gives them",
          "[cluster][old_slurm]") {
    SlurmJob job;
    const std::string show = job.script("step", R"(
        [[ $JOBSHELL_RANK ]] && : > "${0%/*}/ours"
        echo $SLURM_PROCID/$SLURM_NTASKS $SLURM_LOCALID/$SLURM_GTIDS $SLURM_NODEID/$SLURM_NNODES \
             $SLURMD_NODENAME $SLURM_STEP_NODELIST $SLURM_STEP_TASKS_PER_NODE $CUDA_VISIBLE_DEVICES \
             $SLURM_CPUS_PER_TASK $SLURM_JOB_NAME $A $B $C $(/bin/pwd))");
    job.script("compare", "srun $2 " + show + R"( 2> /dev/null | sort > real.$1
        [[ -s real.$1 ]] || exit 0
        PATH=$LINKS:$PATH srun $2 )" +
                              show + " | sort > link.$1; rm ours || echo $2");
    constexpr int trials = 12;
    const auto [allocation, seed] =
        GENERATE(table<std::string, int>({{"-N3 --exclusive", 1}, {"-N3 -n10", 2}}));
    std::mt19937 random(seed);
    Words steps;
    std::string script = "export A=a B=b";
    for (int trial = 0; trial < trials; ++trial)
        script += "\n./compare " + std::to_string(trial) + " '" +
                  steps.emplace_back(random_step_options(random, seed == 1)) + "'";
    CHECK(job.submit("sbatch", allocation + " --gres=gpu:4", script).out == "");
    int compared = 0;
    for (int trial = 0; trial < trials; ++trial) {
        const std::string expected = job.read("real." + std::to_string(trial));
        INFO(allocation << ":" << steps[trial]);
        if (expected.empty()) // srun has refused
            continue;
        CHECK(job.read("link." + std::to_string(trial)) == expected);
        ++compared;
    }
    CHECK(compared > trials / 2);
}

TEST_CASE("as srun, files, input, statuses and --multi-prog are srun's", "[cluster]") {
    SlurmJob job;
    job.write("programs", "# three\n1-2 echo part%o '%t'\n* echo rank%t\n");
    job.script("steps", R"(mkdir $1; cd $1
        srun -o 'out.%j.%2t.%N.%x' sh -c 'echo out; echo err >&2'
        srun -n1 -N1 -o both -e 'err.%n' sh -c 'echo out; echo err >&2'
        srun -n1 -N1 -o both --open-mode=append echo more
        head out.* both err.*
        echo typed | srun -l cat | sort
        srun -O -n11 -l echo wide | sort
        srun -l --multi-prog ../programs more | sort
        srun -n2 sh -c 'if [ $SLURM_PROCID = 0 ]; then touch gone; exit 3; fi
                        until [ -e gone ]; do sleep 0.01; done; echo alive'; echo $?
        srun -n3 sh -c 'if [ $SLURM_PROCID = 0 ]; then touch left; exit 2; fi
                        until [ -e left ]; do sleep 0.01; done; exit $((9 - SLURM_PROCID))'; echo $?)");
    job.submit("salloc", two_on_two,
               "./steps real > by-srun; PATH=$LINKS:$PATH ./steps link > by-link");
    CHECK_THAT(job.read("by-srun"), Contains("2: part1 %t more") && Contains("alive\n3\n8\n"));
    CHECK(job.read("by-link") == job.read("by-srun"));
}

TEST_CASE("what only Slurm can do is left to the real srun", "[cluster]") {
    SlurmJob job;
    job.script("bin/who", "echo ${JOBSHELL_RANK-slurm}");
    const Result inside = job.submit("salloc", "-N1", R"(PATH=$LINKS:$PATH
        srun who; jobshell who; srun --jobid=$SLURM_JOB_ID who; srun -v --mem=1M who 2> why)");
    CHECK(inside.out == "0\n0\nslurm\nslurm\n");
    CHECK_THAT(own_words(job.read("why")), Contains("--mem"));
    CHECK(job.bash("$LINKS/srun -N1 who").out == "slurm\n");
}

TEST_CASE("outside a pool, srun's steps share no GPU and no CPU either", "[cluster]") {
    SlurmJob job;
    job.script("bin/hold",
               "echo ${JOBSHELL_RANK-slurm} $CUDA_VISIBLE_DEVICES; touch up.$1; " + await("go"));
    const Result side_by_side = job.submit(
        "sbatch", "-N1 -n2 --gres=gpu:2",
        "PATH=$LINKS:$PATH; for step in a b; do srun -n1 -c1 --gres=gpu:1 hold $step & done\n" +
            await("up.a") + "; " + await("up.b") + "; touch go; wait; rm go");
    CHECK(sorted_lines(side_by_side.out) == Words{"slurm 0", "slurm 1"});

    const Result in_turn = job.submit("sbatch", "-n1",
                                      "PATH=$LINKS:$PATH; srun hold c &\n" + await("up.c") +
                                          R"(; srun --overlap echo beside 2> /dev/null
        srun sh -c 'ls go; echo $JOBSHELL_RANK' 2> said &
        until grep -qs waiting said; do sleep 0.01; done; touch go; wait)");
    CHECK(lines(in_turn.out) == Words{"0", "beside", "go", "0"});
}

TEST_CASE("in a pool, srun's steps get slots and GPUs that no other has", "[cluster]") {
    SlurmJob job;
    job.script("bin/hold", "echo $(hostname) $SLURM_PROCID/$SLURM_NTASKS $CUDA_VISIBLE_DEVICES\n"
                           "touch up.$1; " +
                               await("go"));
    job.script("steps", "for step in a b; do srun --exact -n1 --gres=gpu:1 hold $step & done\n" +
                            await("up.a") + "; " + await("up.b") +
                            "\nsrun --exact -N1 -n2 --gpus-per-task=1 hold c & " + await("up.c") +
                            "\ntouch go; wait");
    const Result result = job.submit("sbatch", two_on_two + " --gres=gpu:2",
                                     "PATH=$LINKS:$PATH jobshell --pool ./steps");
    CHECK(sorted_lines(result.out) == Words{"n1 0/1 0", "n1 0/1 1", "n2 0/2 0", "n2 1/2 1"});
}

TEST_CASE("the job's options for distribution and GPU binding are followed", "[cluster]") {
    SlurmJob job;
    job.check_against_srun(
        "salloc", GENERATE("-N3 -n7 -m cyclic", "-N2 -n6 -m plane=2",
                           "-N2 --ntasks-per-node=2 --gpus-per-task=2",
                           "-N2 --ntasks-per-node=3 --gres=gpu:4 --gpu-bind=map_gpu:3,1",
                           "-N1 -n3 --gpus-per-node=4 --gpu-bind=mask_gpu:0x5,0xa*2",
                           "-N1 -n5 --gpus=2 --gpu-bind=single:2", "-N1 -n4 --ntasks-per-gpu=2"));
}

TEST_CASE("options that later Slurms refuse are followed too", "[cluster][old_slurm]") {
    SlurmJob job;
    job.check_against_srun("salloc", GENERATE("-N2 --ntasks-per-node=3 -m plane=2",
                                              "-N2 -n4 --gres=gpu:4 --gpus-per-task=1"));
}

TEST_CASE("SLURM_HOSTFILE lays the ranks out", "[cluster]") {
    SlurmJob job;
    job.write("ranks", "n2\nn1*2\nn2\n");
    // srun lists such a step's counts in another order than its nodes.
    job.script("bin/show", R"(echo $SLURM_PROCID $SLURM_LOCALID $(hostname))");
    job.check_against_srun("salloc", two_on_two,
                           "export SLURM_HOSTFILE=ranks SLURM_DISTRIBUTION=arbitrary");
}

TEST_CASE("-g, -x and --gpu-bind=none overrule the job's GPUs for each task", "[cluster]") {
    SlurmJob job;
    const Result result = job.submit("salloc", "-N1 -n4 --gpus-per-task=1", R"(
        jobshell -l -n 2 -g 2 printenv CUDA_VISIBLE_DEVICES | sort
        jobshell -n 1 -x CUDA_VISIBLE_DEVICES=3,2 printenv CUDA_VISIBLE_DEVICES
        SLURM_GPU_BIND=none jobshell -n 1 printenv CUDA_VISIBLE_DEVICES)");
    CHECK(result.out == "0: 0,1\n1: 2,3\n3,2\n0,1,2,3\n");
}

TEST_CASE("--cpus-per-task gives each task threads and, if there are enough, cores", "[cluster]") {
    SlurmJob job;
    const std::string jobshell = GENERATE("jobshell", "jobshell -c $SLURM_CPUS_PER_TASK");
    // n1 has three tasks, and n2 one.
    const Result result =
        job.submit("sbatch", "-N2 -n4 -c2",
                   "for cores in 6 2; do "
                   "HWLOC_SYNTHETIC=\"core:$cores pu:1\" " +
                       jobshell +
                       " --report-bindings "
                       "printenv OMP_NUM_THREADS 2> bindings$cores; done; OMP_NUM_THREADS=5 " +
                       jobshell + " printenv OMP_NUM_THREADS");
    CHECK(result.status == 0);
    CHECK(join(lines(result.out), "") == "222222225555");
    CHECK_THAT(job.read("bindings6"), Contains("2-3") && Contains("4-5"));
    CHECK(occurrences(job.read("bindings6"), "CPUs 0-1") == 2);
    CHECK(occurrences(job.read("bindings2"), "CPUs 0-1") == 1);
}

TEST_CASE("at srun's terminal jobshell fills the job, and as a task it stays put", "[cluster]") {
    SlurmJob job;
    CHECK(job.at_terminal("srun " + two_on_two, "jobshell hostname") ==
          Words{"n1", "n1", "n2", "n2"});
    CHECK(job.at_terminal("srun --mpi=pmi2 -N2", "jobshell hostname") == Words{"n1", "n2"});
    const std::string one_task = "srun --overlap -N1 -n1 -w n2 jobshell hostname";
    CHECK(job.at_terminal("srun " + two_on_two, one_task) == Words{"n2"});
    CHECK(job.submit("salloc", two_on_two, one_task).out == "n2\n");
    CHECK(job.at_terminal("salloc --quiet " + two_on_two + " srun -N1 -n1 -w n2",
                          "jobshell hostname; jobshell --nodes 2 --ppn 1 -l hostname") ==
          Words{"0: n1", "1: n2", "n2"});
}

TEST_CASE("at srun's terminal the ranks have srun's GPUs", "[cluster]") {
    SlurmJob job;
    const Words ranks = job.at_terminal("srun -N2 -n4 --gpus-per-task=1",
                                        "srun --overlap show > by-srun; jobshell show");
    CHECK(ranks.size() == 4);
    CHECK(ranks == sorted_lines(job.read("by-srun")));
}

TEST_CASE("each app runs on its component of a heterogeneous job", "[cluster]") {
    SlurmJob job;
    job.script("bin/show", R"(echo $1 $SLURM_PROCID $(hostname) $CUDA_VISIBLE_DEVICES)");
    const Result result =
        job.submit(each_way_to_submit(), "-N1 -n2 --gpus=3 : -N1 -n2 -c2 --gpus-per-task=1", R"(
        srun show a : show b > by-srun && jobshell show a : show b
        srun show alone >> by-srun && jobshell show alone
        jobshell -n 1 hostname : -n 1 sh -c 'echo $(hostname) $OMP_NUM_THREADS' > fewer)");
    CHECK(result.status == 0);
    CHECK(lines(result.out).size() == 6);
    CHECK(sorted_lines(result.out) == sorted_lines(job.read("by-srun")));
    CHECK(sorted_lines(job.read("fewer")) == Words{"n1", "n2 2"});
}

TEST_CASE("all tasks are in one step", "[cluster]") {
    SlurmJob job;
    const Result result = job.submit("sbatch", two_on_two, R"(jobshell sh -c \
        'squeue --noheader --steps=$SLURM_JOB_ID.$SLURM_STEP_ID --format="%j %N"')");
    CHECK(lines(result.out) == Words(4, "jobshell n[1-2]"));
}

TEST_CASE("every MPI starts inside a step, with srun's variables", "[cluster][mpi]") {
    SlurmJob job;
    const Result result =
        job.submit("salloc", "-N2 -n2", "jobshell " + each_mpi().program() + " where 2> err");
    CHECK(result.status == 0);
    CHECK(sorted_lines(result.out) == Words{"rank 0 on n1 with 1", "rank 1 on n2 with 1"});
}

TEST_CASE("scancel --signal reaches every rank once", "[cluster]") {
    SlurmJob job;
    const std::string shape = GENERATE("-N1 -n4", "-N2 -n4");
    job.script("batch", R"sh(exec jobshell "$@" > out 2>&1)sh");
    job.write("out", "");
    const Result submitted = job.run(split("sbatch --parsable " + shape + " batch", ' ') +
                                     job.actor("block init ready catch catch finalize"));
    const std::string id = lines(submitted.out).at(0);
    Process watcher = job.start({"tail", "-n+1", "-f", "out"});
    watcher.wait_for_out("ready", 4);
    job.run({"scancel", "--signal=USR1", id});
    watcher.wait_for_out("caught", 4);
    // This one only jobshell gets. A second USR1 would be passed on ahead of it.
    job.run({"scancel", "--batch", "--signal=USR2", id});
    watcher.wait_for_out("caught", 8);
    CHECK(occurrences(watcher.out(), "caught " + std::to_string(SIGUSR1)) == 4);
    CHECK(occurrences(watcher.out(), "caught " + std::to_string(SIGUSR2)) == 4);
}

TEST_CASE("a job goes on after a suspension that outlasts link-timeout", "[cluster]") {
    SlurmJob job;
    const std::string task = "echo $SLURM_JOB_ID $PPID ready; " + await("resumed");
    Process allocation = job.start(split("salloc --quiet " + two_on_two, ' ') +
                                   Words{"jobshell", "-o", "link-timeout=2s", "bash", "-c", task});
    allocation.wait_for_out("ready", 4);
    const Words first = split(lines(allocation.out()).at(0), ' ');
    REQUIRE(job.run({"scontrol", "suspend", first.at(0)}).status == 0);
    allocation.wait_until(
        [&] { return proc_status(std::stoi(first.at(1)), "State").starts_with("T"); },
        "the shell to stop");
    job.run({"sleep", "4"}); // the silence is what is tested
    REQUIRE(job.run({"scontrol", "resume", first.at(0)}).status == 0);
    job.write("resumed", "");
    const Result result = allocation.wait();
    CHECK(result.status == 0);
    CHECK(own_words(result.err) == "");
}

} // namespace jobshell::test
