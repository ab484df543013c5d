#include "harness/sandbox.hpp"
#include "personalities/tuning/tuner.hpp"

using namespace jobshell;
using namespace jobshell::test;

namespace {

// A node with these files, and an Open MPI whose parameter file has `site_parameters`.
struct TunedNode {
    explicit TunedNode(const Words& files = {}, const std::string& site_parameters = "") {
        box.write("sys/class/net/lo/type", "772\n");
        for (const std::string& file : files)
            box.write(file, "");
        box.write("mpi/etc/openmpi-mca-params.conf", site_parameters);
        library = box.write("mpi/lib/libmpi.so.40", "");
    }

    Environment settings(uint8_t subjects, Environment stated = {}, Features more = 0) const {
        stated["HOME"] = box.path("home");
        const Tuner tuner({subjects, library, "/p/libjobshell-pmix.so"}, stated);
        return apply_edits({}, tuner.edits(hardware_features(box.path()) | more), {});
    }
    std::string open_mpi(const std::string& name, const Environment& stated = {}) const {
        return lookup(settings(Tunable::open_mpi, stated), name).value_or("unset");
    }

    Sandbox box;
    std::string library;
};

} // namespace

TEST_CASE("an MPI is spared only what its node's hardware cannot use") {
    // The names are those that each driver registers, and that its library looks for.
    const auto [hardware, files, mtl, btl,
                pml] = GENERATE(table<std::string, Words, std::string, std::string, std::string>({
        {"none", {}, "^psm,psm2,ofi", "^usnic,openib,uct,ofi", "^ucx"},
        {"InfiniBand", {"sys/class/infiniband/mlx5_0/node_type"}, "^psm,psm2", "^usnic", "unset"},
        {"RoCE", {"sys/class/infiniband/bnxt_re0/node_type"}, "^psm,psm2", "^usnic", "unset"},
        {"EFA", {"sys/class/infiniband/rdmap16s27/node_type"}, "^psm,psm2", "^usnic", "unset"},
        {"verbs in a container", {"dev/infiniband/uverbs0"}, "^psm,psm2", "^usnic", "unset"},
        {"Omni-Path",
         {"sys/class/infiniband/hfi1_0/node_type", "dev/hfi1_0"},
         "^psm",
         "^usnic",
         "unset"},
        {"True Scale",
         {"sys/class/infiniband/qib0/node_type", "dev/ipath"},
         "^psm2",
         "^usnic",
         "unset"},
        {"usNIC", {"sys/class/infiniband/usnic_0/node_type"}, "^psm,psm2", "unset", "unset"},
        {"Slingshot",
         {"sys/class/cxi/cxi0/dev", "dev/cxi0"},
         "^psm,psm2",
         "^usnic,openib,uct",
         "^ucx"},
        {"NVIDIA", {"dev/nvidiactl"}, "^psm,psm2,ofi", "^usnic,openib,uct,ofi", "unset"},
        {"AMD", {"dev/kfd"}, "^psm,psm2,ofi", "^usnic,openib,uct,ofi", "unset"},
        {"Intel", {"dev/dri/renderD128"}, "^psm,psm2,ofi", "^usnic,openib,uct,ofi", "unset"},
        {"knem", {"dev/knem"}, "^psm,psm2,ofi", "^usnic,openib,uct,ofi", "unset"},
        {"xpmem", {"dev/xpmem"}, "^psm,psm2,ofi", "^usnic,openib,uct,ofi", "unset"},
        {"BXI", {"sys/class/bxi/bxi0/dev"}, "unset", "unset", "unset"},
    }));
    INFO(hardware);
    const TunedNode node(files);
    CHECK(node.open_mpi("OMPI_MCA_mtl") == mtl);
    CHECK(node.open_mpi("OMPI_MCA_btl") == btl);
    CHECK(node.open_mpi("OMPI_MCA_pml") == pml);
    CHECK(node.settings(Tunable::any_mpi).contains("UCX_MEM_EVENTS") == files.empty());
    const bool may_have_gpu =
        std::ranges::count(Words{"NVIDIA", "AMD", "Intel", "BXI"}, hardware) > 0;
    CHECK(node.settings(Tunable::mpich).contains("MPIR_CVAR_ENABLE_GPU") == !may_have_gpu);
}

TEST_CASE("nothing is set where /sys is hidden") {
    const Sandbox box;
    box.write("dev/null", "");
    const Tuner tuner({Tunable::mpich, "/lib/libmpich.so.12"}, {});
    CHECK(tuner.edits(hardware_features(box.path())).empty());
}

