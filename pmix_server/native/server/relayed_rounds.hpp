#pragma once

#include "pmix_server/native/server/direct_setup.hpp"

namespace jobshell::native {

// The shell's part in whole-job fences across nodes: it relays the rounds that the ranks do not
// pass directly. Until direct fences are set up, that is every round. Afterwards it is the rounds
// that some node asks for, which this node enters even if its own ranks have been released.
class RelayedRounds {
public:
    RelayedRounds(Namespace& nspace, SharedMemory& memory, Values& values);

    // In the order of a Greeting.
    std::array<int, 3> descriptors() const {
        return {wake_shell_.get(), wake_leader_.get(), setup_.socket()};
    }
    void on_request(uint64_t round);
    void enter_due_rounds();
    void wake_leader() const;

private:
    void on_woken();
    void request_if_unreleased(uint64_t round);
    void release(uint64_t round, const CollectiveResult& result);

    Namespace& nspace_;
    Control& control_;
    Values& values_;
    Barrier barrier_;
    DirectSetup setup_;
    uint64_t last_round_before_direct_ = 0;
    std::set<uint64_t> due_rounds_; // to enter once all local ranks have arrived
    Fd wake_shell_;
    Fd wake_leader_;
    Watch woken_;
};

// The whole-job fence's waits, as the shared memory shows them.
std::vector<Wait> fence_waits(Namespace& nspace, const SharedMemory& memory);

} // namespace jobshell::native
