#pragma once

#include "pmix_server/exchange/messages.hpp"

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>

namespace jobshell {

// The wire form of a PeerMessage, which all the links that it goes out on share.
using EncodedMessage = std::shared_ptr<const std::string>;

// One shell's part in collectives between nodes, with no I/O. Arrivals climb the tree as far as the
// lowest shell that has all participants below it, and the release descends from there.
class FenceRelay {
public:
    // Where a collective's participants are.
    struct Shells {
        std::span<const Vertex> live; // sorted; shells with a live participant
        Vertex first = 0; // both include dead shells, so the completing shell never changes
        Vertex last = 0;
    };

    class Host {
    public:
        virtual const TreeShape::Position& position() = 0;
        virtual Shells shells_of(JobId job, const FenceId& id) = 0;
        virtual void multicast(const std::vector<Vertex>& neighbours, JobId job,
                               const EncodedMessage& message) = 0;
        // Called on one shell only, when all participants have arrived. The result is appended to
        // the data.
        virtual std::string on_complete(JobId /*job*/, const FenceId& /*id*/) { return {}; }
        virtual void release(JobId job, const FenceId& id, std::string_view data) = 0;
        // Called once on every participant's shell, however many shells have called request().
        virtual void on_request(JobId job, const FenceId& id) = 0;

    protected:
        ~Host() = default;
    };

    explicit FenceRelay(Host& host) : host_(host) {}

    // Call this when all of this node's participants have arrived.
    void enter(JobId job, FenceStep step);
    void receive(Vertex from, JobId job, FenceStep step);
    // Makes the shells relay a round of the whole-job fence, which usually passes without them. The
    // caller's node must have been released from the round before.
    void request(JobId job, const FenceId& id);
    void receive(Vertex from, JobId job, const RelayRequest& message);
    // Recomputes the routes, after some shells have lost their last participant.
    void reroute();
    void forget(JobId job);

private:
    using Key = std::pair<JobId, FenceId>;
    struct Route {
        std::vector<Vertex> children; // with participants below them
        bool takes_part = false;
        bool turns_here = false;
    };
    struct Gathering {
        std::vector<Vertex> arrived;
        std::vector<std::string> parts;
    };

    const Route& route_of(const Key& key);
    void announce_request(JobId job, const FenceId& id);
    void arrive(Vertex from, const Key& key, std::string data);
    void pass_on_if_complete(const Key& key);
    void release(const Key& key, std::vector<std::string> parts);

    Host& host_;
    std::map<ProcSet, Route> routes_;
    std::map<Key, Gathering> gatherings_;
    std::map<JobId, std::set<uint64_t>> requested_rounds_; // the latest two at most
};

} // namespace jobshell
