#include "planning.hpp"

#include "shell/hosts/names.hpp"
#include "shell/placement/gpus.hpp"
#include "shell/placement/topology.hpp"
#include "shell/plan/details.hpp"
#include "shell/schedulers/slurm.hpp"

#include <fmt/core.h>

using namespace jobshell;
using namespace jobshell::test;

namespace {

Words just_x(const std::string& /*host*/) {
    return {"x"};
}

class TemporaryTree {
public:
    TemporaryTree() = default;
    TemporaryTree(const TemporaryTree&) = delete;
    TemporaryTree& operator=(const TemporaryTree&) = delete;
    ~TemporaryTree() { std::filesystem::remove_all(root); }

    void write(const std::string& name, const std::string& text) const {
        const std::filesystem::path path = root + "/" + name;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text;
        std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    }

    const std::string root = std::filesystem::temp_directory_path() / ("tree-" + random_hex(12));
};

// Four cores in four packages, each with one GPU: on buses 1 to 4, from the first package on.
class GpuNode : public TemporaryTree {
public:
    explicit GpuNode(const std::string& pci_type) {
        const auto sets = [](unsigned mask) {
            return fmt::format(
                R"(cpuset="{0:#x}" complete_cpuset="{0:#x}" nodeset="1" complete_nodeset="1")",
                mask);
        };
        std::string xml = fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0"><object type="Machine" os_index="0" {0}><object type="NUMANode" os_index="0" {0}/>)",
                                      sets(15));
        for (unsigned cpu = 0; cpu < 4; ++cpu)
            xml += fmt::format(
                R"(<object type="Package" os_index="{0}" {1}><object type="PU" os_index="{0}" {1}/>)"
                R"(<object type="PCIDev" pci_busid="0000:0{2}:00.0" pci_type="{3} [0000:0000] a1"/></object>)",
                cpu, sets(1U << cpu), cpu + 1, pci_type);
        write("node.xml", xml + "</object></topology>\n");
        setenv("HWLOC_XMLFILE", (root + "/node.xml").c_str(), 1);
    }
    ~GpuNode() { unsetenv("HWLOC_XMLFILE"); }

    // The CPU beside each GPU that a task with these variables may use.
    std::string near_cpus(const Environment& variables) const {
        Topology topology(true);
        const auto visible = GpuInventory(topology.get(), root).visible([&](std::string_view name) {
            return lookup(variables, name);
        });
        Words cpus;
        for (const auto& gpu : visible.gpus)
            cpus.push_back(gpu.near_cpus.empty() ? "?" : gpu.near_cpus.text());
        return join(cpus, " ");
    }
};

// Places a task on each of these CPUs, or on all for an empty list.
std::vector<Binding> with_gpu_binding(const std::string& binding,
                                      const std::vector<std::vector<uint32_t>>& cpus_by_task,
                                      const Environment& inherited) {
    NodeTasks node{.request = {.sets = PlacementRequest::Sets::pinned}, .inherited = inherited};
    node.request.bind_to = Level::hwthread;
    node.request.bind_count = 0;
    for (const std::vector<uint32_t>& cpus : cpus_by_task) {
        node.request.pins.push_back({{{CpuList::Numbering::kernel, cpus}}});
        node.tasks.push_back({.gpu_binding = binding});
    }
    Topology topology(true);
    return place(node, topology);
}

const std::string nvidia_gpu = "0302 [10de:1db1]";
const std::string amd_gpu = "0380 [1002:7408]";

} // namespace

