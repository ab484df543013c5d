#include "harness/sandbox.hpp"
#include "lua-free-config/config_file.hpp"
#include "personalities/choice.hpp"
#include "personalities/mpis/personality.hpp"
#include "pmix_server/trace/report.hpp"
#include "support/error.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

using namespace jobshell;
using namespace jobshell::test;

namespace {

const FrontEnds native{.native = true, .openpmix = true};
const FrontEnds openpmix{.openpmix = true};
const FrontEnds pmi{.pmi = true};
const FrontEnds all_but_native{.openpmix = true, .pmi = true};
const FrontEnds catch_all{.native = true, .openpmix = true, .pmi = true};
const std::string client = "/p/libjobshell-pmix.so";

// A job of two tasks for each program, to be adjusted and then decided.
struct Job {
    explicit Job(const Words& programs, const Words& options = {}) {
        for (const std::string& name : programs)
            facts.apps.push_back({.argv = {name}, .directory = "/", .tasks = 2});
        for (const std::string& option : options)
            set_option(config.options, option);
    }
    Job& inheriting(Environment more) {
        facts.inherited.merge(more);
        return *this;
    }
    Job& with_x(const std::string& name, const std::string& value) {
        facts.apps[0].user_edits.push_back({Edit::Action::set, name, value, "-x"});
        return *this;
    }
    Job& with_prefix(const std::string& prefix) {
        facts.apps[0].prefix = prefix;
        return *this;
    }
    Job& with_config(const std::string& text) {
        read_config_text(config, text, "site.toml");
        return *this;
    }

    Choice choice() const { return choose(config, facts); }
    AppChoice app() const { return choice().apps[0]; }
    FrontEnds front_ends() const { return choice().front_ends; }
    Environment environment() const {
        return apply_edits(
            facts.inherited, app().edits,
            {.rank = 5, .size = 8, .local_rank = 1, .local_size = 4, .shmdir = "/s"});
    }

    Config config{built_in_personality_names()};
    JobFacts facts{.refused_calls = {"PMIx_Spawn"}, .native_client = client, .job_id = "1"};
};

std::string probe(const char* name) {
    return mpi(name).program();
}

// A name with no value must be unset.
void check_has(const Environment& environment, const Words& assignments) {
    for (const std::string& assignment : assignments) {
        const size_t equals = assignment.find('=');
        const std::string name = assignment.substr(0, equals);
        const std::optional<std::string> value = lookup(environment, name);
        CHECK((value ? name + "=" + *value : name) == assignment);
    }
}

std::string wrapper_option(const std::string& name) {
    return "mpitrampoline.lib=" + program("trampoline/" + name + "/libmpiwrapper.so");
}

} // namespace

TEST_CASE("each program gets its personality and front ends") {
    const std::vector<std::tuple<std::string, std::string, FrontEnds>> table{
        {probe("ompi3.1"), "openmpi", openpmix},
        {probe("ompi4.0"), "openmpi", openpmix},
        {probe("ompi4.1"), "openmpi", native},
        {probe("ompi5"), "openmpi", native},
        {probe("mpich4"), "mpich", pmi},
        {probe("mpich5"), "mpich", pmi},
        {probe("impi"), "intel", pmi},
        {program("spectrum_app"), "spectrum", native},
        {program("pmix_init_app"), "generic", native},
        {program("pmix_spawn_app"), "generic", openpmix},
        {"env", "generic", catch_all},
        {"/on/other/nodes", "generic", catch_all}};
    for (const auto& [name, personality, front_ends] : table) {
        const Choice choice = Job({name}).choice();
        INFO(name << ": " << choice.why);
        CHECK(choice.apps[0].personality == personality);
        CHECK(choice.front_ends == front_ends);
        CHECK(choice.warnings.empty());
    }
}

