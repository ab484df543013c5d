#pragma once

#include "bench/launcher.hpp"

#include <map>

namespace jobshell::bench {

// What the ranks run. The files made for that live as long as this does.
class Programs {
public:
    // Files that other hosts must see go under the working directory, the rest under TMPDIR.
    explicit Programs(bool for_other_hosts);
    ~Programs();
    Programs(const Programs&) = delete;
    Programs& operator=(const Programs&) = delete;

    // Compiles the hello with this launcher's MPI. Gives what went wrong, if anything.
    std::optional<std::string> build_hello(const Launcher& launcher, Environment environment,
                                           Runner& runner);

    std::vector<std::string> words(const Case& what, Side side, Duration budget) const;

    // For launchers' temporary files on this machine, which one that is killed leaves behind.
    const std::string& temporary_directory() const { return temporary_; }

private:
    std::string temporary_;
    std::string binaries_;
    std::map<std::string, std::string> hello_of_mpi_;
};

} // namespace jobshell::bench