TEST_CASE("a Slurm allocation is filled, by one step", "[schedulers]") {
    CHECK(mapped("", slurm_job()) == "cn09 cn09 cn10 cn10 gpu7");
    const Environment on_cn10 = slurm_job({{"SLURMD_NODENAME", "cn10"}});
    const Plan plan = plan_for("true", on_cn10);
    CHECK_FALSE(plan.tree.root_node);
    CHECK_THAT(starter_of(plan),
               Contains("srun --nodes=3 --ntasks=3") && Contains("--nodelist=cn[09-10],gpu7 "));
    CHECK(plan_for("-H cn10 true", on_cn10).tree.launcher == "slurm");
    CHECK(plan_for("-H localhost true", on_cn10).tree.launcher == "local");
    CHECK(plan_for("--launcher ssh true", on_cn10).tree.root_node == 1);
    const Environment without_srun{{"SLURMD_NODENAME", "cn09"}, {"PATH", "/nonexistent"}};
    CHECK(plan_for("-n 2 /bin/true", slurm_job(without_srun)).tree.launcher == "local");
    CHECK(mapped("", slurm_job({{"SLURM_TASKS_PER_NODE", "1"},
                                {"SLURM_JOB_CPUS_PER_NODE", "1(x3)"}})) == "cn09 cn10 gpu7");
    CHECK(mapped("-H GPU7.example.org,cn09", slurm_job()) == "gpu7 cn09");
    CHECK_THROWS_WITH(mapped("-H other", slurm_job()),
                      Contains("other is not in the Slurm allocation"));
    CHECK(plan_for("--launcher ssh -H other true", slurm_job()).tree.launcher == "ssh");
    CHECK(plan_for("--launcher ssh true", slurm_job()).job.layout.size() == 5);
    CHECK_THROWS_WITH(mapped("--launcher lsf", slurm_job()), Contains("LSB_JOBID"));
    for (const char* bad : {"2(x", "2(x999999999999)", "0,1,1", "1,1"})
        CHECK_THROWS_WITH(mapped("", slurm_job({{"SLURM_TASKS_PER_NODE", bad}})),
                          Contains("cannot read the Slurm allocation"));

    const auto commands =
        start_commands("slurm", {"a"}, just_x, {{"SLURM_LABELIO", "1"}, {"SLURM_CONF", "c"}});
    CHECK(lookup(commands.at(0).environment, "SLURM_CONF") == "c");
    CHECK_FALSE(lookup(commands.at(0).environment, "SLURM_LABELIO"));
    CHECK(compress_counts({2, 2, 2, 1, 3, 3}) == "2(x3),1,3(x2)");
}

TEST_CASE("the shells' step asks for GPUs as Slurm's version needs", "[schedulers]") {
    const TemporaryTree tools;
    tools.write("srun", "#!/bin/sh\necho slurm $VERSION");
    tools.write("scontrol", R"(#!/bin/sh
echo 'JobId=1 JobName=x
   JOB_GRES=gpu:a100:7
     Nodes=cn[09-10] CPU_IDs=0-1 Mem=0 GRES=gpu:a100:2(IDX:0,2),nic:1(IDX:0)
     Nodes=gpu7 CPU_IDs=0 Mem=0 GRES=gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:3)
   TresPerJob=gres:gpu:7')");
    const auto commands_under = [&](const char* version) {
        return start_commands("slurm", {"cn09", "cn10", "gpu7"}, just_x,
                              slurm_job({{"PATH", tools.root},
                                         {"VERSION", version},
                                         {"SLURM_GPUS", "7"},
                                         {"SLURM_TRES_BIND", "gres/gpu:closest"}}));
    };
    const auto old = commands_under("23.02.7");
    REQUIRE(old.size() == 2);
    CHECK_THAT(join(old[0].argv, " "), Contains("=gpu7 ") && Contains("--gpus=3 "));
    CHECK_THAT(join(old[1].argv, " "), Contains("=cn[09-10] ") && Contains("--gpus-per-node=2 "));
    for (const char* version : {"23.11.0", "25.05.3"}) {
        const auto commands = commands_under(version);
        REQUIRE(commands.size() == 1);
        CHECK_THAT(join(commands[0].argv, " "), !Contains("--gpus"));
        CHECK(lookup(commands[0].environment, "SLURM_EXTERNAL_LAUNCHER") == "1");
        CHECK_FALSE(lookup(commands[0].environment, "SLURM_TRES_BIND"));
    }
}

TEST_CASE("each version's way to ask for GPUs for each task is read", "[schedulers]") {
    const auto binding = [](const std::string& name, const std::string& value) {
        return plan_for("true", slurm_job({{name, value}})).job.apps.at(0).gpu_binding;
    };
    CHECK(binding("SLURM_GPUS_PER_TASK", "a100:2") == "per_task:2");
    CHECK(binding("SLURM_TRES_PER_TASK", "cpu=4,gres/gpu:a100=3") == "per_task:3");
    CHECK(binding("SLURM_TRES_PER_TASK", "cpu:4").empty());
    CHECK(binding("SLURM_TRES_BIND", "gres/nic:none+gres/gpu:verbose,map:1,0") == "map:1,0");
    CHECK(binding("SLURM_NTASKS_PER_GPU", "4") == "single:4");
    for (const char* bad :
         {"nearest", "map_gpu:", "map_gpu:64", "mask_gpu:z", "single:0", "map_gpu:0*99999999"})
        CHECK_THROWS_WITH(binding("SLURM_GPU_BIND", bad),
                          Contains(std::string("--gpu-bind=") + bad));
}