TEST_CASE("one app that cannot take the preload moves the job to openpmix") {
    CHECK(Job({probe("ompi5"), probe("ompi4.0")}).front_ends() == openpmix);
    CHECK(Job({probe("ompi4.0"), "env"}).front_ends() == all_but_native);
    CHECK(Job({probe("ompi5"), program("static_wrapper")}).front_ends() == all_but_native);
    CHECK(Job({program("static_wrapper")}).front_ends() == catch_all);
    CHECK(Job({probe("ompi5"), "env"}).front_ends() == catch_all);

    Job old({program("pmix_init_app")});
    CHECK_THAT(old.with_x("LD_LIBRARY_PATH", program("pmix2")).choice().why, Contains("PMIx 2.x"));
    old.config.options.pmix = PmixChoice::native;
    CHECK_THROWS_WITH(old.choice(), Contains("-o pmix=native") && Contains("PMIx 2.x"));

    Job spaced({probe("ompi5")});
    spaced.facts.native_client = "/my files/libjobshell-pmix.so";
    CHECK(spaced.front_ends() == native);
    CHECK(spaced.app().edits.back().name == "PYTHONUNBUFFERED");
    CHECK(std::ranges::count(spaced.app().edits, true, &Edit::copied) == 1);

    Sandbox box;
    box.write("root/lib/pami_port/libpmix.so.2", read_file(program("pmix2/libpmix.so.2"), 1 << 24));
    CHECK(Job({box.script("run", "")}, {"mpi=spectrum", "spectrum.root=" + box.path("root")})
              .front_ends() == all_but_native);

    const std::string setuid = box.write("setuid", read_file(program("pmix_init_app"), 1 << 24));
    chmod(setuid.c_str(), 04755);
    CHECK(Job({setuid}).front_ends() == openpmix);
}

TEST_CASE("forced choices are obeyed unless the libraries contradict them") {
    CHECK(Job({"true"}, {"mpi=none"}).front_ends() == pmi);
    CHECK(Job({"true"}, {"mpi=none"}).app().edits.empty());
    CHECK(Job({"true"}, {"mpi=none", "pmix=openpmix"}).front_ends() == all_but_native);
    CHECK(Job({probe("ompi5")}, {"mpi=none"}).front_ends() == native);
    CHECK(Job({probe("ompi5")}, {"mpi=none", "pmix=off"}).front_ends() == FrontEnds{});
    CHECK(Job({"true"}, {"mpi=spectrum"}).front_ends() == catch_all);
    CHECK(Job({"true"}, {"mpi=openmpi"}).front_ends() == native);
    CHECK(Job({"true"}, {"mpi=mpich"}).front_ends() == pmi);
    CHECK(Job({probe("ompi3.1")}, {"mpi=spectrum"}).front_ends() == openpmix);
    CHECK(Job({probe("impi")}, {"mpi=mpich"}).front_ends() == pmi);
    CHECK(Job({probe("ompi5")}, {"pmix=openpmix", "pmi"}).front_ends() == all_but_native);
    CHECK(Job({program("pmix_spawn_app")}, {"pmix=native"}).front_ends() == native);

    for (const auto& [name, option, title] : {std::tuple("ompi4.1", "mpi=mpich", "Open MPI"),
                                              std::tuple("mpich4", "mpi=spectrum", "MPICH"),
                                              std::tuple("impi", "mpi=openmpi", "Intel MPI"),
                                              std::tuple("ompi5", "pmix=off", "Open MPI"),
                                              std::tuple("mpich5", "mpi=mpitrampoline", "MPICH"),
                                              std::tuple("mpich4", "pmi=off", "MPICH")})
        CHECK_THROWS_WITH(Job({probe(name)}, {option}).choice(),
                          Contains(option) && Contains(title));
    CHECK_THROWS_WITH(Job({"true"}, {"mpi=opnmpi"}).choice(), Contains("did you mean 'openmpi'"));
}

TEST_CASE("the native client goes first, and only into programs that may need it") {
    check_has(Job({probe("ompi5")}).with_x("LD_PRELOAD", "libm.so.6").environment(),
              {"LD_PRELOAD=" + client + ":libm.so.6", "LD_LIBRARY_PATH"});
    check_has(Job({probe("mpich4")}).environment(), {"LD_PRELOAD=" + client}); // for crashes
    check_has(Job({probe("mpich4")}, {"stacks=off"}).environment(), {"LD_PRELOAD"});
    check_has(Job({"env"}, {"mpi=mpich"}).environment(), {"LD_PRELOAD=" + client});
    check_has(Job({"env"}, {"pmix=openpmix"}).environment(), {"LD_PRELOAD"});
}

