// srun's options, under its own name and under jobshell's. The cluster's tests have the real one.

#include "planning.hpp"

#include "shell/cli/srun.hpp"
#include "shell/plan/variables.hpp"

using namespace jobshell;
using namespace jobshell::test;

namespace {

// What sbatch -N3 --exclusive sets on nodes of eight CPUs.
Environment three_nodes(Environment more = {}) {
    more.insert({{"SLURM_JOB_ID", "42"},
                 {"SLURM_JOB_NODELIST", "n[1-3]"},
                 {"SLURM_TASKS_PER_NODE", "8(x3)"},
                 {"SLURM_JOB_CPUS_PER_NODE", "8(x3)"}});
    return more;
}

std::string node_numbers(const std::string& options, const Environment& job) {
    return replaced(replaced(mapped(options, job), "n", ""), " ", "");
}

std::string variable_of_last_rank(const Plan& plan, const std::string& name) {
    TaskFacts facts = plan.job.facts_of(plan.job.layout.size() - 1);
    const Environment values = job_values(plan.job, facts.node);
    facts.job_values = &values;
    return lookup(apply_edits(plan.job.inherited, plan.job.apps.back().edits, facts), name)
        .value_or("unset");
}

} // namespace

// The expected values are those of Slurm 24.11.
TEST_CASE("a step gets its tasks and nodes as from srun", "[srun]") {
    const Environment four_each = three_nodes({{"SLURM_TASKS_PER_NODE", "4(x3)"},
                                               {"SLURM_JOB_CPUS_PER_NODE", "4(x3)"},
                                               {"SLURM_NTASKS", "12"},
                                               {"SLURM_NTASKS_PER_NODE", "4"}});
    const Environment uneven = three_nodes({{"SLURM_TASKS_PER_NODE", "4,1(x2)"},
                                            {"SLURM_JOB_CPUS_PER_NODE", "8,2(x2)"},
                                            {"SLURM_NTASKS", "6"},
                                            {"SLURM_CPUS_PER_TASK", "2"}});
    const std::tuple<std::string, Environment, std::string> cases[] = {
        {"srun", three_nodes(), "123"},
        {"srun -n5", three_nodes(), "11223"},
        {"srun -N2 -c2", three_nodes(), "11112222"},
        {"srun -N2 --ntasks-per-node=2", three_nodes(), "1122"},
        {"srun -n4 --ntasks-per-node=3", three_nodes(), "1123"},
        {"srun -n1 -w n2", three_nodes(), "2"},
        {"srun -n4 -w n3,n1", three_nodes(), "1123"},
        {"srun -n8 -m plane=3", three_nodes(), "11122233"},
        {"srun -N2", four_each, "11112222"},
        {"srun --ntasks-per-node=1", four_each, "111122223333"},
        {"srun -N2 --ntasks-per-node=2", four_each, "1122"},
        {"srun", uneven, "111123"},
        {"srun -n5", uneven, "11123"},
    };
    for (const auto& [options, job, expected] : cases) {
        INFO(options);
        CHECK(node_numbers(options, job) == expected);
    }
}

TEST_CASE("a step that is left to the real srun has a reason", "[srun]") {
    const std::pair<std::string, std::string> cases[] = {
        {"--pty", "only Slurm"},          {"--mem=4G", "only Slurm"},
        {"--nodel n1", "unknown option"}, {"-o out.%J", "%J"},
        {"-N4", "too few nodes"},         {"-n25", "more CPUs"},
        {"-w n9", "--nodelist"},          {"-m arbitrary", "block, cyclic"},
        {"--gres=gpu:a100:1", "gpu:N"},   {"-N2 -G3", "evenly"},
        {"-t soon", "a time such as"},    {"-n1 a : -n1", "heterogeneous"}};
    for (const auto& [options, reason] : cases)
        CHECK_THROWS_WITH(make_request(parse("srun " + options + " a"), {three_nodes(), "/"}),
                          Contains(reason));
    CHECK_THROWS_WITH(plan_for("srun --export=ALL,A=1 true", three_nodes({{"A", "0"}})),
                      Contains("the caller's A"));
    CHECK_NOTHROW(check_step_environment(three_nodes()));
    CHECK_THROWS_WITH(check_step_environment({}), Contains("no Slurm allocation"));
    CHECK_THROWS_WITH(check_step_environment(three_nodes({{"SLURM_TASK_PROLOG", "x"}})),
                      Contains("SLURM_TASK_PROLOG"));
}