TEST_CASE("a heterogeneous job that cannot be followed is refused", "[schedulers]") {
    Environment job{{"SLURM_JOB_ID", "1"},
                    {"SLURM_HET_SIZE", "2"},
                    {"SLURM_JOB_NODELIST_HET_GROUP_0", "a"},
                    {"SLURM_TASKS_PER_NODE_HET_GROUP_0", "1"},
                    {"SLURM_TASKS_PER_NODE_HET_GROUP_1", "2"}};
    CHECK_THROWS_WITH(mapped("", job), Contains("SLURM_JOB_NODELIST_HET_GROUP_1 is not set"));
    job["SLURM_JOB_NODELIST_HET_GROUP_1"] = "b";
    CHECK(mapped("true :", job) == "a b b");
    CHECK(mapped("-H b", job) == "b");
    CHECK_THROWS_WITH(mapped("true : true :", job), Contains("2 components for 3 apps"));
    job["SLURM_JOB_NODELIST_HET_GROUP_1"] = "a";
    CHECK_THROWS_WITH(mapped("true :", job), Contains("share a node"));
}

TEST_CASE("under an outer launcher jobshell stays on its node", "[schedulers]") {
    for (const char* sign :
         {"SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
          "JSM_NAMESPACE_SIZE", "JOBSHELL_RANK", "FLUX_JOB_ID", "PBS_NODENUM"})
        CHECK(plan_for("-n 9 true", slurm_job({{sign, "2"}})).job.hosts == Words{machine_name()});
    const Environment interactive_step{{"SLURM_STEP_NUM_TASKS", "1"},
                                       {"SLURM_STEP_ID", "4294967290"}};
    CHECK(plan_for("true", slurm_job(interactive_step)).tree.launcher == "slurm");
}

TEST_CASE("an allocation that cannot be read is never passed over in silence", "[schedulers]") {
    const std::pair<Environment, const char*> cases[] = {
        {{{"SLURM_JOB_ID", "1"}}, "the Slurm allocation: SLURM_JOB_NODELIST is not set"},
        {{{"LSB_JOBID", "1"}}, "the LSF allocation: LSB_MCPU_HOSTS is not set"},
        {{{"PBS_JOBID", "1"}, {"PBS_ENVIRONMENT", "PBS_BATCH"}}, "PBS_NODEFILE is not set"},
        {{{"SGE_ROOT", "/"}, {"JOB_ID", "1"}, {"PE", "mpi"}}, "PE_HOSTFILE is not set"}};
    for (const auto& [job, cause] : cases) {
        CHECK_THROWS_WITH(mapped("", job), Contains(cause));
        CHECK(plan_for("-H localhost true", job).tree.launcher == "local");
        CHECK(plan_for("-H other true", job).tree.launcher == "ssh");
    }
    CHECK_THROWS_WITH(plan_for("true", {{"OAR_NODEFILE", "/x"}}),
                      Contains("cannot read the OAR allocation"));
}