TEST_CASE("a stated exclusion list is merged, and an inclusion list left alone") {
    const TunedNode node({}, "\xEF\xBB\xBF"
                             "btl = ^tcp, ofi # why\r\n\r\n#mtl = psm2\r\n\tpml=\"ob1\"\r\n");
    CHECK(node.open_mpi("OMPI_MCA_btl") == "^tcp,ofi,usnic,openib,uct");
    CHECK(node.open_mpi("OMPI_MCA_mtl") == "^psm,psm2,ofi");
    CHECK(node.open_mpi("OMPI_MCA_pml") == "unset");

    node.box.write("home/.openmpi/mca-params.conf", "btl = ^smcuda\n");
    CHECK(node.open_mpi("OMPI_MCA_btl") == "^smcuda,usnic,openib,uct,ofi");
    CHECK(node.open_mpi("OMPI_MCA_btl", {{"OMPI_MCA_btl", "^vader"}}) ==
          "^vader,usnic,openib,uct,ofi");
    CHECK(node.open_mpi("OMPI_MCA_btl", {{"OMPI_MCA_btl", "self,tcp"}}) == "unset");
    CHECK(node.open_mpi("UCX_MEM_EVENTS", {{"UCX_MEM_EVENTS", "yes"}}) == "unset");
}

TEST_CASE("whoever asks for a transport gets it, with its memory hooks") {
    const auto [name, value] = GENERATE(
        table<std::string, std::string>({{"FI_PROVIDER", "tcp"},
                                         {"UCX_TLS", "sm,self"},
                                         {"OMPI_MCA_pml", "cm"},
                                         {"OMPI_MCA_pml", "^ob1"},
                                         {"OMPI_MCA_osc", "ucx"},
                                         {"OMPI_MCA_btl", "self,ofi"},
                                         {"OMPI_MCA_opal_common_ucx_tls", "any"},
                                         {"OMPI_MCA_mca_base_envar_file_prefix", "tuned.conf"},
                                         {"OPAL_SYSCONFDIR", "/nowhere"}}));
    INFO(name);
    const TunedNode node;
    for (const char* variable : {"OMPI_MCA_mtl", "OMPI_MCA_btl", "OMPI_MCA_pml", "UCX_MEM_EVENTS"})
        CHECK(node.open_mpi(variable, {{name, value}}) == "unset");
}

TEST_CASE("a site's file can ask for a transport, or override a list") {
    CHECK(TunedNode({}, "mtl = ofi\n").open_mpi("OMPI_MCA_pml") == "unset");
    const TunedNode node;
    node.box.write("mpi/etc/openmpi-mca-params-override.conf", "btl = ^tcp\n");
    CHECK(node.open_mpi("OMPI_MCA_btl") == "unset");
}

TEST_CASE("only an oversubscribed job yields") {
    const TunedNode node({"dev/infiniband/uverbs0", "dev/kfd"});
    CHECK(node.settings(Tunable::mpich | Tunable::intel_mpi).empty());
    CHECK(node.settings(Tunable::intel_mpi, {}, feature::oversubscribed) ==
          Environment{{"I_MPI_WAIT_MODE", "1"}});
    CHECK(node.settings(Tunable::intel_mpi, {{"I_MPI_WAIT_MODE", "0"}}, feature::oversubscribed)
              .empty());
    CHECK(node.settings(Tunable::mpich, {}, feature::oversubscribed) ==
          Environment{{"JOBSHELL_YIELD", "1"}, {"LD_PRELOAD", "/p/libjobshell-pmix.so"}});
}

TEST_CASE("the least CPU quota of a cgroup and those above it counts") {
    const Sandbox box;
    CHECK(cgroup_cpu_quota(box.path()) == std::nullopt);
    box.write("proc/self/cgroup", "0::/a/b\n");
    box.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    CHECK(cgroup_cpu_quota(box.path()) == std::nullopt);
    box.write("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
    CHECK(cgroup_cpu_quota(box.path()) == 3);

    box.write("proc/self/cgroup", "4:cpuset:/\n2:cpu,cpuacct:/docker/1\n");
    box.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    box.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    CHECK(cgroup_cpu_quota(box.path()) == std::nullopt);
    box.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    CHECK(cgroup_cpu_quota(box.path()) == 2);
}