TEST_CASE("jobshell takes those of srun's options that have one meaning", "[srun]") {
    const auto plan = [](const std::string& options) {
        return plan_for(options + " true", three_nodes());
    };
    CHECK(node_numbers("--exact -n 2 --exclude n1", three_nodes()) == "22");
    CHECK(node_numbers("-n 5 --nodelist=n[2-3] --distribution=plane=2", three_nodes()) == "22332");
    CHECK(plan("--output=/o.%j.%3t.50%").job.stdio.output_template == "/o.42.{{rank:3}}.50%");
    CHECK(plan("--time=1-2:03").job.timeouts.job == std::chrono::minutes(26 * 60 + 3));
    CHECK(plan("--cpus-per-task=4 -n 2").job.apps[0].allocated_cpus == 4);
    CHECK(plan_for("--cpus-per-task=4 -n 2 true").job.apps[0].cores_per_task == 4);
    CHECK(variable_of_last_rank(plan_for("--export=A true", {{"B", "1"}}), "B") == "unset");
    CHECK_THROWS_WITH(plan("-D /usr"), Contains("--chdir") && Contains("--env_no_propagate"));
    CHECK_THROWS_WITH(plan("-K 1"), Contains("--kill-on-bad-exit") && Contains("--rs_per_socket"));
    CHECK_THROWS_WITH(plan("-x n1"), Contains("--exclude n1"));
    CHECK_THROWS_WITH(plan("--mem=4G"), Contains("--mem is not supported"));

    for (const std::string bad : {"0", "0 a\n0 b", "x a", "* a", "1 a"}) {
        const TemporaryFile programs(bad);
        CHECK_THROWS_WITH(plan_for("--multi-prog " + programs.path), Contains(programs.path));
    }
}

TEST_CASE("a --multi-prog file reads alike however it was saved", "[srun]") {
    for (const std::string text :
         {"0 true\n1 echo part#%t\n",
          "\xef\xbb\xbf# ranks\r\n\r\n0\ttrue\r\n  # more\r\n1 echo part#%t",
          "0 true\r1 echo part#%t\r"}) {
        const TemporaryFile programs(text);
        const Plan plan = plan_for("--multi-prog " + programs.path);
        REQUIRE(plan.job.apps.size() == 2);
        CHECK(plan.job.apps[0].argv == std::vector<std::string>{"true"});
        CHECK(plan.job.apps[1].argv == std::vector<std::string>{"echo", "part#1"});
    }
}

TEST_CASE("a step's variables describe the step, not the job", "[srun]") {
    const Plan fewer =
        plan_for("-n 4 --nodes 2 true", three_nodes({{"SLURM_NTASKS_PER_NODE", "8"}}));
    CHECK(variable_of_last_rank(fewer, "SLURM_NTASKS_PER_NODE") == "2");
    CHECK(variable_of_last_rank(fewer, "SLURM_GTIDS") == "2,3");
    CHECK(variable_of_last_rank(plan_for("--ppn 3 true", three_nodes()), "SLURM_NTASKS_PER_NODE") ==
          "3");
    CHECK(variable_of_last_rank(plan_for("mpiexec.hydra true", three_nodes()), "SLURM_NODEID") ==
          "2");
}

TEST_CASE("an allocation's CPUs limit its tasks, not the count that it was asked for", "[srun]") {
    const Environment one_each = three_nodes({{"SLURM_TASKS_PER_NODE", "1(x3)"}});
    CHECK(node_numbers("-n 4 -ppn 2", one_each) == "1122");
    CHECK(node_numbers("mpirun -np 4", one_each) == "1123");
    CHECK_THROWS_AS(mapped("-n 25", one_each), DoesNotFit);

    const TemporaryFile nodes("a\nb\n");
    const Plan pals = plan_for(
        "--ppn 2 -d 1 --no-vni --pmi=pmix --mem-bind local true",
        {{"PBS_JOBID", "1"}, {"PBS_ENVIRONMENT", "PBS_BATCH"}, {"PBS_NODEFILE", nodes.path}});
    CHECK(pals.job.placement.memory == MemoryPolicy::local);
    CHECK(hosts_of(pals) == "a a b b");
    CHECK(variable_of_last_rank(pals, "PMI_LOCAL_RANK") == "1");
}