TEST_CASE("the other schedulers' allocations are filled", "[schedulers]") {
    const TemporaryFile nodes("b\nb\na\nb\n");
    CHECK(mapped("", {{"LSB_JOBID", "1"}, {"LSB_DJOB_HOSTFILE", nodes.path}}) == "b b b a");
    Environment job{{"LSB_JOBID", "1"}, {"LSB_MCPU_HOSTS", "batch 1 a 1 b 1 a 1 "}};
    CHECK(mapped("", job) == "batch a a b");
    CHECK(allocation_id(job) == "lsf-1");
    job["CSM_ALLOCATION_ID"] = "7";
    CHECK(mapped("", job) == "a a b");
    CHECK(plan_for("true", job).tree.launcher == "ssh");
    CHECK(starter_of(plan_for("--launcher lsf true", job)) == "blaunch -n -z a b");

    // Flux wins over the allocation that it runs in.
    job.insert({{"FLUX_URI", "local:///x"},
                {"STAND_IN_BROKERS", "y y x"},
                {"PATH", TESTS_SOURCE_DIR "/schedulers/flux:/usr/bin:/bin"}});
    CHECK(mapped("", job) == "y y y y x x");
    CHECK(starter_of(plan_for("true", job)) == "flux exec -n -r 0,2");
    job["STAND_IN_R_LITE"] =
        R"({"rank": "3,5", "children": {"core": "0,2"}}, {"rank": "4", "children": {"core": "7"}})";
    CHECK(mapped("", job) == "y y y x x");
    CHECK(starter_of(plan_for("true", job)) == "flux exec -n -r 3,5");
    for (const char* bad : {R"({"rank": "0", "children": {"core": "0"}})", R"({"rank": 1})", "{"}) {
        job["STAND_IN_R_LITE"] = bad;
        CHECK_THROWS_WITH(mapped("", job), Contains("Flux's resource set"));
    }
    CHECK_THROWS_WITH(mapped("", {{"FLUX_URI", "x"}, {"PATH", "/nonexistent"}}),
                      Contains("cannot read the Flux allocation"));

    job = {{"PBS_JOBID", "1"}, {"PBS_ENVIRONMENT", "PBS_BATCH"}, {"PBS_NODEFILE", nodes.path}};
    CHECK(mapped("", job) == "b b b a");
    CHECK(starter_of(plan_for("-H a true", job)) == "pbsdsh -n 2 --");
    job["PATH"] = TESTS_SOURCE_DIR "/schedulers/openpbs";
    CHECK(starter_of(plan_for("true", job)) == "pbs_tmrsh b");

    const TemporaryFile queues("a 1 all.q@a UNDEFINED\nb 1 all.q@b 0,0:0,1\na 1 big.q@a <NULL>\n");
    job = {{"SGE_ROOT", "/sge"}, {"ARC", "lx"}, {"JOB_ID", "1"}, {"PE_HOSTFILE", queues.path}};
    CHECK(mapped("", job) == "a a b");
    CHECK(starter_of(plan_for("true", job)) == "/sge/bin/lx/qrsh -inherit a");

    for (const Scheduler* scheduler : schedulers)
        if (scheduler->start != nullptr)
            CHECK_NOTHROW(parse("--launcher " + std::string(scheduler->name) + " a"));
}

TEST_CASE("other launchers' variables name the hosts and replace ssh", "[schedulers]") {
    const TemporaryFile hosts("a:1\nme@b slots=2 port=2222\n");
    for (const char* name : {"HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE",
                             "OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"}) {
        CHECK(mapped("", {{name, hosts.path}}) == "a b b");
        CHECK(mapped("-H c", {{name, hosts.path}}) == "c");
        CHECK(mapped("", {{name, hosts.path}, {"JOBSHELL_RANK", "0"}}) == machine_name());
    }
    const char* site_default = "OMPI_MCA_orte_default_hostfile";
    CHECK(mapped("", {{site_default, TemporaryFile("# none\n").path}}) == machine_name());
    CHECK(mapped("-n 1", slurm_job({{site_default, hosts.path}})) == "cn09");

    const std::pair<const char*, const char*> variables[] = {
        {"OMPI_MCA_plm_rsh_agent", "OMPI_MCA_plm_rsh_args"},
        {"PRTE_MCA_plm_ssh_agent", "PRTE_MCA_plm_ssh_args"},
        {"HYDRA_LAUNCHER_EXEC", "HYDRA_LAUNCHER_EXTRA_ARGS"},
        {"I_MPI_HYDRA_BOOTSTRAP_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"}};
    for (const auto& [agent, arguments] : variables)
        CHECK(starter_of(plan_for("-H a true",
                                  {{agent, "no-such : /bin/echo -n"}, {arguments, "-i key"}})) ==
              "/bin/echo -n -i key a");
    CHECK_THROWS_WITH(mapped("-H a", {{"HYDRA_LAUNCHER_EXEC", "no-such"}}), Contains("'no-such'"));
    CHECK_THAT(
        starter_of(plan_for("-H a true", {{"HYDRA_BOOTSTRAP", "slurm"},
                                          {"HYDRA_LAUNCHER_EXTRA_ARGS", "--external-launcher"}})),
        Catch::StartsWith("ssh -x"));
    CHECK_THROWS_WITH(mapped("-H me@cn09", slurm_job()), Contains("needs --launcher ssh"));
}

