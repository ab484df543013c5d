#include "planning.hpp"

#include "shell/placement/node_placement.hpp"

#include <random>
#include <set>

using namespace jobshell;
using namespace jobshell::test;

namespace {

Topology loaded(const char* variable, const std::string& value) {
    const std::unique_ptr<const char, int (*)(const char*)> unset_after(variable, unsetenv);
    setenv(variable, value.c_str(), 1);
    Topology topology(true);
    topology.get();
    return topology;
}

Topology synthetic(const std::string& description) {
    return loaded("HWLOC_SYNTHETIC", description);
}

// A synthetic node with some XML put inside each of its objects of one type.
Topology with_devices(const std::string& description, const std::string& type,
                      const Words& devices) {
    std::string xml = synthetic(description).xml();
    size_t at = 0;
    for (const std::string& inserted : devices) {
        at = xml.find('>', xml.find("<object type=\"" + type + "\"", at)) + 1;
        xml.insert(at, inserted);
    }
    return loaded("HWLOC_XMLFILE", TemporaryFile(xml).path);
}

std::string pci(const std::string& bus, const std::string& kind = "0302 [10de:1db1]") {
    return R"(<object type="PCIDev" pci_busid=")" + bus + R"(:00.0" pci_type=")" + kind +
           R"( [0000:0000] a1"/>)";
}

// Two sockets, each with 21 usable cores of four threads and three GPUs; and the service
// processor's display, which is no GPU.
Topology power9() {
    return with_devices(
        "pack:2 [numa] core:21 pu:4", "Package",
        {pci("0002:02", "0300 [1a03:2000]") + pci("0004:04") + pci("0004:05") + pci("0004:06"),
         pci("0035:03") + pci("0035:04") + pci("0035:05")});
}

// Frontier's shape: 64 cores of two threads in four NUMA nodes of two L3 caches each. The kernel
// numbers all first threads first, and the eight GPUs are not in the order of the NUMA nodes.
Topology epyc() {
    const auto pair = [](const char* first, const char* second) {
        return pci(first, "0380 [1002:7408]") + pci(second, "0380 [1002:7408]");
    };
    return with_devices("pack:1 group:4 [numa] l3:2 core:8 pu:2(indexes=2*64:1*2)", "Group",
                        {pair("0000:d1", "0000:d6"), pair("0000:c9", "0000:ce"),
                         pair("0000:d9", "0000:de"), pair("0000:c1", "0000:c6")});
}

std::vector<Binding> bindings(Topology& topology, const std::string& options,
                              const Environment& environment = {}) {
    const Plan plan = plan_for(options + " true", environment);
    return place(plan.job, 0, topology, plan.job.inherited);
}

// Each task's CPUs, then its GPUs after a slash.
std::string placed(Topology& topology, const std::string& options,
                   const Environment& environment = {}) {
    Words tasks;
    for (const Binding& binding : bindings(topology, options, environment))
        tasks.push_back((binding.cpu_list.empty() ? "-" : binding.cpu_list) +
                        (binding.gpu_list.empty() ? "" : "/" + binding.gpu_list));
    return join(tasks, " ");
}

} // namespace

