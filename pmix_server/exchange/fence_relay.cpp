#include "pmix_server/exchange/fence_relay.hpp"

#include "support/wire.hpp"

#include <algorithm>

namespace jobshell {
namespace {

size_t total_size(const std::vector<std::string>& parts) {
    size_t size = 0;
    for (const std::string& part : parts)
        size += part.size();
    return size;
}

// Frees each part once it is copied, so that the data is never held twice.
EncodedMessage encode_step(const FenceId& id, std::vector<std::string> parts) {
    wire::Writer writer;
    writer.put(PeerMessage(FenceStep{id, {}}));
    writer.bytes.pop_back(); // the size of the data, which is the last field
    const size_t size = total_size(parts);
    writer.put(size);
    writer.bytes.reserve(writer.bytes.size() + size);
    for (std::string& part : parts) {
        writer.bytes += part;
        std::string().swap(part);
    }
    return std::make_shared<const std::string>(std::move(writer.bytes));
}

EncodedMessage encode_request(const FenceId& id) {
    return std::make_shared<const std::string>(wire::encode(PeerMessage(RelayRequest{id})));
}

bool has_any(std::span<const Vertex> vertices, TreeShape::Subtree subtree) {
    const auto first = std::lower_bound(vertices.begin(), vertices.end(), subtree.top);
    return first != vertices.end() && subtree.contains(*first);
}

} // namespace

const FenceRelay::Route& FenceRelay::route_of(const Key& key) {
    ProcSet procs = key.second.participants(key.first);
    if (const auto known = routes_.find(procs); known != routes_.end())
        return known->second;

    const TreeShape::Position& position = host_.position();
    const Shells shells = host_.shells_of(key.first, key.second);
    Route route;
    for (const TreeShape::Subtree& child : position.children)
        if (has_any(shells.live, child))
            route.children.push_back(child.top);
    route.takes_part = has_any(shells.live, {position.subtree.top, position.subtree.top + 1});
    route.turns_here =
        position.subtree.contains(shells.first) && position.subtree.contains(shells.last);
    return routes_[std::move(procs)] = std::move(route);
}

void FenceRelay::enter(JobId job, FenceStep step) {
    arrive(host_.position().subtree.top, {job, std::move(step.id)}, std::move(step.data));
}

void FenceRelay::receive(Vertex from, JobId job, FenceStep step) {
    const Key key(job, std::move(step.id));
    if (from != host_.position().parent)
        return arrive(from, key, std::move(step.data));
    std::vector<std::string> parts;
    parts.push_back(std::move(step.data));
    release(key, std::move(parts));
}

void FenceRelay::arrive(Vertex from, const Key& key, std::string data) {
    // Ignore a late arrival from a subtree whose ranks have all died: the round may have completed
    // without it.
    const Route& route = route_of(key);
    if (from == host_.position().subtree.top ? !route.takes_part
                                             : std::ranges::count(route.children, from) == 0)
        return;
    Gathering& gathering = gatherings_[key];
    gathering.arrived.push_back(from);
    if (!data.empty())
        gathering.parts.push_back(std::move(data));
    if (gathering.arrived.size() >= route.children.size() + (route.takes_part ? 1 : 0))
        pass_on_if_complete(key);
}

void FenceRelay::pass_on_if_complete(const Key& key) {
    const auto gathering = gatherings_.find(key);
    if (gathering == gatherings_.end())
        return;
    const Route& route = route_of(key);
    const TreeShape::Position& position = host_.position();
    const auto has_arrived = [&](Vertex vertex) {
        return std::ranges::count(gathering->second.arrived, vertex) > 0;
    };
    if (!std::ranges::all_of(route.children, has_arrived) ||
        (route.takes_part && !has_arrived(position.subtree.top)))
        return;

    std::vector<std::string> parts = std::move(gathering->second.parts);
    gatherings_.erase(gathering);
    if (position.parent && !route.turns_here)
        return host_.multicast({*position.parent}, key.first,
                               encode_step(key.second, std::move(parts)));
    if (std::string last = host_.on_complete(key.first, key.second); !last.empty())
        parts.push_back(std::move(last));
    release(key, std::move(parts));
}

void FenceRelay::release(const Key& key, std::vector<std::string> parts) {
    const Route& route = route_of(key);
    const bool takes_part = route.takes_part;
    if (route.children.empty() && parts.size() <= 1) {
        if (takes_part)
            host_.release(key.first, key.second, parts.empty() ? std::string_view() : parts[0]);
        return;
    }
    const size_t size = total_size(parts);
    const EncodedMessage message = encode_step(key.second, std::move(parts));
    if (!route.children.empty())
        host_.multicast(route.children, key.first, message);
    if (takes_part)
        host_.release(key.first, key.second,
                      std::string_view(*message).substr(message->size() - size));
}

// Requests merge on the way up, and one shell decides, so all shells enter a round or none does.
// No node can still be in a round that is two before a requested one.
void FenceRelay::request(JobId job, const FenceId& id) {
    std::set<uint64_t>& rounds = requested_rounds_[job];
    const bool is_new = rounds.insert(id.round).second;
    std::erase_if(rounds,
                  [latest = *rounds.rbegin()](uint64_t round) { return round + 1 < latest; });
    if (!is_new || !rounds.contains(id.round))
        return;
    if (const auto parent = host_.position().parent; parent && !route_of({job, id}).turns_here)
        host_.multicast({*parent}, job, encode_request(id));
    else
        announce_request(job, id);
}

void FenceRelay::receive(Vertex from, JobId job, const RelayRequest& message) {
    if (from == host_.position().parent)
        announce_request(job, message.id);
    else
        request(job, message.id);
}

void FenceRelay::announce_request(JobId job, const FenceId& id) {
    const Route& route = route_of({job, id});
    if (!route.children.empty())
        host_.multicast(route.children, job, encode_request(id));
    if (route.takes_part)
        host_.on_request(job, id);
}

void FenceRelay::reroute() {
    routes_.clear();
    std::vector<Key> open;
    open.reserve(gatherings_.size());
    for (const auto& [key, gathering] : gatherings_)
        open.push_back(key);
    for (const Key& key : open)
        pass_on_if_complete(key);
}

void FenceRelay::forget(JobId job) {
    requested_rounds_.erase(job);
    std::erase_if(routes_, [&](const auto& route) { return route.first.contains(job); });
    std::erase_if(gatherings_, [&](const auto& gathering) {
        return gathering.first.second.participants(gathering.first.first).contains(job);
    });
}

} // namespace jobshell
