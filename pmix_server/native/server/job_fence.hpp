#pragma once

#include "pmix_server/native/server/values.hpp"

namespace jobshell::native {

// The shell's part in whole-job fences. On one node it only looks on; on several, the last local
// rank rings its bell, and it releases the ranks when the other nodes are in too.
class JobFence {
public:
    JobFence(Namespace& nspace, SharedMemory& memory, Values& values, Callback on_bell);

    int bell() const { return bell_.get(); }
    void pass_on_arrival();
    void abandon() { barrier_.abandon(); }
    bool has_entered(Rank rank, uint64_t round) const;
    std::vector<Wait> waits() const;

private:
    void release(const CollectiveResult& result);

    Namespace& nspace_;
    SharedMemory& memory_;
    Values& values_;
    Barrier barrier_;
    Collective collective_;
    uint64_t passed_on_ = 0; // the last round
    Fd bell_;
    Watch bell_watch_;
};

} // namespace jobshell::native
