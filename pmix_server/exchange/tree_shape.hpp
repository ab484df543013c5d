#pragma once

#include "support/layout.hpp"

#include <optional>

namespace jobshell {

// A shell's number in the tree. The root is 0, and a subtree's numbers are consecutive.
using Vertex = uint32_t;

// The k-ary tree of a job's shells: one for each node, and the root even if it runs no tasks.
class TreeShape {
public:
    struct Subtree {
        Vertex top = 0;
        Vertex end = 0;
        bool contains(Vertex vertex) const { return vertex >= top && vertex < end; }
    };

    struct Position {
        Subtree subtree;
        std::optional<Vertex> parent;
        std::vector<Subtree> children;

        // The neighbour through which another vertex is reached.
        Vertex toward(Vertex destination) const;
    };

    TreeShape(uint32_t nodes, std::optional<NodeId> root_node, uint32_t fanout);

    uint32_t size() const { return first_leaf() + leaves_; }
    // Adds a node whose shell starts later. It is a child of the root, so only the root's shape
    // grows.
    Vertex add_leaf() { return first_leaf() + leaves_++; }
    Vertex vertex_of(NodeId node) const;
    std::optional<NodeId> node_of(Vertex vertex) const;
    Position position_of(Vertex vertex) const;

private:
    Vertex first_leaf() const { return root_node_ ? nodes_ : nodes_ + 1; }
    std::vector<Subtree> children_of(Subtree subtree) const;

    uint32_t nodes_;
    std::optional<NodeId> root_node_;
    uint32_t fanout_;
    uint32_t leaves_ = 0;
};

} // namespace jobshell
