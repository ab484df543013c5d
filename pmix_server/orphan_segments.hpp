#pragma once

#include "pmix_server/exchange/namespace.hpp"

namespace jobshell {

// MPICH, Intel MPI and UCX make a file with a random name in /dev/shm, hold it open or mapped, and
// unlink it once the node's ranks have it too. A rank that dies in between leaves it behind, and
// has told nobody the name.
class OrphanSegments {
public:
    // Make it before the job's tasks start.
    explicit OrphanSegments(const Namespace& nspace) : nspace_(nspace) {}

    // If a local rank has ended without finalizing, removes such files if they belong to this user,
    // are newer than the job, and are held by no process. A running job still holds its files.
    void remove() const;

private:
    const Namespace& nspace_;
    std::chrono::system_clock::time_point since_ = std::chrono::system_clock::now();
};

} // namespace jobshell
