#pragma once

#include "pmix_server/exchange/tree_shape.hpp"
#include "support/event_loop.hpp"

#include <set>

namespace jobshell {

// Which shells have yet to finish the job's current phase, and which are lost and never will.
class Attendance {
public:
    Attendance(const TreeShape& shape, Callback on_complete)
        : shape_(shape), on_complete_(std::move(on_complete)) {}

    const std::set<Vertex>& awaited() const { return awaited_; }
    const std::set<Vertex>& lost() const { return lost_; }

    void await_all() {
        for (Vertex vertex = 0; vertex < shape_.size(); ++vertex)
            if (!lost_.contains(vertex))
                awaited_.insert(awaited_.end(), vertex);
    }

    void stop_awaiting(Vertex vertex) {
        if (awaited_.erase(vertex) > 0 && awaited_.empty())
            on_complete_();
    }

    void lose_subtree(Vertex top) {
        const TreeShape::Subtree subtree = shape_.position_of(top).subtree;
        for (Vertex vertex = subtree.top; vertex < subtree.end; ++vertex) {
            lost_.insert(vertex);
            stop_awaiting(vertex);
        }
    }

private:
    TreeShape shape_;
    Callback on_complete_;
    std::set<Vertex> awaited_;
    std::set<Vertex> lost_;
};

} // namespace jobshell
