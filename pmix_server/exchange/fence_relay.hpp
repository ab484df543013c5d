#pragma once

#include "pmix_server/exchange/messages.hpp"
#include "pmix_server/exchange/tree_shape.hpp"

#include <functional>
#include <map>

namespace jobshell {

// One shell's part in fences between nodes, with no I/O. Arrivals climb the tree as far as the
// lowest shell that has all participants below it, and the release descends from there.
class FenceRelay {
public:
    using Send = std::function<void(Vertex neighbour, const PeerMessage&)>;
    using Release = std::function<void(const FenceStep&)>;

    FenceRelay(const TreeShape& shape, Vertex self, const Layout& layout, Send send,
               Release release);

    // This node's participants are all in.
    void enter(FenceStep step) { arrive(position_.subtree.top, std::move(step)); }
    void receive(Vertex from, FenceStep step);

private:
    struct Route {
        std::vector<Vertex> members; // the children with participants below them, then maybe us
        bool turns_here = true;
    };
    struct Gathering {
        std::vector<Vertex> awaited;
        std::string data;
    };

    const Route& route_of(const RankSet& group);
    void arrive(Vertex from, FenceStep step);
    void release(FenceStep step);

    TreeShape shape_;
    TreeShape::Position position_;
    const Layout& layout_;
    Send send_;
    Release release_;
    std::map<RankSet, Route> routes_;
    std::map<FenceId, Gathering> gatherings_;
};

} // namespace jobshell
