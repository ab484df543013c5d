#pragma once

#include "pmix_server/native/server/values.hpp"
#include "pmix_server/native/shared/direct_round.hpp"

#include <sys/socket.h>

#include <set>

namespace jobshell::native {

// Prepares a job's direct fences while its early ones go through the shells. The shells swap
// addresses and a key, and probe their neighbours. Only if every probe arrives do ranks go direct,
// so a firewall costs no fence any time.
class DirectSetup {
public:
    DirectSetup(Namespace& nspace, Control& control, Values& values);

    // The socket is unbound until the job has shown that it fences often.
    int socket() const { return socket_.get(); }
    bool is_direct(uint64_t round) const {
        return first_direct_round_ && round >= *first_direct_round_;
    }
    // Call it just before the node enters a round that is not direct.
    void advance(uint64_t round);

private:
    void gather(std::string data, std::function<void(std::string_view)> then);
    std::string make_offer();
    void take_offers(std::string_view data);
    void send_probes() const;
    void receive_probes();

    Namespace& nspace_;
    Control& control_;
    Values& values_;
    int family_ = AF_INET6; // IPv6 sockets reach IPv4 addresses too
    Fd socket_;
    std::optional<DirectRoutes> routes_;
    std::set<NodeId> awaited_probes_; // neighbours whose probe has not arrived
    std::optional<uint64_t> first_direct_round_;
};

} // namespace jobshell::native
