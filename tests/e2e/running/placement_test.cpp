// Binding on this machine's own CPUs. Other machines' topologies are in the unit tests.

#include "harness/job.hpp"

namespace jobshell::test {
namespace {

const std::string show_cpus = "sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status";

// What hwloc's own tool says of the CPUs that this test may use.
Words hwloc_calc(Sandbox& box, const std::string& arguments) {
    const Result result = box.bash("hwloc-calc --restrict $(hwloc-bind --get) " + arguments);
    REQUIRE(result.status == 0);
    return lines(result.out);
}

int count_of(Sandbox& box, const std::string& level) {
    return std::stoi(hwloc_calc(box, "--number-of " + level + " all").at(0));
}

} // namespace

TEST_CASE("tasks are not bound unless asked", "[anywhere]") {
    Job job;
    const Words own = lines(job.bash(show_cpus).out);
    CHECK(lines(job.run(job.running_bash(4, show_cpus)).out) == Words(4, own.at(0)));
}

TEST_CASE("each task is bound to a core or thread of its own, and jobshell to none") {
    Job job;
    const auto [level, options] =
        GENERATE(table<std::string, Words>({{"core", {"-c", "1"}},
                                            {"core", {"--bind-to", "core"}},
                                            {"pu", {"--bind-to", "hwthread"}}}));
    const int ranks = std::min(count_of(job, level), 4);
    const std::string own = job.bash("hwloc-bind --get").out;
    const Result result = job.run(job.running_bash(
        ranks, "hwloc-bind --get > cpus.$JOBSHELL_RANK; hwloc-bind --get --pid $PPID", options));
    CHECK(lines(result.out) == Words(ranks, lines(own).at(0)));
    for (int rank = 0; rank < ranks; ++rank)
        CHECK(lines(job.read("cpus." + std::to_string(rank))) ==
              hwloc_calc(job, level + ":" + std::to_string(rank)));
}

TEST_CASE("binding stays inside the CPUs that jobshell was given") {
    Job job;
    const std::string last = std::to_string(count_of(job, "pu") - 1);
    const std::string cpu = hwloc_calc(job, "--physical-output --intersect pu pu:" + last).at(0);
    const auto confined = [&](const Words& options) {
        return job.run(Words{"taskset", "-c", cpu} + job.running_bash(2, show_cpus, options));
    };
    CHECK(lines(confined({"--bind-to", "socket"}).out) == Words{cpu, cpu});
    CHECK(lines(confined({"-c", "1", "--oversubscribe"}).out) == Words{cpu, cpu});
    const Result refused = confined({"-c", "1"});
    CHECK(refused.status == 125);
    CHECK(refused.out == "");
    CHECK_THAT(refused.err, Contains("need 2 cores, and jobshell may use 1"));
}

TEST_CASE("every node binds its own tasks, and one that cannot is named", "[cluster]") {
    Job job;
    const Result bound =
        job.jobshell({"-H", "n1,n2", "--ppn", "1", "-c", "1", "hwloc-bind", "--get"});
    CHECK(lines(bound.out) == Words(2, hwloc_calc(job, "core:0").at(0)));
    const Result refused = job.jobshell({"-H", "n2", "-n", "1", "-c", "9999", "true"});
    CHECK(refused.status == 125);
    CHECK_THAT(own_words(refused.err), Contains("n2") && Contains("need 9999 cores"));
}

TEST_CASE("a bound task learns its CPUs from PMIx") {
    Job job(each_pmix_front_end());
    const int ranks = std::min(count_of(job, "pu"), 2);
    const Result result =
        job.run(job.command(ranks, {"--bind-to", "hwthread", program("pmix_probe"), "bound"}));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, "passed") == static_cast<size_t>(ranks));
}

TEST_CASE("bound MPI ranks work together", "[anywhere][mpi]") {
    Job job;
    const Result result =
        job.run(job.command(4, {"-c", "1", "--oversubscribe", each_mpi().program(), "where"}));
    CHECK(result.status == 0);
    CHECK(occurrences(result.out, job.across_nodes ? "with 2" : "with 4") == 4);
}

TEST_CASE("-g deals out the inherited GPUs on each node, in one variable", "[anywhere]") {
    Job job;
    job.environment["CUDA_VISIBLE_DEVICES"] = "4,5,6,7";
    const Result result = job.run(job.running_bash(
        4, "echo $JOBSHELL_RANK $CUDA_VISIBLE_DEVICES ${ROCR_VISIBLE_DEVICES-alone}", {"-g", "1"}));
    CHECK(sorted_lines(result.out) ==
          (job.across_nodes ? Words{"0 4 alone", "1 5 alone", "2 4 alone", "3 5 alone"}
                            : Words{"0 4 alone", "1 5 alone", "2 6 alone", "3 7 alone"}));
}

TEST_CASE("under -g, CUDA numbers the GPUs as the plan did") {
    Job job;
    job.environment["CUDA_VISIBLE_DEVICES"] = "0,1";
    CHECK(job.jobshell({"-g", "1", "printenv", "CUDA_DEVICE_ORDER"}).out == "PCI_BUS_ID\n");
}

TEST_CASE("a pool on a launch node counts the GPUs that its tasks would inherit", "[cluster]") {
    Job job;
    job.environment["CUDA_VISIBLE_DEVICES"] = "3,4";
    CHECK(
        job.bash("jobshell --pool -H n1:2 jobshell -n 1 -g 2 printenv CUDA_VISIBLE_DEVICES").out ==
        "3,4\n");
}

TEST_CASE("apps take GPUs from their own lists, and one without -g keeps its list") {
    Job job;
    job.environment["CUDA_VISIBLE_DEVICES"] = "0,1,2";
    const Words show{"printenv", "CUDA_VISIBLE_DEVICES"};
    const Result result =
        job.jobshell(Words{"-l", "-n", "1", "-g", "2"} + show +
                     Words{":", "-n", "1", "-g", "1", "-ax", "CUDA_VISIBLE_DEVICES=1,7"} + show +
                     Words{":", "-n", "1"} + show);
    CHECK(sorted_lines(result.out) == Words{"0: 0,1", "1: 7", "2: 0,1,2"});
}

} // namespace jobshell::test
