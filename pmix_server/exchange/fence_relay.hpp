#pragma once

#include "pmix_server/exchange/messages.hpp"

#include <functional>
#include <map>
#include <memory>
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
        std::span<const Vertex> live; // in order; those with a participant that is waited for
        Vertex first = 0;             // these two count the dead too, so that the turn never moves
        Vertex last = 0;
    };

    class Host {
    public:
        virtual const TreeShape::Position& position() = 0;
        virtual Shells shells_of(JobId job, const FenceId& id) = 0;
        virtual void multicast(const std::vector<Vertex>& neighbours, JobId job,
                               const EncodedMessage& message) = 0;
        // On one shell only, when everyone is in. What it returns is added to the data.
        virtual std::string turn(JobId /*job*/, const FenceId& /*id*/) { return {}; }
        virtual void release(JobId job, const FenceId& id, std::string_view data) = 0;

    protected:
        ~Host() = default;
    };

    explicit FenceRelay(Host& host) : host_(host) {}

    // This node's participants are all in.
    void enter(JobId job, FenceStep step);
    void receive(Vertex from, JobId job, FenceStep step);
    // Some shells are no longer waited for.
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
    void arrive(Vertex from, const Key& key, std::string data);
    void pass_on_if_complete(const Key& key);
    void release(const Key& key, std::vector<std::string> parts);

    Host& host_;
    std::map<ProcSet, Route> routes_;
    std::map<Key, Gathering> gatherings_;
};

} // namespace jobshell
