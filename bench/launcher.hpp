#pragma once

#include "bench/results.hpp"
#include "bench/runner.hpp"

namespace jobshell::bench {

// A way to start the ranks of a case.
struct Launcher {
    enum class Family { jobshell, open_mpi, prun, hydra, slurm, given, floor };

    std::string name;
    Family family = Family::given;
    std::vector<std::string> words;
    std::vector<Work> works;          // empty if the launcher supports every workload
    std::string mpi_compiler;         // the compiler wrapper of the launcher's MPI
    std::vector<std::string> wrapper; // goes before the program

    Side side() const;
    bool takes_part_in(const Case& what, const Environment& environment) const;
    Command command(const Case& what, const std::vector<std::string>& program,
                    Environment environment) const;

private:
    std::vector<std::string> job_words(const Case& what, const Environment& environment) const;
    std::vector<std::string> sweep_words(const Case& what, const std::vector<std::string>& driver,
                                         const Environment& environment) const;
};

// The jobshell that was installed with this benchmark.
std::string jobshell_path();

} // namespace jobshell::bench
