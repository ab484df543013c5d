// Debian's builds of real programs must give under jobshell what they give under mpirun: on four
// ranks of one node and, in the cluster, on four nodes.
#include "harness/sandbox.hpp"

#include <algorithm>

using namespace jobshell::test;

namespace {

const std::string inputs = CHECKOUT_DIR "/tests/applications/";

Words under(Words launcher, const Words& program) {
    if (in_cluster())
        launcher = launcher + Words{"-H", "n1,n2,n3,n4"};
    // Ranks on different nodes of the cluster share CPUs without knowing it.
    return launcher + Words{"-n", "4", "--mca", "mpi_yield_when_idle", "1"} + program;
}

Words lines_that_start(const std::string& text, const Words& starts) {
    Words found = lines(text);
    std::erase_if(found, [&](const std::string& line) {
        return std::none_of(starts.begin(), starts.end(),
                            [&](const std::string& start) { return line.starts_with(start); });
    });
    return found;
}

// Runs the program under both launchers, and gives the chosen lines of output if they agree.
Words agreed_lines(const Words& program, const Words& starts, const std::string& output_file = "") {
    const auto run = [&](const Words& launcher) {
        Sandbox box;
        box.run({"cp", inputs + "hpccinf.txt", "."});
        const Result result = box.run(under(launcher, program));
        REQUIRE(result.status == 0);
        return lines_that_start(output_file.empty() ? result.out : box.read(output_file), starts);
    };
    Words expected = run({mpi("ompi4.1").launcher, "--allow-run-as-root", "--oversubscribe"});
    CHECK(run({"jobshell"}) == expected);
    return expected;
}

} // namespace

TEST_CASE("a LAMMPS melt takes the same course as under mpirun", "[anywhere][mpi]") {
    const Words course = agreed_lines({"lmp", "-in", inputs + "melt.lammps", "-log", "none"},
                                      {"state ", "  1 by 2 by 2 MPI processor grid"});
    REQUIRE(course.size() == 8);
    CHECK_THAT(course.back(), Contains("state 300 "));
}

TEST_CASE("HPC Challenge has the same errors and residuals as under mpirun", "[anywhere][mpi]") {
    const Words summary = agreed_lines({"hpcc"},
                                       {"Success=", "CommWorldProcs=", "HPL_N=", "PTRANS_residual=",
                                        "HPL_RnormI=", "MPIRandomAccess_Errors=", "MPIFFT_maxErr="},
                                       "hpccoutf.txt");
    REQUIRE(summary.size() == 7);
    CHECK(summary[0] == "Success=1");
    CHECK(summary[1] == "CommWorldProcs=4");
}

TEST_CASE("an mpi4py script prints the same as under mpirun", "[anywhere][mpi]") {
    const Words answer = agreed_lines({"/usr/bin/python3", inputs + "primes.py"}, {""});
    REQUIRE(answer.size() == 1);
    CHECK_THAT(answer[0], Contains("2262 primes with sum 21171191") &&
                              Contains(in_cluster() ? "on 4 nodes" : "on 1 nodes"));
}