TEST_CASE("an outer launcher's identity goes, and tunings stay") {
    const Environment kept{{"OMPI_MCA_btl", "self"}, {"PMIX_MCA_gds", "hash"},
                           {"JOBSHELL_CONFIG", "c"}, {"SLURM_JOB_ID", "1"},
                           {"PAMI_X", "1"},          {"I_MPI_FABRICS", "shm"}};
    Job job({"true"}, {"mpi=none"});
    job.inheriting(kept).inheriting(
        {{"LD_PRELOAD", client + " libm.so.6"}, {"LD_AUDIT", "/p/libjobshell-trace.so"}});
    for (const char* name :
         {"PMIX_RANK", "PMIX_SERVER_URI41", "PMI_PORT", "PMI_[", "HYDI_CONTROL_FD", "JOBSHELL_RANK",
          "OMPI_MCA_orte_launch", "OMPI_MCA_pmix", "OMPI_COMM_WORLD_RANK", "JSM_NAMESPACE_RANK",
          "SLURM_PROCID", "SLURM_NODEID", "PBS_NODENUM", "OMPI_MCA_btl_vader_backing_directory",
          "OMPI_PARENT_PORT"})
        job.inheriting({{name, "stale"}});
    Environment expected = kept;
    expected["LD_PRELOAD"] = "libm.so.6";
    CHECK(job.environment() == expected);

    check_has(Job({"true"}).inheriting({{"I_MPI_PMI_LIBRARY", "libpmi.so"}}).environment(),
              {"I_MPI_PMI_LIBRARY", "MPIR_CVAR_PMI_VERSION=1", "OMPI_MCA_schizo=ompi",
               "OMPI_MCA_btl_vader_backing_directory=/s", "OMPI_MCA_mpi_yield_when_idle"});
}

TEST_CASE("under an outer launcher, spectrum starts from a clean slate") {
    Job job({"true"}, {"mpi=spectrum"});
    job.inheriting({{"OMPI_MCA_btl", "x"}, {"JSM_X", "x"}, {"PMIX_MCA_gds", "x"}, {"PAMI_X", "x"}});
    job.inheriting({{"JSM_NAMESPACE_RANK", "9"}});
    job.with_x("JSM_BACK", "x").with_x("OMPI_COMM_WORLD_RANK", "stale");
    check_has(job.environment(),
              {"OMPI_MCA_btl", "JSM_X", "PMIX_MCA_gds", "PAMI_X=x", "JSM_BACK=x", "OMPI_MCA_pml",
               "OMPI_COMM_WORLD_RANK=5", "OMPI_COMM_WORLD_SIZE=8", "OMPI_COMM_WORLD_LOCAL_RANK=1",
               "OMPI_COMM_WORLD_LOCAL_SIZE=4", "OMPI_COMM_WORLD_NODE_RANK=1",
               "JSM_NAMESPACE_RANK=5", "JSM_NAMESPACE_SIZE=8", "JSM_NAMESPACE_LOCAL_RANK=1",
               "JSM_NAMESPACE_LOCAL_SIZE=4"});
    CHECK(job.app().limits.at(0).resource == RLIMIT_STACK);
    CHECK(job.app().limits.at(0).soft == 10485760);
    CHECK(Job({"true", "true"}, {"mpi=spectrum"}).choice().warnings.size() == 1);
}