TEST_CASE("tasks are bound as asked, and only if asked", "[placement]") {
    Topology node = synthetic("pack:2 numa:2 core:2 pu:2");
    const std::pair<std::string, std::string> cases[] = {
        {"-n 2", "- -"},
        {"-n 2 --map-by node", "- -"},
        {"-n 2 --map-by socket --bind-to none", "- -"},
        {"-n 3 --bind-to core", "0-1 2-3 4-5"},
        {"-n 2 --map-by core", "0-1 2-3"},
        {"-n 3 --bind-to hwthread", "0 1 2"},
        {"-n 3 --map-by core --bind-to hwthread", "0 2 4"},
        {"-n 2 -c 3 --bind-to hwthread", "0-2 3-5"},
        {"-n 3 --bind-to socket", "0-7 8-15 0-7"},
        {"-n 3 --map-by numa", "0-3 4-7 8-11"},
        {"-n 3 --map-by core --bind-to numa", "0-3 0-3 4-7"},
        {"-n 4 --map-by socket --bind-to core", "0-1 8-9 2-3 10-11"},
        {"-n 2 -c 3", "0-5 8-13"},
        {"-n 1 -c 6", "0-11"},
        {"-n 3 -c 4 --oversubscribe", "0-7 8-15 0-7"},
        {"-n 1 -c 2 true : -n 1 true : -n 1 -c 1", "0-3 - 4-5"},
    };
    for (const auto& [options, expected] : cases) {
        INFO(options);
        CHECK(placed(node, options) == expected);
    }
    CHECK(bindings(node, "-n 20 --bind-to socket").size() == 20);
    CHECK_THROWS_WITH(placed(node, "-n 3 -c 3"), Contains("need 9 cores, and jobshell may use 8"));
    CHECK_THROWS_WITH(placed(node, "-n 17 --bind-to hwthread"), Contains("need 17 hwthreads"));
    CHECK_THROWS_WITH(placed(node, "-n 1 -c 9 --oversubscribe"), Contains("need 9 cores"));
    CHECK_THROWS_WITH(placed(node, "-n 1 -c 5 --map-by socket"),
                      Contains("one socket, and those have 4, 4"));
    CHECK_FALSE(wants_placement(plan_for("-n 2 --map-by slot --bind-to none true").job));
    CHECK(wants_placement(plan_for("-g 1 true").job));
}

TEST_CASE("odd topologies are placed on too", "[placement]") {
    Topology interleaved = synthetic("pack:1 core:2 pu:2(indexes=0,2,1,3)");
    CHECK(placed(interleaved, "-n 2 -c 1") == "0,2 1,3");
    Topology bare = synthetic("pu:2");
    CHECK(placed(bare, "-n 2 --map-by socket --bind-to core") == "0 1");
    Topology two_memories = synthetic("pack:2 [numa] [numa] core:2 pu:1");
    CHECK(placed(two_memories, "-n 2 --map-by numa") == "0-1 2-3");
    CHECK_THROWS_WITH(synthetic("nonsense"), Contains("HWLOC_SYNTHETIC=nonsense"));
    CHECK_THROWS_WITH(loaded("HWLOC_XMLFILE", TemporaryFile("<topology").path),
                      Contains("HWLOC_XMLFILE"));
}

TEST_CASE("PMIx gets a cpuset and a locality for every bound task", "[placement]") {
    Topology node = synthetic("pack:2 [numa] l3:1 l2:2 l1:1 core:1 pu:2");
    const Binding bound = bindings(node, "-n 4 -c 1").at(3);
    CHECK(bound.cpuset == "hwloc:6-7");
    CHECK(bound.locality == "SK1:L31:L23:L13:CR3:HT6-7:NM1");
    CHECK(bound.cpus.empty());                          // they are not this machine's
    CHECK(bindings(node, "-n 1").at(0).locality == ""); // or it would seem to share cores
}

TEST_CASE("GPUs are dealt nearest first on a POWER9 node", "[placement]") {
    Topology node = power9();
    CHECK(placed(node, "-n 6 -c 7 -g 1") == "0-27/0 28-55/1 56-83/2 84-111/3 112-139/4 140-167/5");
    CHECK(placed(node, "-n 6 -c 1 -g 1") == "0-3/0 4-7/1 8-11/2 84-87/3 88-91/4 92-95/5");
    CHECK(placed(node, "-n 2 -c 21 -g 1") == "0-83/0 84-167/3");
    CHECK(placed(node, "-n 4 --map-by socket -g 1") == "0-83/0 84-167/3 0-83/1 84-167/4");
    CHECK(placed(node, "-n 3 --map-by socket -g 2") == "0-83/0,1 84-167/3,4 0-83/2,5");
    CHECK(placed(node, "-n 2 -g 3") == "-/0,1,2 -/3,4,5");
    CHECK(placed(node, "-n 2 -c 1 -g 1", {{"CUDA_VISIBLE_DEVICES", "4,5"}}) == "84-87/4 88-91/5");
    CHECK(placed(node, "-n 2 --map-by socket -g 1", {{"CUDA_VISIBLE_DEVICES", "5,0"}}) ==
          "0-83/0 84-167/5");
    CHECK(bindings(node, "-g 1", {{"ROCR_VISIBLE_DEVICES", "1"}, {"CUDA_VISIBLE_DEVICES", "1"}})
              .at(0)
              .gpu_variable == "CUDA_VISIBLE_DEVICES");
    CHECK_THROWS_WITH(placed(node, "-n 4 -g 2"), Contains("need 8, and the node has 6"));
}

