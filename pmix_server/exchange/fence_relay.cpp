#include "pmix_server/exchange/fence_relay.hpp"

#include <set>

namespace jobshell {

FenceRelay::FenceRelay(const TreeShape& shape, Vertex self, const Layout& layout, Send send,
                       Release release)
    : shape_(shape), position_(shape.position_of(self)), layout_(layout), send_(std::move(send)),
      release_(std::move(release)) {}

const FenceRelay::Route& FenceRelay::route_of(const RankSet& group) {
    const auto [entry, is_new] = routes_.try_emplace(group);
    Route& route = entry->second;
    if (!is_new)
        return route;

    const Vertex self = position_.subtree.top;
    std::set<Vertex, std::greater<>> members;
    if (group.size() == layout_.size()) { // every node has a rank, so none need be looked up
        for (const TreeShape::Subtree& child : position_.children)
            members.insert(child.top);
        if (shape_.node_of(self))
            members.insert(self);
        route.turns_here = !position_.parent;
    } else {
        for (const Rank rank : group.list()) {
            const Vertex vertex = shape_.vertex_of(layout_.node_of(rank));
            if (position_.subtree.contains(vertex))
                members.insert(vertex == self ? self : position_.toward(vertex));
            else
                route.turns_here = false;
        }
    }
    route.members.assign(members.begin(), members.end());
    return route;
}

void FenceRelay::receive(Vertex from, FenceStep step) {
    if (from == position_.parent)
        release(std::move(step));
    else
        arrive(from, std::move(step));
}

void FenceRelay::arrive(Vertex from, FenceStep step) {
    const Route& route = route_of(step.id.group);
    const auto [entry, is_new] = gatherings_.try_emplace(step.id);
    Gathering& gathering = entry->second;
    if (is_new)
        gathering.awaited = route.members;
    if (std::erase(gathering.awaited, from) == 0)
        return;
    gathering.data += step.data;
    if (!gathering.awaited.empty())
        return;

    step.data = std::move(gathering.data);
    gatherings_.erase(entry);
    if (route.turns_here)
        release(std::move(step));
    else
        send_(position_.parent.value(), std::move(step));
}

void FenceRelay::release(FenceStep step) {
    const Route& route = route_of(step.id.group);
    const PeerMessage message = std::move(step);
    for (const Vertex member : route.members) {
        if (member == position_.subtree.top)
            release_(std::get<FenceStep>(message));
        else
            send_(member, message);
    }
}

} // namespace jobshell
