#include "shell/node/child_starters.hpp"

namespace jobshell {
namespace {

constexpr Duration time_for_children_to_exit{2000}; // shorter than the root's own wait

} // namespace

ChildStarters::ChildStarters(EventLoop& loop, Children& children, Tree& tree)
    : loop_(loop), children_(children), tree_(tree), deadline_(loop, [this] { on_ended_(); }) {}

void ChildStarters::start(const order::StartShell& order) {
    try {
        starters_.try_emplace(order.child, loop_, children_, order.argv.at(0), order.argv,
                              own_environment(), order.input,
                              [this, child = order.child](const Children::Exit&) { ended(child); });
        awaited_.insert(order.child);
    } catch (const Error&) { // the root tries next, and reports the error if it fails too
        ended(order.child);
    }
}

void ChildStarters::ended(Vertex child) {
    awaited_.erase(child);
    if (!on_ended_)
        tree_.report(no_job, report::StarterEnded{child});
    else if (awaited_.empty())
        on_ended_();
}

std::string ChildStarters::last_output(Vertex child) {
    const auto starter = starters_.find(child);
    return starter == starters_.end() ? "" : starter->second.last_output();
}

void ChildStarters::when_ended(Callback on_ended) {
    std::erase_if(awaited_, [this](Vertex child) { return !tree_.is_linked(child); });
    on_ended_ = std::move(on_ended);
    if (awaited_.empty())
        on_ended_();
    else
        deadline_.start(time_for_children_to_exit);
}

} // namespace jobshell
