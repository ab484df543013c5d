#include "shell/tree/queries.hpp"

namespace jobshell {
namespace {

template <class Item>
void append(std::vector<Item>& all, std::vector<Item> more) {
    all.insert(all.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

} // namespace

void Answer::merge(Answer other) {
    append(silent, std::move(other.silent));
    append(waits, std::move(other.waits));
    fence_is_open = fence_is_open || other.fence_is_open;
    findings.merge(other.findings);
    hardware.merge(other.hardware);
    if (other.spawned)
        spawned = std::move(other.spawned);
}

VertexSet silent_vertices(const Answer& answer, const TreeShape& shape) {
    VertexSet all;
    for (const Vertex top : answer.silent)
        all = all | vertices_of(shape.position_of(top).subtree);
    return all;
}

void Queries::ask(const Query& query, OnAnswer on_answer) {
    open(query, std::nullopt, std::move(on_answer));
}

void Queries::receive(Vertex from, QueryMessage message) {
    if (auto* answer = std::get_if<Answer>(&message.body))
        return take_answer(message.ticket, from, std::move(*answer));
    open(std::get<Query>(std::move(message.body)), from,
         [this, from, ticket = message.ticket](Answer answer) {
             actions_.send(from, {ticket, std::move(answer)});
         });
}

void Queries::open(Query query, std::optional<Vertex> from, OnAnswer on_answer) {
    const Vertex self = position_.subtree.top;
    std::vector<Vertex> asked;
    for (const TreeShape::Subtree& child : position_.children)
        if (child.top != from && query.audience.overlaps(vertices_of(child)))
            asked.push_back(child.top);
    if (position_.parent && position_.parent != from &&
        !(query.audience - vertices_of(position_.subtree)).empty())
        asked.push_back(*position_.parent);
    if (query.audience.contains(self))
        asked.push_back(self);

    const uint64_t ticket = ++last_ticket_;
    Open& entry = open_[ticket];
    entry.awaited = asked;
    entry.on_answer = std::move(on_answer);
    entry.deadline = deadline(loop_, query.time_limit, [this, ticket] { close(ticket); });
    if (query.time_limit) // shorter at each hop, so that a child times out before its parent
        query.time_limit = *query.time_limit * 3 / 4;
    for (const Vertex vertex : asked) {
        if (vertex == self)
            actions_.serve(query, std::bind_front(&Queries::take_answer, this, ticket, self));
        else if (!actions_.send(vertex, {ticket, query}))
            take_answer(ticket, vertex, {.silent = {vertex}});
    }
    if (asked.empty())
        close(ticket);
}

void Queries::take_answer(uint64_t ticket, Vertex from, Answer answer) {
    const auto entry = open_.find(ticket);
    if (entry == open_.end() || std::erase(entry->second.awaited, from) == 0)
        return;
    entry->second.answer.merge(std::move(answer));
    if (entry->second.awaited.empty())
        close(ticket);
}

void Queries::close(uint64_t ticket) {
    Open entry = std::move(open_.extract(ticket).mapped());
    append(entry.answer.silent, std::move(entry.awaited));
    entry.on_answer(std::move(entry.answer));
}

void Queries::neighbour_lost(Vertex neighbour) {
    std::vector<uint64_t> tickets;
    tickets.reserve(open_.size());
    for (const auto& [ticket, entry] : open_)
        tickets.push_back(ticket);
    for (const uint64_t ticket : tickets)
        take_answer(ticket, neighbour, {.silent = {neighbour}});
}

} // namespace jobshell
