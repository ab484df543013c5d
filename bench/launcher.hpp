#pragma once

#include "bench/results.hpp"
#include "bench/runner.hpp"

namespace jobshell::bench {

// A way to start the ranks of a case.
struct Launcher {
    enum class Family { jobshell, open_mpi, hydra, slurm, given, floor };

    std::string name;
    Family family = Family::given;
    std::vector<std::string> words;
    std::vector<Work> works;  // none for all
    std::string mpi_compiler; // of the MPI that it came with

    Side side() const;
    bool takes_part_in(const Case& what, const Environment& environment) const;
    Command command(const Case& what, const std::vector<std::string>& program,
                    Environment environment) const;
};

} // namespace jobshell::bench
