// jobshell under the names of other launchers, beside those launchers themselves.

#include "harness/job.hpp"
#include "support/text.hpp"

#include <nlohmann/json.hpp>

#include <random>

namespace jobshell::test {
namespace {

struct Machine {
    const char* description;
    int cpus;
};

constexpr Machine machines[] = {
    {"pack:2 numa:2 l3:1 core:2 pu:2", 16},
    {"pack:2 [numa] l3:2 core:3 pu:1", 12},
    {"pack:2 [numa] l3:1 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)", 16}};

std::string named(const std::string& name) {
    return build_dir() + "/lib/jobshell/bin/" + name;
}

// Stands in for ssh, and runs the command here.
std::string write_agent(const Sandbox& box) {
    return box.script("agent", R"(while [[ $1 == -* ]]; do shift; done
                                  export AGENT_HOST=$1 TMPDIR=$TMPDIR/$1
                                  mkdir -p "$TMPDIR"; shift; exec sh -c "$*")");
}

// Random options. The hosts are loopback addresses, so no launcher looks a name up.
class Dice {
public:
    explicit Dice(unsigned seed) : random_(seed) {}

    bool chance(unsigned percent) { return random_() % 100 < percent; }
    std::string up_to(unsigned most) { return std::to_string(1 + random_() % most); }
    std::string one_of(std::string_view choices) {
        const Words words = split(choices, '|');
        return words[random_() % words.size()];
    }
    std::string maybe(unsigned percent, const std::string& flag, std::string_view choices) {
        return chance(percent) ? " " + flag + " " + one_of(choices) : "";
    }

private:
    std::mt19937 random_;
};

std::string open_mpi_options(Dice& dice) {
    std::string options = "-n " + dice.up_to(8);
    options += dice.maybe(40, "-H", "127.1.0.1:4,127.1.0.2:4|127.1.0.1:2,127.1.0.2:6");
    options += dice.maybe(80, "--map-by",
                          "slot|node|core|socket|numa|l3cache|hwthread|slot:PE=2|socket:PE=2|"
                          "node:PE=3|socket:span|numa:span|ppr:2:socket|ppr:3:node|ppr:1:numa|"
                          "ppr:2:socket:PE=2");
    options += dice.maybe(30, "--rank-by", "slot|node|core|socket|socket:span|socket:fill");
    options +=
        dice.maybe(45, "--bind-to", "none|hwthread|core|socket|numa|l3cache|core:overload-allowed");
    return options + (dice.chance(15) ? " --use-hwthread-cpus" : "");
}

std::string hydra_options(Dice& dice) {
    const std::string objects = "core|core:2|core:3|socket|numa|numa:2|hwthread|hwthread:3|l3cache";
    std::string options = "-n " + dice.up_to(10);
    options += dice.maybe(60, "-hosts", "127.1.0.1,127.1.0.2|127.1.0.1:3,127.1.0.2:2,127.1.0.3");
    options += dice.maybe(30, "-ppn", "1|2|3");
    options +=
        dice.maybe(90, dice.chance(20) ? "-binding" : "-bind-to", objects + "|rr|user:0+2,1,4-6");
    return options + dice.maybe(40, "-map-by", objects);
}

std::string intel_options(Dice& dice) {
    const std::string tasks = "-genv OMP_NUM_THREADS 2 -n " + dice.up_to(6);
    if (dice.chance(40))
        return tasks + " -genv I_MPI_PIN_DOMAIN core -genv I_MPI_PIN_ORDER " +
               dice.one_of("spread|scatter");
    return tasks + dice.maybe(100, "-genv I_MPI_PIN_DOMAIN", "core|socket|numa|omp|2|node");
}

std::string place_text(int rank, const std::string& host, const std::string& cpus) {
    return std::to_string(rank) + " " + (host.starts_with("127.1.") ? host : "here") + " " + cpus;
}

// Empty if the launcher refuses.
std::set<std::string> real_places(const Words& launcher, const Words& options,
                                  const Machine& machine) {
    Sandbox box;
    box.environment.insert({{"HWLOC_SYNTHETIC", machine.description},
                            {"HWLOC_THISSYSTEM", "1"},
                            {"AFFINITY_CPUS", std::to_string(machine.cpus)},
                            {"AFFINITY_DIR", box.path()},
                            {"OMPI_MCA_plm_rsh_agent", write_agent(box)}});
    const Result result = box.run(Words{"env", "LD_PRELOAD=" + program("libpretend_affinity.so")} +
                                  launcher + options + Words{program("show_place")});
    std::set<std::string> places;
    for (const std::string& line : result.status == 0 ? lines(result.out) : Words()) {
        const Words fields = split(line, ' ');
        places.insert(place_text(std::stoi(fields.at(0)), fields.at(1), fields.at(2)));
    }
    return places;
}

std::set<std::string> planned_places(const std::string& name, const Words& options,
                                     const Machine& machine) {
    Sandbox box;
    box.environment["HWLOC_SYNTHETIC"] = machine.description;
    const Result result = box.run(Words{named(name), "--dry-run=json", "--report-bindings"} +
                                  options + Words{"true"});
    INFO(result.err);
    REQUIRE(result.status == 0);
    const auto plan = nlohmann::json::parse(result.out);
    std::vector<std::string> cpus(plan["size"], "0-" + std::to_string(machine.cpus - 1));
    for (const auto& task : plan["placement"])
        if (!task["cpus"].is_null())
            cpus.at(task["rank"]) = task["cpus"];
    std::set<std::string> places;
    for (const auto& node : plan["nodes"])
        for (const int rank : node["ranks"])
            places.insert(place_text(rank, node["host"], cpus.at(rank)));
    return places;
}

// Whatever the real launcher runs, jobshell must place alike.
void compare(const std::string& name, const Words& launcher, std::string (*options_of)(Dice&),
             int trials) {
    Dice dice(13);
    int compared = 0;
    for (int trial = 0; trial < trials; ++trial) {
        const Machine& machine = machines[trial % std::size(machines)];
        const std::string options = options_of(dice);
        INFO(options << " on " << machine.description);
        const auto expected = real_places(launcher, split(options, ' '), machine);
        if (expected.empty())
            continue;
        CHECK(planned_places(name, split(options, ' '), machine) == expected);
        ++compared;
    }
    CHECK(compared > trials / 2);
}

} // namespace

TEST_CASE("as mpirun, ranks get the hosts and CPUs that Open MPI 4.1 gives them", "[mpi]") {
    compare("mpirun", {mpi("ompi4.1").launcher, "--allow-run-as-root", "--do-not-resolve"},
            open_mpi_options, 45);
}

TEST_CASE("as mpiexec.hydra, ranks get the hosts and CPUs that the Hydras give them", "[mpi]") {
    compare("mpiexec.hydra", {mpi("mpich4").launcher, "-launcher", "fork"}, hydra_options, 45);
    compare("mpiexec.hydra", {mpi("impi").prefix + "/bin/mpiexec.hydra"}, intel_options, 24);
}

TEST_CASE("each name has its family's version, help and labels") {
    Sandbox box;
    const auto [name, family, flag, label] =
        GENERATE(table<std::string, std::string, std::string, std::string>(
            {{"mpirun", "Open MPI", "--output=tag", "[1,0]<stdout>:"},
             {"mpiexec.hydra", "HYDRA", "-l", "[0] "},
             {"jsrun", "Job Step Manager", "-eprepended", "0: "}}));
    CHECK_THAT(box.run({named(name), "--version"}).out, Contains(family) && Contains("jobshell"));
    CHECK_THAT(box.run({named(name), "--help"}).out, Catch::StartsWith("Usage: " + name));
    CHECK(box.run({named(name), "-n", "1", flag, "echo", "hi"}).out == label + "hi\n");
}

TEST_CASE("mpirun's parameters say which exits are failures") {
    Sandbox box;
    const Words tolerant{named("mpirun"), "-n", "2", "--mca", "orte_abort_on_non_zero_status", "0"};
    CHECK(box.run(tolerant + Words{"sh", "-c", "exit 3"}).status == 0);
    CHECK(box.run(tolerant + Words{"sh", "-c", "kill -KILL $$"}).status == 137);
}

TEST_CASE("a rank may leave without MPI_Finalize if mpirun's parameter allows it") {
    Job job(FrontEnd::native);
    const std::string steps = "init fence 0:exit=0 await=go finalize";
    Process tolerant =
        job.start(job.acting(2, steps, {"--mca", "orte_allowed_exit_without_sync", "1"}));
    CHECK(job.act(2, steps).status == 1); // by then the first would have been ended too
    job.write("go", "");
    CHECK(tolerant.wait().status == 0);
}

TEST_CASE("as mpirun, Open MPI's help messages come once, with a count", "[mpi]") {
    Sandbox box;
    const auto errors = [&](const std::string& aggregates) {
        return box
            .run(Words{named("mpirun")} +
                 split("-n 3 --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include "
                       "127.255.255.0/24,lo --mca orte_base_help_aggregate " +
                           aggregates,
                       ' ') +
                 Words{mpi("ompi4.1").program()})
            .err;
    };
    const auto warnings = [](const std::string& text) {
        return std::ranges::count_if(
            lines(text), [](const std::string& line) { return line.starts_with("WARNING"); });
    };
    const std::string merged = errors("1");
    CHECK(warnings(merged) == 1);
    CHECK_THAT(merged, Contains("2 more of the message 'WARNING: An invalid value"));
    CHECK(warnings(errors("0")) == 3);
}

TEST_CASE("a task on this machine can read <(...), and holds no such descriptor unasked") {
    Sandbox box;
    const std::string start = named("mpiexec.hydra") + " -n 1 ";
    CHECK(box.run({"bash", "-c", start + "cat <(echo piped)"}).out == "piped\n");
    CHECK(box.run({"bash", "-c", start + "bash -c ': >&7' 7> held"}).status == 1);
}

TEST_CASE("a display that ssh forwards to this machine is not named on others") {
    Sandbox box;
    const auto [here, there] =
        GENERATE(table<std::string, std::string>({{"localhost:10.0", ""}, {"desk:0", "desk:0"}}));
    box.environment["DISPLAY"] = here;
    const std::string agent =
        box.script("login", "unset DISPLAY; exec " + write_agent(box) + R"( "$@")");
    const Result result = box.run({named("mpiexec.hydra"), "-launcher-exec", agent, "-hosts",
                                   "localhost,127.1.0.1", "-l", "sh", "-c", "echo =$DISPLAY"});
    CHECK(sorted_lines(result.out) == Words{"[0] =" + here, "[1] =" + there});
}

TEST_CASE("output goes to the files that each launcher names") {
    Sandbox box;
    const Words task{"sh", "-c", "echo out; echo err >&2"};
    CHECK(box.run(Words{named("mpirun"), "-n", "1", "--output-filename", "d"} + task).out ==
          "out\n");
    CHECK(box.read("d/1/rank.0/stderr") == "err\n");
    CHECK(box.run(Words{named("mpirun"), "-n", "1", "--merge-stderr-to-stdout"} + task).out ==
          "out\nerr\n");
    CHECK(
        box.run(Words{named("mpiexec.hydra"), "-n", "2", "-outfile-pattern", "o.%r"} + task).out ==
        "");
    CHECK(box.read("o.1") == "out\n");
    box.run(Words{named("jsrun"), "-n1", "-e", "individual", "-o", "j.%t", "-k", "k"} + task);
    CHECK(box.read("j.0") + box.read("k.0") == "out\nerr\n");
    CHECK_THAT(box.jobshell({"--output", "tag", "echo", "hi"}).err, Contains("writes a file"));
    CHECK(box.read("tag") == "hi\n");
}

TEST_CASE("what a task prints just before it crashes is shown") {
    Sandbox box;
    CHECK(box.jobshell({"python3", "-c", "import os; print('step 1'); os.abort()"}).out ==
          "step 1\n");
    CHECK(box.run({named("mpirun"), "-n", "1", "test", "-t", "1"}).status == 0);
}

TEST_CASE("tasks learn their cores, and hear of threads that would share one") {
    Sandbox box;
    box.environment["HWLOC_SYNTHETIC"] = "pack:2 core:4 pu:4";
    const Words show{"sh", "-c", "echo $OMP_NUM_THREADS $OMP_PLACES"};
    CHECK(sorted_lines(
              box.run(Words{named("jsrun"), "-n1", "-a2", "-c4", "-bpacked:2"} + show).out) ==
          Words{"8 {0:4},{4:4}", "8 {8:4},{12:4}"});
    const Words threads{"-n", "2", "-x", "OMP_NUM_THREADS={{cores}}"};
    CHECK(box.jobshell(threads + show).out == "4\n4\n");

    box.environment["OMP_PROC_BIND"] = "true";
    CHECK_THAT(box.jobshell(threads + show).err, Contains("--cores-per-task"));
    const Result bound = box.jobshell(threads + Words{"-c", "3", "--report-bindings"} + show);
    CHECK(bound.out == "3\n3\n");
    CHECK(lines(bound.err).size() == 2);
    CHECK_THAT(bound.err, Contains("CPUs 16-27 (cores 4-6)"));
}

TEST_CASE("a program is found by -path, and --membind reaches the kernel") {
    Sandbox box;
    box.script("elsewhere/app", "head -1 /proc/self/numa_maps");
    CHECK_THAT(box.jobshell({"-path", "elsewhere", "--membind", "interleave", "app"}).out,
               Contains("interleave"));
    CHECK_THAT(box.jobshell({"--membind", "local", "elsewhere/app"}).out, Contains("bind:"));
}

} // namespace jobshell::test
