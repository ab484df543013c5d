#pragma once

#include "pmix_server/native/client/key_values.hpp"

namespace jobshell::native {

// The last of a node's ranks to enter a round is its leader: it talks to the other nodes, stores
// their values and releases the local ranks.
//
// The next round cannot fill without the leader, so a node never has two leaders and no lock is
// needed. The shells can relay any round from shared memory, so a leader may give up, stop or die
// at any point.
class FenceLeader {
public:
    FenceLeader(const SharedMemory& memory, const Greeting& greeting, KeyValues& values)
        : control_(memory.control()), barrier_(memory), greeting_(greeting), values_(values) {}

    // Returns once the round is released, or is left to the shell.
    void lead(uint64_t round, std::optional<Duration> timeout);
    // Asks the shell to relay the round. Any rank may call this, once all local ranks have arrived.
    void leave_to_shell(uint64_t round);
    // Leaves all later rounds to the shell. Any thread may call this.
    void cancel();

private:
    bool may_go_direct(uint64_t round) const;
    bool pass_directly(uint64_t round, Duration time_limit);
    void await_datagram(Barrier::Clock::duration longest) const;
    void pause_after(uint64_t round);

    Control& control_;
    Barrier barrier_;
    const Greeting& greeting_;
    KeyValues& values_;
    std::optional<DirectRoutes> routes_;
    std::vector<char> buffer_;
    std::atomic<bool> cancelled_ = false;
};

} // namespace jobshell::native