TEST_CASE("tasks follow the NUMA nodes, caches and GPUs of an EPYC node", "[placement]") {
    Topology node = epyc();
    const std::pair<std::string, std::string> cases[] = {
        {"-n 3 --map-by l3cache", "0-7,64-71 8-15,72-79 16-23,80-87"},
        {"-n 5 --map-by numa --bind-to core", "0,64 16,80 32,96 48,112 1,65"},
        {"-n 8 -c 1 -g 1", "0,64/4 1,65/5 16,80/2 17,81/3 32,96/6 33,97/7 48,112/0 49,113/1"},
        {"-n 2 -c 16 -g 2", "0-15,64-79/4,5 16-31,80-95/2,3"},
        {"-n 4 -c 4 --ranks-per-gpu 2", "0-3,64-67/4 4-7,68-71/4 8-11,72-75/5 12-15,76-79/5"},
        {"mpirun -H a:64 -n 3", "0-15,64-79 16-31,80-95 32-47,96-111"},
        {"mpirun -H a:64 -n 3 --map-by l3cache:PE=2", "0-1,64-65 8-9,72-73 16-17,80-81"},
        {"mpiexec.hydra -n 3 -bind-to rr", "0 1 2"},
        {"jsrun --host a:64 -r 4 -c 7 -g 2 -b rs",
         "0-6,64-70/4,5 16-22,80-86/2,3 32-38,96-102/6,7 48-54,112-118/0,1"},
    };
    for (const auto& [options, expected] : cases) {
        INFO(options);
        CHECK(placed(node, options) == expected);
    }
    CHECK_THROWS_WITH(placed(node, "-n 2 -c 17 --map-by numa"), Contains("have 16, 16, 16, 16"));
}

TEST_CASE("a list of GPUs is respected", "[placement]") {
    Topology node = synthetic("core:4 pu:1");
    CHECK(placed(node, "-n 2 -g 1", {{"CUDA_VISIBLE_DEVICES", "4,5"}}) == "-/4 -/5");
    CHECK(placed(node, "-n 2 -g 1", {{"CUDA_VISIBLE_DEVICES", "GPU-b, GPU-a"}}) ==
          "-/GPU-b -/GPU-a");
    CHECK(placed(node, "-n 2 -g 1 -ax CUDA_VISIBLE_DEVICES=2,3 true : -n 1 -g 1",
                 {{"CUDA_VISIBLE_DEVICES", "2,7"}}) == "-/2 -/3 -/7");
    CHECK(bindings(node, "-g 1", {{"ROCR_VISIBLE_DEVICES", "1"}}).at(0).gpu_variable ==
          "ROCR_VISIBLE_DEVICES");
    for (const char* none : {"", "-1", "NoDevFiles"})
        CHECK_THROWS_WITH(placed(node, "-g 1", {{"CUDA_VISIBLE_DEVICES", none}}),
                          Contains("CUDA_VISIBLE_DEVICES lists 0"));
    CHECK_THROWS_WITH(placed(node, "-g 1"), Contains("the node has 0"));
}

TEST_CASE("other vendors' GPUs and hwloc's named devices are found", "[placement]") {
    const std::string instinct = "0380 [1002:7408]";
    Topology amd = with_devices("pack:1 group:2 [numa] core:2 pu:1", "Group",
                                {pci("0000:d1", instinct), pci("0000:c1", instinct)});
    CHECK(placed(amd, "-n 2 -c 1 -g 1") == "0/1 2/0");
    CHECK(bindings(amd, "-g 1").at(0).gpu_variable == "ROCR_VISIBLE_DEVICES");
    Topology named = with_devices("pack:2 core:1 pu:1", "Package",
                                  {R"(<object type="OSDev" name="cuda1" osdev_type="5"/>)",
                                   R"(<object type="OSDev" name="cuda0" osdev_type="5"/>)"});
    CHECK(placed(named, "-n 2 -c 1 -g 1") == "0/1 1/0");
}