TEST_CASE("spectrum is implied behind a script, and keeps the user's tunings") {
    const std::string root = program("spectrum");
    const Environment loaded = GENERATE_REF(Environment{{"MPI_ROOT", root}},
                                            Environment{{"LD_LIBRARY_PATH", root + "/lib"}});
    Job job({"true"});
    job.inheriting(loaded).inheriting({{"OMPI_MCA_io", "romio321"},
                                       {"PMIX_MCA_gds", "x"},
                                       {"OMPI_MCA_mpi_leave_pinned", "0"},
                                       {"OMPI_LD_PRELOAD_PREPEND", "/first.so"},
                                       {"OMPI_LD_PRELOAD_POSTPEND", "/last.so"}});
    CHECK(job.app().personality == "spectrum");
    CHECK(job.front_ends() == catch_all);
    check_has(
        job.environment(),
        {"OMPI_MCA_pml=pami", "OMPI_MCA_io=romio321", "PMIX_MCA_gds=x",
         "OMPI_MCA_mpi_leave_pinned=0", "OMPI_MCA_pmix=^s1,s2,cray,flux,isolated",
         "MPIR_CVAR_PMI_VERSION=1", "OMPI_MCA_coll_hcoll_priority=-1",
         "LD_PRELOAD=" + client + ":/first.so:" + root + "/lib/libpami_cudahook.so:/last.so"});
    check_has(job.with_x("OMPI_MCA_coll_hcoll_enable", "1").environment(),
              {"OMPI_MCA_coll_hcoll_priority"});
    check_has(job.inheriting({{"OMPI_MCA_pml", "ob1"}}).environment(),
              {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl"});
    CHECK(Job({probe("mpich4")}).inheriting(loaded).app().personality == "mpich");
    CHECK(Job({program("pami_app")}).app().personality == "spectrum");
}

TEST_CASE("an MPI is known behind the standard ABI's name, and in Open MPI 6's two libraries") {
    CHECK(Job({program("mpich_abi_app")}).app().personality == "mpich");
    CHECK(Job({program("open_mpi_6_app")}).app().personality == "openmpi");
    CHECK_THROWS_WITH(Job({program("mpich_abi_app")}).with_prefix(mpi("ompi5").prefix).choice(),
                      Contains("has no libmpi_abi.so.1"));
}

TEST_CASE("spectrum finds its root and applies a transport's recipe") {
    Sandbox box;
    box.write("r/lib/pami_490/libpami.so.3", "");
    const std::string other = box.path("r");
    const std::string root = program("spectrum");
    const std::string hook = root + "/lib/libpami_cudahook.so";
    const auto environment = [&](const Words& options) {
        return Job({program("spectrum_app")}, options)
            .inheriting({{"MPI_ROOT", other}})
            .environment();
    };
    check_has(environment({}),
              {"MPI_ROOT=" + root, "OPAL_PREFIX=" + root, "OPAL_LIBDIR=" + root + "/lib",
               "OMPI_MCA_pml=pami", "OMPI_MCA_osc=pami", "OMPI_MCA_btl=self",
               "LD_LIBRARY_PATH=" + root + "/lib/pami_port:" + root + "/lib",
               "LD_PRELOAD=" + client + ":" + hook, "OMPI_MCA_pml_pami_enable_cuda"});
    check_has(environment({"spectrum.root=" + other + "/", "spectrum.pami-dir=pami_490"}),
              {"MPI_ROOT=" + other, "OMPI_MCA_pml=pami", "LD_PRELOAD=" + client});
    check_has(environment({"spectrum.transport=yalla"}),
              {"OMPI_MCA_pml=yalla", "OMPI_MCA_osc=pt2pt", "OPAL_PREFIX"});
    check_has(environment({"spectrum.transport=ucx"}), {"OMPI_MCA_pml=ucx"});
    check_has(environment({"spectrum.transport=tcp"}), {"OMPI_MCA_pml=ob1"});
    check_has(environment({"spectrum.gpu"}), {"OMPI_MCA_pml_pami_enable_cuda=1"});
    check_has(environment({"spectrum.gpu-hook=off"}), {"LD_PRELOAD=" + client});
    check_has(Job({"true"}, {"mpi=spectrum"}).inheriting({{"MPI_ROOT", root}}).environment(),
              {"OMPI_MCA_pml=pami"});
    check_has(Job({"true"}, {"mpi=spectrum"}).inheriting({{"MPI_ROOT", other}}).environment(),
              {"OMPI_MCA_pml", "LD_LIBRARY_PATH"});
    CHECK_THROWS_WITH(environment({"spectrum.root=/absent"}), Contains("/absent"));
    CHECK_THROWS_WITH(environment({"spectrum.root=" + other, "spectrum.transport=pami"}),
                      Contains("pami_port"));
}

TEST_CASE("--prefix is checked against what the loader will pick") {
    const std::string other = program("prefixes/other");
    for (const char* name : {"runpath_app", "neither_app"}) {
        Job job({program(name)});
        job.inheriting({{"PATH", "/bin"}}).with_prefix(other);
        CHECK(job.app().mpi_library == other + "/lib/libmpi.so.40");
        check_has(job.environment(), {"PATH=" + other + "/bin:/bin", "OPAL_PREFIX=" + other,
                                      "LD_LIBRARY_PATH=" + other + "/lib"});
    }
    Job rpath({program("rpath_app")});
    CHECK_THROWS_WITH(rpath.with_prefix(other).choice(), Contains("built/lib/libmpi.so.40") &&
                                                             Contains("DT_RPATH") &&
                                                             Contains("-Wl,--enable-new-dtags"));
    CHECK(rpath.with_prefix(program("prefixes/built")).app().library_rule == "DT_RPATH");
    CHECK_THROWS_WITH(Job({probe("mpich4")}).with_prefix(other).choice(),
                      Contains("has no libmpich.so.12"));
    CHECK_THROWS_WITH(Job({"true"}).with_prefix("/absent").choice(), Contains("no such directory"));
    check_has(Job({probe("mpich4")}).with_prefix("/usr").environment(), {"OPAL_PREFIX"});
}

TEST_CASE("MPItrampoline counts as the MPI that it wraps") {
    const std::string app = program("trampoline_app");
    CHECK(Job({app}, {wrapper_option("ompi4.1")}).front_ends() == native);
    CHECK(Job({app}, {wrapper_option("mpich4")}).app().personality == "mpitrampoline");
    check_has(Job({app}, {wrapper_option("mpich4")}).environment(), {"MPITRAMPOLINE_PRELOAD"});
    CHECK(Job({app})
              .inheriting({{"MPITRAMPOLINE_LIB", "@MPITRAMPOLINE_DIR@/mpich4/libmpiwrapper.so"}})
              .front_ends() == pmi);

    const std::string hidden = mpi("ompi5").prefix + "/lib";
    Environment environment =
        Job({app}, {wrapper_option("ompi5"), "mpitrampoline.path=/absent:" + hidden}).environment();
    check_has(environment, {"LD_LIBRARY_PATH", "OMPI_MCA_ess=pmi"});
    CHECK(environment["MPITRAMPOLINE_PRELOAD"] == hidden + "/libmpi.so.40");

    CHECK_THROWS_WITH(Job({app}).choice(), Contains("MPITRAMPOLINE_LIB"));
    CHECK_THROWS_WITH(Job({app}, {wrapper_option("absent")}).choice(), Contains("absent/libmpi"));
    CHECK_THROWS_WITH(Job({app}, {wrapper_option("mpich5")}).choice(),
                      Contains("libmpi.so.12") && Contains("mpitrampoline.path"));
    CHECK_THROWS_WITH(Job({app}, {wrapper_option("mpich4"), "mpi=openmpi"}).choice(),
                      Contains("wraps MPICH"));
}

TEST_CASE("a site's personality builds on another") {
    const std::string config = R"(
        [personality.openmpi]
        default = { OMPI_MCA_hwloc_base_binding_policy = "core", THREADS = 1 }
        [personality.base]
        extends = "openmpi"
        unset = ["OLD_*", "OMPI_MCA_ess", "OMPI_UNIVERSE_*"]
        set = { WHO = "base", R = "{{rank}}/{{shmdir}}", X = "site" }
        rlimit = { stack = "1M" }
        [personality.site]
        extends = "base"
        detect = ["libopen-pal.so.8*"]
        set = { WHO = "site" }
        default = { THREADS = 2, MINE = "no" }
        prepend = { P = ["/a", "/b"] }
        rlimit = { stack = "2M" }
        [personality.bare]
        set = { WHO = "bare" })";
    Job job({probe("ompi5")});
    job.with_config(config).inheriting({{"OLD_1", "1"}, {"MINE", "yes"}});
    job.with_x("X", "user").with_x("P", "/x");
    CHECK(job.app().personality == "site");
    CHECK(job.app().limits.size() == 1);
    CHECK(job.app().limits.at(0).soft == 2 << 20);
    CHECK(job.app().limits.at(0).origin == "personality site, site.toml:15");
    check_has(job.environment(),
              {"WHO=site", "R=5/{{shmdir}}", "X=user", "THREADS=2", "MINE=yes", "P=/a:/b:/x",
               "OLD_1", "OMPI_MCA_ess", "OMPI_UNIVERSE_SIZE", "OMPI_MCA_schizo=ompi",
               "OMPI_MCA_hwloc_base_binding_policy=core"});

    check_has(Job({probe("ompi4.1")}).with_config(config).environment(), {"THREADS=1", "WHO"});
    check_has(Job({probe("mpich4")}, {"mpi=bare"}).with_config(config).environment(),
              {"WHO=bare", "MPIR_CVAR_PMI_VERSION=1", "THREADS"});
    CHECK_THROWS_WITH(Job({probe("mpich4")}, {"mpi=site"}).with_config(config).choice(),
                      Contains("extends openmpi") && Contains("MPICH"));

    const std::string lib = program("prefixes/other/lib");
    CHECK(Job({program("neither_app")}, {"mpi=s"})
              .with_config("personality.s.prepend.LD_LIBRARY_PATH = '" + lib + "'")
              .app()
              .mpi_library == lib + "/libmpi.so.40");
}

TEST_CASE("behind a wrapper, a site's tables give each MPI its own variables and no more") {
    Job job({"env"});
    job.inheriting({{"OMPI_MCA_old", "1"}, {"OTHER", "1"}}).with_config(R"(
        [personality.openmpi]
        set = { OMPI_MCA_btl = "self,tcp", UCX_TLS = "sm" }
        unset = ["OMPI_MCA_o*d", "O*"]
        rlimit = { stack = "1M" }
        [personality.intel]
        default = { I_MPI_FABRICS = "shm" })");
    check_has(job.environment(),
              {"OMPI_MCA_btl=self,tcp", "I_MPI_FABRICS=shm", "OMPI_MCA_old", "UCX_TLS", "OTHER=1"});
    CHECK(job.app().limits.empty());
    CHECK_THAT(job.app().why, Contains("left out of [personality.openmpi]") &&
                                  Contains("UCX_TLS") && Contains("O*") &&
                                  Contains("rlimit.stack") && !Contains("intel"));
}

TEST_CASE("ULFM is set up where the MPI may have it, and refused elsewhere") {
    const auto with_ulfm = [](const std::string& name) {
        Job job({name});
        job.facts.fault_tolerant = true;
        return job.environment();
    };
    check_has(with_ulfm(probe("ompi5")), {"OMPI_MCA_mpi_ft_enable=1"});
    check_has(with_ulfm("env"), {"OMPI_MCA_mpi_ft_enable=1"});
    check_has(Job({probe("ompi5")}).environment(), {"OMPI_MCA_mpi_ft_enable"});
    CHECK_THROWS_WITH(with_ulfm(probe("ompi4.1")), Contains("--with-ft ulfm"));
    CHECK_THROWS_WITH(with_ulfm(probe("mpich5")), Contains("--with-ft ulfm") && Contains("MPICH"));
}

TEST_CASE("only a job that is all MPICH is offered a topology file") {
    CHECK(Job({probe("mpich4"), probe("mpich5")}).choice().offers_topology_file);
    CHECK(!Job({probe("mpich4"), probe("impi")}).choice().offers_topology_file);
    CHECK(!Job({probe("impi")}, {"mpi=mpich"}).choice().offers_topology_file);
    CHECK(!Job({"env"}, {"mpi=mpich"}).choice().offers_topology_file);
}

TEST_CASE("the trace report puts what went wrong first, and says each thing once") {
    const std::string lines = "call\tPMIx_Get\tserved\nkey\tpmix.x\tmissing\nrubbish\n\t\t\n"
                              "open\t/libpami.so\tlibpmix.so\nseek\t/libpami.so\tPMIx_Get\n"
                              "dlsym\t/libpami.so\tPMIx_Get\nseek\t/libpami.so\tPMIx_\x1bNew\n"
                              "call\tPMIx_Spawn\trefused\nload\t/libpmix.so.2\t-\n";
    CHECK(trace_report(lines + lines + "call\tPMIx_Cut\tserved") ==
          R"(jobshell PMIx trace, version 1

Calls refused
  PMIx_Spawn

Keys missing
  pmix.x

Symbols missing
  PMIx_\x1bNew, for /libpami.so

Objects that use PMIx
  /libpami.so
    opened     libpmix.so
    looked up  PMIx_Get

PMIx libraries loaded
  /libpmix.so.2

Calls served
  PMIx_Get

Calls forwarded to the program's own libpmix
  none

Keys found
  none
)");
    CHECK_THAT(trace_report("start\t/app\t-\n"), Contains("No task used the native client"));
    CHECK_THAT(trace_report(""), Contains("Nothing was recorded"));
}