TEST_CASE("under the name mpirun, -host selects from -hostfile", "[schedulers]") {
    const TemporaryFile hosts("a slots=4\nme@b.example.org slots=4 port=2222\n");
    const auto selected = [&](const std::string& list) {
        return *plan_for("mpirun -host " + list + " -hostfile " + hosts.path + " true").resources;
    };
    const Resources resources = selected("b:2");
    REQUIRE(resources.hosts.size() == 1);
    CHECK(resources.hosts[0].slots == 2);
    const auto commands =
        start_commands("ssh", {resources.hosts[0].name}, just_x, {}, resources.remote_shell);
    CHECK_THAT(join(commands.at(0).argv, " "), Contains("-p 2222 me@b.example.org exec x"));
    CHECK_THROWS_WITH(selected("c"), Contains("-host names c, which is not in the host file"));
}

TEST_CASE("start commands share one environment", "[schedulers]") {
    const auto commands = start_commands("ssh", {"a", "b"}, just_x, {{"A", "1"}});
    const Environment& first = commands.at(0).environment;
    const Environment& second = commands.at(1).environment;
    CHECK(&first == &second);
}

TEST_CASE("a shell reads quoted words back as they were", "[schedulers]") {
    const Words words{"",  "a b", "it's", "$(echo x)`echo y`", "!1", "\\", "\n\xff",
                      "*", "~",   "a=b"};
    const std::string script = "printf '%s|' " + join(shell_quoted(words), " ");
    CHECK(output_of({"/bin/sh", "-c", script}, {}) == join(words, "|") + "|");
}

TEST_CASE("a node keeps its own name and GPUs", "[schedulers]") {
    const Environment callers{{"A", "1"},
                              {"HOSTNAME", "root"},
                              {"SLURMD_NODENAME", "root"},
                              {"CUDA_VISIBLE_DEVICES", "0"}};
    CHECK(inherited_on_node(callers, {{"A", "2"}, {"B", "2"}}) ==
          Environment{{"A", "1"}, {"HOSTNAME", machine_name()}, {"CUDA_VISIBLE_DEVICES", "0"}});
    const Environment given{{"SLURMD_NODENAME", "n2"}, {"CUDA_VISIBLE_DEVICES", "3"}};
    CHECK(inherited_on_node(callers, given).at("CUDA_VISIBLE_DEVICES") == "3");
    CHECK(own_host_name(given) == "n2");
}

TEST_CASE("what a Slurm node changes reaches the tasks of any caller", "[schedulers]") {
    const Environment roots{
        {"A", "root's"}, {"GONE", "1"}, {"SLURM_HINT", "x"}, {"SLINGSHOT_SVC_IDS", "5"}};
    Environment nodes = start_commands("slurm", {"a"}, just_x, roots).at(0).environment;
    nodes.erase("GONE");
    nodes["SLINGSHOT_SVC_IDS"] = "9";
    nodes["SLURM_NTASKS"] = "1";
    Environment callers = roots;
    callers["A"] = "caller's";
    CHECK(inherited_on_node(callers, nodes, roots) ==
          Environment{{"A", "caller's"}, {"SLURM_HINT", "x"}, {"SLINGSHOT_SVC_IDS", "9"}});
}

TEST_CASE("NVIDIA's GPUs are located by UUID, and when a cgroup renumbers them", "[schedulers]") {
    const GpuNode node(nvidia_gpu);
    const char* const cuda = "CUDA_VISIBLE_DEVICES";
    CHECK(node.near_cpus({{cuda, "0,1"}, {"SLURM_JOB_GPUS", "1,3"}}) == "1 3");
    CHECK(node.near_cpus({{cuda, "1,3"}, {"SLURM_JOB_GPUS", "1,3"}}) == "1 3");
    for (int bus = 1; bus <= 4; ++bus) // the device files run against the bus
        node.write(
            fmt::format("proc/driver/nvidia/gpus/0000:0{}:00.0/information", bus),
            fmt::format("Model: \t\t Tesla\nGPU UUID: \t GPU-{}abc-ef\nDevice Minor: \t {}\n", bus,
                        4 - bus));
    CHECK(node.near_cpus({{cuda, "GPU-4abc-ef,GPU-2ab,GPU-9,MIG-GPU-1abc-ef/1/0"}}) == "3 1 ? 0");
    CHECK(node.near_cpus({{cuda, "0,1"}, {"SLURM_STEP_GPUS", "0,1"}}) == "2 3");
    node.write("dev/nvidia0", "");
    node.write("dev/nvidia2", "");
    CHECK(node.near_cpus({{cuda, "1,0"}}) == "3 1");
    CHECK(node.near_cpus({}) == "1 3");
}