TEST_CASE("each stack of an Intel card is a GPU, unless Level Zero counts cards", "[placement]") {
    const std::string max_1550 = "0380 [8086:0bd6]";
    Topology node = with_devices("pack:2 [numa] core:2 pu:1", "Package",
                                 {pci("0000:18", max_1550), pci("0000:9a", max_1550)});
    CHECK(placed(node, "-n 4 -c 1 -g 1") == "0/0 1/1 2/2 3/3");
    CHECK(placed(node, "-n 2 -c 1 -g 1 -x ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE") == "0/0 2/1");
}

TEST_CASE("whatever fits is placed, and no core or GPU is given twice", "[placement]") {
    Topology node = power9();
    std::mt19937 random(9);
    for (int trial = 0; trial < 100; ++trial) {
        const size_t tasks = 1 + random() % 7;
        const size_t cores = 1 + random() % 14;
        const size_t gpus = 1 + random() % 2;
        const std::string options = "-n " + std::to_string(tasks) + " -c " + std::to_string(cores) +
                                    " -g " + std::to_string(gpus);
        INFO(options);
        if (tasks * cores > 42 || tasks * gpus > 6) {
            REQUIRE_THROWS_AS(bindings(node, options), Error);
            continue;
        }
        std::set<std::string> gpus_given;
        std::set<unsigned long> cpus_given;
        for (const Binding& binding : bindings(node, options)) {
            for (const std::string& gpu : split(binding.gpu_list, ','))
                gpus_given.insert(gpu);
            for (const std::string& range : split(binding.cpu_list, ','))
                for (auto cpu = std::stoul(range); cpu <= std::stoul(split(range, '-').back());
                     ++cpu)
                    REQUIRE(cpus_given.insert(cpu).second);
        }
        REQUIRE(gpus_given.size() == tasks * gpus);
        REQUIRE(cpus_given.size() == tasks * cores * 4);
    }
}

TEST_CASE("this machine's topology loads and leaves the environment alone", "[placement]") {
    const Environment before = own_environment();
    Topology machine(true);
    const auto all =
        bindings(machine, "-n " + std::to_string(usable_cpu_count()) + " --bind-to hwthread");
    CHECK(all.back().cpus.size() == 1);
    CHECK(own_environment() == before);
}

// The layouts of OLCF's Summit User Guide, whose second socket begins at CPU 88 and not 84.
TEST_CASE("resource sets are laid out as on Summit", "[placement]") {
    Topology node = power9();
    const std::string jsrun = "jsrun --host a:42,b:42 ";
    const std::pair<std::string, std::string> cases[] = {
        {"-n12 -r6 -a1 -g1 -c1", "0-3/0 4-7/1 8-11/2 84-87/3 88-91/4 92-95/5"},
        {"-n12 -a2 -g1 -c2 -dpacked", "0-3/0 4-7/0 8-11/1 12-15/1 16-19/2 20-23/2 84-87/3 88-91/3 "
                                      "92-95/4 96-99/4 100-103/5 104-107/5"},
        {"-n 2 -r 2 -a 2 -c 6 -g 3 -l GPU-CPU", "0-3/0,1,2 4-7/0,1,2 84-87/3,4,5 88-91/3,4,5"},
        {"-n12 -a1 -c4 -g1 -b packed:4", "0-15/0 16-31/1 32-47/2 84-99/3 100-115/4 116-131/5"},
        {"-n1 -a2 -c8 -g0 -bpacked:4", "0-15 16-31"},
        {"-n1 -a2 -c8 -brs", "0-31 0-31"},
        {"-n1 -a2", "0-3 0-3"},
        {"-r2 -a2 -c2 -d cyclic", "0-3 8-11 4-7 12-15"},
        {"-r1 -a2 -cALL_CPUS -gALL_GPUS -b none", "-/0,1,2,3,4,5 -/0,1,2,3,4,5"},
        {"-r1 -a4 -c42 --bind=proportional-packed:7", "0-27 28-55 84-111 112-139"},
        {"-n1 -a2 -c1 -b packed:smt:2", "0-1 2-3"},
        {"-n2 -r2 -K1 -c2 -brs", "0-7 84-91"},
        {"-n1 -r1 -g1 -D CUDA_VISIBLE_DEVICES", "0-3"},
    };
    for (const auto& [options, expected] : cases) {
        INFO(options);
        CHECK(placed(node, jsrun + options) == expected);
    }
    CHECK_THROWS_WITH(placed(node, jsrun + "-c2 -bpacked:3"), Contains("a resource set has 2"));
    CHECK_THROWS_WITH(placed(node, jsrun + "-r7 -g1"), Contains("need 7, and the node has 6"));
}

