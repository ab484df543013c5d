#pragma once

#include "bench/launcher.hpp"

#include <map>

namespace jobshell::bench {

// The programs that the ranks run. Their files are removed when this object is destroyed.
class Programs {
public:
    // Files that other hosts must see go under the working directory, the rest under TMPDIR.
    explicit Programs(bool for_other_hosts);
    ~Programs();
    Programs(const Programs&) = delete;
    Programs& operator=(const Programs&) = delete;

    // Compiles hello.c with this launcher's MPI. Returns the error, if any.
    std::optional<std::string> build_hello(const Launcher& launcher, Environment environment,
                                           Runner& runner);

    std::vector<std::string> words(const Case& what, Side side, Duration budget) const;

    // A local directory for launchers' temporary files, which a killed launcher would leave behind.
    const std::string& temporary_directory() const { return temporary_; }

private:
    std::string temporary_;
    std::string binaries_;
    std::map<std::string, std::string> hello_of_mpi_;
};

} // namespace jobshell::bench
