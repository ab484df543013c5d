#include "planning.hpp"

#include "shell/plan/node_placement.hpp"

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

    job = plan_for("-n 2 true").job;
    for (const auto& [cpus, expected] : {std::pair{2U, "8-15"}, {40U, "40-79"}, {99U, ""}}) {
        job.apps[0].allocated_cpus = cpus;
        CHECK(place(job, 0, node, {}).at(1).cpu_list == expected);
    }
}