TEST_CASE("files and lists name each rank's CPUs", "[placement]") {
    Topology node = power9();
    const TemporaryFile ranks(
        "\xef\xbb\xbfrank 1=a slot=1:0-1\r\n# first\r\n\tRANK 0 = a slot=2,4\r\n"
        "rank 2=a slot=0:*\r\n");
    CHECK(placed(node, "mpirun -rf " + ranks.path) == "8-11,16-19 84-91 0-83");
    CHECK_THROWS_WITH(placed(node, "mpirun -n 4 -rf " + ranks.path), Contains("rank 3 no place"));
    const TemporaryFile sets("cpu_index_using: logical\noverlapping_rs: warn\n"
                             "rank: 0,1: { host: 1; cpu: {0-3},{4:4}; gpu: {5}; mem: * } : app 0\n"
                             "rank: 2: { host: 1; cpu: {84,86} }\n");
    CHECK(placed(node, "jsrun --host a --erf_input " + sets.path) == "0-3/5 4-7/5 84,86");
    CHECK(placed(node, "mpirun -n 2 --cpu-set 1,3") == "4-7,12-15 4-7,12-15");
    CHECK(placed(node, "-f " + TemporaryFile("a:3 binding=user:1,2+5\n").path) == "1 2,5 0-167");
    CHECK_THROWS_WITH(placed(node, "-bind-to user:168"), Contains("to CPU 168"));
    for (const std::string bad : {"rank 0=a", "rank x=a slot=0", "rank 0=a slot=0-99999999"}) {
        const TemporaryFile file("\n" + bad);
        CHECK_THROWS_WITH(placed(node, "-rf " + file.path), Contains(file.path + ":2: "));
    }
}

TEST_CASE("tasks share GPUs, keep to a pool's share, and take an allocation's CPUs",
          "[placement]") {
    Topology node = power9();
    CHECK(placed(node, "-n 4 -c 7 --ranks-per-gpu 2") == "0-27/0 28-55/0 56-83/1 84-111/1");

    JobPlan job = plan_for("-n 2 -g 1 true").job;
    CHECK(demand_on(job, 0, {42, 6}) == NodeCounts{2, 2});
    job.shares = {{{21, 22}, {3, 4}}};
    const Binding confined = place(job, 0, node, {}).at(1);
    CHECK(binding_text(confined) == "CPUs 84-91, CUDA_VISIBLE_DEVICES=4");
    CHECK(confined.locality.empty());
    job.placement = plan_for("-n 2 --bind-to none true").job.placement;
    CHECK(binding_text(place(job, 0, node, {}).at(1)) == "unbound, CUDA_VISIBLE_DEVICES=4");

    job = plan_for("-n 2 true").job;
    for (const auto& [cpus, expected] : {std::pair{2U, "8-15"}, {40U, "40-79"}, {99U, ""}}) {
        job.apps[0].allocated_cpus = cpus;
        CHECK(place(job, 0, node, {}).at(1).cpu_list == expected);
    }
}

TEST_CASE("--cpu-bind keeps the CPUs that a Slurm job has for each task", "[placement]") {
    Topology node = synthetic("pack:2 core:4 pu:2");
    const Environment job{{"SLURM_JOB_ID", "1"},
                          {"SLURM_JOB_NODELIST", "a"},
                          {"SLURM_TASKS_PER_NODE", "2"},
                          {"SLURM_JOB_CPUS_PER_NODE", "4"},
                          {"SLURM_CPUS_PER_TASK", "2"}};
    const std::pair<std::string, std::string> cases[] = {
        {"--cpu-bind=cores", "0-3 4-7"},
        {"--cpu-bind=verbose,threads", "0-1 2-3"},
        {"--cpu-bind=sockets", "0-7 8-15"},
        {"--cpu-bind=none", "- -"},
        {"--cpu-bind=map_cpu:5,9", "5 9"},
        {"--cpu-bind=mask_cpu:0x30*2", "4-5 4-5"},
        {"--distribution=block:cyclic", "0-3 8-11"}};
    for (const auto& [options, expected] : cases) {
        INFO(options);
        CHECK(placed(node, options, job) == expected);
    }
    CHECK(placed(node, "srun", job) == "0-3 8-11");
    CHECK(placed(node, "srun -m block:block", job) == "0-3 4-7");
    CHECK(placed(node, "srun --threads-per-core=1 --cpu-bind=threads", job) == "0-3 8-11");
    CHECK(placed(node, "srun --hint=nomultithread --cpu-bind=none", job) == "- -");
}

