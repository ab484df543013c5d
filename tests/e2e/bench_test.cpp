#include "harness/sandbox.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>

using namespace jobshell::test;

namespace {

const Words bench{"jobshell-bench", "--turns=1", "--budget=5ms", "--json=out.json"};
const Words patient_bench = bench + Words{"--time-limit=100s"};

// "WORK LAUNCHER STATUS" for each result, with "timed" added if it has a median.
Words outcomes(const Sandbox& box) {
    const auto report = nlohmann::json::parse(box.read("out.json"));
    CHECK(report["version"] == 1);
    Words found;
    for (const auto& what : report["cases"])
        for (const auto& result : what["results"]) {
            const bool timed = !result["seconds"].is_null() && result["seconds"]["median"] > 0;
            found.push_back(what.value("work", "") + " " + result.value("launcher", "") + " " +
                            result.value("status", "") + (timed ? " timed" : ""));
        }
    return found;
}

size_t count_timed(const Words& results) {
    return std::count_if(results.begin(), results.end(),
                         [](const std::string& result) { return result.ends_with(" ok timed"); });
}

// Beside Debian's two MPIs, whatever else is installed.
void offer_only(Sandbox& box, const Words& peers) {
    box.environment["JOBSHELL_PEERS"] = box.path("peers");
    std::filesystem::create_directory(box.path("peers"));
    for (const std::string& name : peers)
        std::filesystem::create_directory_symlink(mpi(name).prefix, box.path("peers/" + name));
}

} // namespace

TEST_CASE("the benchmark times each work under each front end") {
    Sandbox box;
    const Result result =
        box.run(patient_bench + Words{"--only=jobshell*,floor", "--ranks=3", "--jobs=7",
                                      "--bytes=3000", "--svg=out.svg"});
    CHECK(result.status == 0);
    CHECK(outcomes(box) ==
          Words{"init jobshell-native ok timed", "init jobshell-openpmix ok timed",
                "init jobshell-pmi ok timed", "init jobshell-wrapped ok timed",
                "fence jobshell-native ok timed", "fence jobshell-openpmix ok timed",
                "fence jobshell-pmi ok timed", "fence jobshell-wrapped ok timed",
                "fence floor ok timed", "modex jobshell-native ok timed",
                "modex jobshell-openpmix ok timed", "modex jobshell-pmi ok timed",
                "modex jobshell-wrapped ok timed", "true jobshell ok timed",
                "true jobshell-none ok timed", "output jobshell ok timed",
                "spawn jobshell ok timed", "sweep jobshell-pool ok timed", "sweep floor ok timed"});
    CHECK_THAT(result.err, Contains("[2/7] fence, 3 ranks"));
    CHECK_THAT(result.out, Contains("Summary") && Contains("MB/s"));
    CHECK(box.run({"xmllint", "--noout", "out.svg"}).status == 0);
    CHECK(box.leftovers() == "");
}

TEST_CASE("the benchmark runs beside Open MPI's launchers and Hydra", "[mpi]") {
    Sandbox box;
    offer_only(box, {"ompi5", "mpich5"});
    const Result result = box.run(
        patient_bench + Words{"--only=jobshell,jobshell-native,openmpi-4.1*,openmpi-5*,hydra*",
                              "--works=fence,modex,hello,latency", "--ranks=2", "--bytes=3000"});
    CHECK(result.status == 0);
    CHECK(count_timed(outcomes(box)) == 5 + 5 + 2 * 4 * 2);
}

TEST_CASE("the benchmark times a spawn beside Open MPI's launcher, and finds prun", "[mpi]") {
    Sandbox box;
    offer_only(box, {"ompi5"});
    box.run(patient_bench +
            Words{"--only=jobshell,openmpi-4.1*", "--works=spawn,mpi-spawn", "--ranks=2"});
    CHECK(count_timed(outcomes(box)) == 4);
    CHECK_THAT(box.run({"jobshell-bench", "--list"}).out, Contains("\nprun "));
}

TEST_CASE("the benchmark runs across hosts, and under srun in an allocation", "[cluster][mpi]") {
    Sandbox box;
    offer_only(box, {});
    const Result result =
        box.run(Words{"salloc", "--nodes=2", "--exclusive", "--nodelist=n1,n2"} + patient_bench +
                Words{"--only=jobshell-*,openmpi-4.1*,hydra-4*,srun-pmi2,floor",
                      "--works=fence,modex", "--hosts=n1,n2", "--ranks=3"});
    CHECK(result.status == 0);
    CHECK(count_timed(outcomes(box)) == 2 * 7 + 1);
}

TEST_CASE("a peer that hangs is reported and ended, with all that it started") {
    Sandbox box;
    box.script("stuck", R"(trap '' TERM; mktemp; setsid sleep 999 & (sleep 999 &); wait)");
    const Result result = box.run(bench + Words{"--launcher=stuck=./stuck", "--only=stuck",
                                                "--works=true", "--ranks=1", "--time-limit=300ms"});
    CHECK(result.status == 0);
    CHECK(outcomes(box) == Words{"true stuck hung"});
    CHECK(box.leftovers() == "");
}

TEST_CASE("an interrupted benchmark leaves nothing") {
    Sandbox box;
    box.script("stuck", "mktemp; touch started; exec sleep 999");
    Process run = box.start(patient_bench +
                            Words{"--launcher=stuck=./stuck", "--only=stuck", "--works=true"});
    run.wait_until([&] { return box.exists("started"); }, "the launcher");
    run.signal(SIGINT);
    CHECK(run.wait().status == 128 + SIGINT);
    CHECK(box.leftovers() == "");
}

TEST_CASE("a peer that does not do the work gets no time") {
    Sandbox box;
    const auto complaint = [&](const std::string& launcher, const std::string& work) {
        const Result result =
            box.run(patient_bench + Words{"--launcher=peer=" + launcher, "--only=peer", "--ranks=2",
                                          "--works=" + work});
        CHECK(outcomes(box) == Words{work + " peer failed"});
        return result.out;
    };
    CHECK_THAT(complaint("no-such-launcher", "true"), Contains("No such file"));
    CHECK_THAT(complaint("env", "init"), Contains("neither PMIx nor PMI-1"));
    CHECK_THAT(complaint("false", "sweep"), Contains("a job failed"));
    CHECK_THAT(complaint("true", "fence"), Contains("reported nothing"));
    CHECK_THAT(complaint("env", "output"), Contains("8000000 bytes of 16000000"));
    CHECK_THAT(complaint("mpiexec.hydra -n 1", "init"), Contains("the job's size is 1"));
    CHECK_THAT(complaint(program("careless_launcher"), "fence"), Contains("did not wait"));
    CHECK_THAT(complaint(program("careless_launcher"), "modex"), Contains("wrong value"));
}

TEST_CASE("the benchmark refuses wrong usage before it measures") {
    Sandbox box;
    const auto [option, complaint] = GENERATE(table<std::string, std::string>({
        {"--only=openmp", "no launcher matches 'openmp'"},
        {"--launcher=/no/mpirun", "/no/mpirun: No such file"},
        {"--launcher=true", "give it as NAME=COMMAND"},
        {"--svg=no/such.svg", "cannot write no/such.svg"},
    }));
    const Result result = box.run({"jobshell-bench", option});
    CHECK(result.status == 125);
    CHECK_THAT(result.err, Contains(complaint) && !Contains("[1/"));
}
