#include "pmix_server/exchange/tree_shape.hpp"

#include <algorithm>

namespace jobshell {

Vertex TreeShape::Position::toward(Vertex destination) const {
    for (const Subtree& child : children)
        if (child.contains(destination))
            return child.top;
    return parent.value();
}

TreeShape::TreeShape(uint32_t nodes, std::optional<NodeId> root_node, uint32_t fanout)
    : nodes_(nodes), root_node_(root_node), fanout_(std::max(fanout, 1U)) {}

Vertex TreeShape::vertex_of(NodeId node) const {
    if (node == root_node_)
        return 0;
    return node < root_node_.value_or(nodes_) ? node + 1 : node;
}

std::optional<NodeId> TreeShape::node_of(Vertex vertex) const {
    if (vertex == 0)
        return root_node_;
    return vertex <= root_node_.value_or(nodes_) ? vertex - 1 : vertex;
}

std::vector<TreeShape::Subtree> TreeShape::children_of(Subtree subtree) const {
    const uint64_t below = subtree.end - subtree.top - 1;
    const uint64_t count = std::min<uint64_t>(below, fanout_);
    const auto boundary = [&](uint64_t index) {
        return static_cast<Vertex>(subtree.top + 1 + below * index / count);
    };
    std::vector<Subtree> children;
    children.reserve(count);
    for (uint64_t index = 0; index < count; ++index)
        children.push_back({boundary(index), boundary(index + 1)});
    return children;
}

TreeShape::Position TreeShape::position_of(Vertex vertex) const {
    if (vertex >= first_leaf())
        return {{vertex, vertex + 1}, 0, {}};
    Position position{{0, size()}, std::nullopt, children_of({0, first_leaf()})};
    for (Vertex leaf = first_leaf(); leaf < size(); ++leaf)
        position.children.push_back({leaf, leaf + 1});
    while (position.subtree.top != vertex) {
        const Vertex next = position.toward(vertex);
        position.parent = position.subtree.top;
        position.subtree = *std::find_if(position.children.begin(), position.children.end(),
                                         [&](const Subtree& child) { return child.top == next; });
        position.children = children_of(position.subtree);
    }
    return position;
}

} // namespace jobshell