// The expected values are those of Open MPI 5.
TEST_CASE("HWTCPUS maps by hardware thread, and ranks object by object", "[placement]") {
    Topology node = synthetic("pack:2 numa:2 core:2 pu:2");
    CHECK(placed(node, "mpirun -H a:4 --map-by :HWTCPUS") == "0 1 2 3");
    CHECK(placed(node, "mpirun -H a:4 --map-by socket:HWTCPUS") == "0-7 0-7 8-15 8-15");
}

// The first two expected values are those of Open MPI 4.1.
TEST_CASE("--map-by dist fills the NUMA nodes that are nearest to a device", "[placement]") {
    const std::string card =
        R"(<object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0207 [15b3:1017] [0000:0000] 00">)"
        R"(<object type="OSDev" name="mlx5_0" osdev_type="3"/></object>)";
    Topology node = with_devices("pack:2 group:2 [numa] core:2 pu:2", "Group", {"", "", card});
    const std::string named = "mpirun -H a:8 --mca rmaps_dist_device mlx5_0 --map-by dist ";
    CHECK(placed(node, named + "-n 2") == "8-9 10-11");
    CHECK(placed(node, named + "-n 7") == "8-11 8-11 12-15 12-15 0-3 0-3 4-7");
    CHECK(placed(node, "-H a:8 -n 3 --map-by dist:PE=2") == "8-11 12-15 0-3");
    CHECK(mapped("mpirun -H a:8,b:8 -n 4 --map-by dist:span") == "a a b b");
    CHECK_THAT(bindings(node, "-n 1 --map-by dist:device=hfi1_0")[0].warning, Contains("hfi1_0"));
}

TEST_CASE("a resource file is read in all the forms that IBM documents", "[placement]") {
    const auto with_file = [](const std::string& text, const std::string& program = " true") {
        return plan_for("jsrun --host a,b,c --erf_input " + TemporaryFile(text).path + program);
    };
    CHECK(hosts_of(with_file("overlapping-rs: warn\n2 : {host: * ; cpu: {0},{1}}\n")) ==
          "a a b b c c");
    CHECK(hosts_of(with_file("launch_distribution: cyclic\n2: {host: {2-3}; cpu: *}\n")) ==
          "b c b c");
    CHECK(hosts_of(with_file("launch_distribution: plane:2\n3: {host: 1-2; cpu: 0}\n")) ==
          "a a b b a b");
    const JobPlan turns =
        with_file("app 0: true\napp 1: false\n1: {host: 1}: app 1\n1: {host: 1}: app 0\n"
                  "1: {host: 2}: app 1\n",
                  "")
            .job;
    REQUIRE(turns.apps.size() == 3);
    CHECK((turns.apps[2].argv == Words{"false"} && turns.apps[2].number == 1));
    CHECK_THROWS_WITH(with_file("1: {host: 1; mem: {0-99}}"), Contains("part of the memory"));
    CHECK_THROWS_WITH(
        with_file("oversubscribe_cpu: error\n1: {host: 1; cpu: {0-1}}\n1: {host: 1; cpu: {1}}"),
        Contains("have CPU 1"));

    Topology node = power9();
    const std::string set = "rank: 0: {host: 1; cpu: {166-170}; gpu: {5-6}}\n";
    CHECK(
        placed(node,
               "jsrun --host a --erf_input " +
                   TemporaryFile("skip_missing_cpu: warn\nskip_missing_gpu: allow\n" + set).path) ==
        "166-167/5");
    CHECK_THROWS_WITH(placed(node, "jsrun --host a --erf_input " + TemporaryFile(set).path),
                      Contains("hwthread 168"));
    CHECK(mapped("jsrun --host a:1,b:1 -p 7 -n 2 -d plane:4") == "a a a a b b b");
}