TEST_CASE("AMD's GPUs are located likewise, and HIP's list picks from ROCR's", "[schedulers]") {
    const GpuNode node(amd_gpu);
    for (int bus = 1; bus <= 4; ++bus) {
        const std::string device = fmt::format("sys/bus/pci/devices/0000:0{}:00.0/", bus);
        node.write(device + "unique_id", fmt::format("{}f00d\n", bus));
        node.write(fmt::format("{}drm/renderD12{}/dev", device, bus), "");
    }
    CHECK(node.near_cpus({{"ROCR_VISIBLE_DEVICES", "GPU-3f00d,0"}}) == "2 0");
    CHECK(node.near_cpus({{"ROCR_VISIBLE_DEVICES", "2,3"}, {"HIP_VISIBLE_DEVICES", "1"}}) == "3");
    CHECK(with_gpu_binding("per_task:1", {{3}},
                           {{"ROCR_VISIBLE_DEVICES", "2,3"}, {"CUDA_VISIBLE_DEVICES", "2,3"}})
              .at(0)
              .allocated_gpus ==
          Environment{{"ROCR_VISIBLE_DEVICES", "3"}, {"CUDA_VISIBLE_DEVICES", "0"}});
    node.write("dev/dri/renderD124", "");
    CHECK(node.near_cpus({{"ROCR_VISIBLE_DEVICES", "0"}}) == "3");
}

TEST_CASE("a bound task gets the job's GPUs that are beside it", "[schedulers]") {
    const GpuNode node(nvidia_gpu);
    const auto lists = [](const std::string& binding,
                          const std::vector<std::vector<uint32_t>>& cpus) {
        Words given;
        for (const Binding& task :
             with_gpu_binding(binding, cpus, {{"CUDA_VISIBLE_DEVICES", "0,1,2,3"}}))
            given.push_back(task.allocated_gpus.at("CUDA_VISIBLE_DEVICES"));
        return join(given, " ");
    };
    CHECK(lists("per_task:1", {{3}, {2}, {2}, {}}) == "3 2 0 1");
    CHECK(lists("per_task:2", {{}, {}}) == "0,1 2,3");
    CHECK_THROWS_WITH(lists("per_task:2", {{}, {}, {}}), Contains("this node has only 4"));
    CHECK(lists("closest", {{2, 3}, {0}, {}}) == "2,3 0 0,1,2,3");
}

TEST_CASE("the schedulers that only list their hosts are followed", "[schedulers]") {
    const char* variable =
        GENERATE("OAR_NODEFILE", "COBALT_NODEFILE", "PJM_O_NODEINF", "LOADL_HOSTFILE");
    const TemporaryFile slots("a\r\na\r\nb\r\n");
    CHECK(mapped("", {{variable, slots.path}}) == "a a b");
    CHECK(plan_for("true", {{variable, slots.path}}).tree.launcher == "ssh");
    const TemporaryFile nodes("a\nb\n");
    CHECK(mapped("--ppn 2", {{variable, nodes.path}}) == "a a b b");
}

TEST_CASE("a task of blaunch or PALS does not fill the allocation", "[schedulers]") {
    CHECK(plan_for("true", slurm_job({{GENERATE("LSF_PM_TASKID", "PALS_RANKID"), "1"}}))
              .job.layout.size() == 1);
}

TEST_CASE("Hydra's -ppn overrides an allocation's slots under any name", "[schedulers]") {
    const Environment one_cpu_each =
        slurm_job({{"SLURM_JOB_NODELIST", "a,b"}, {"SLURM_TASKS_PER_NODE", "1(x2)"}});
    CHECK(mapped("-n 4 -ppn 2", one_cpu_each) == "a a b b");
    CHECK(mapped("-perhost 2", one_cpu_each) == "a a b b");
    CHECK_THROWS_WITH(mapped("-n 4 --ppn 2", one_cpu_each), Contains("--oversubscribe"));
}
