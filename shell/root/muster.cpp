#include "shell/root/muster.hpp"

#include "shell/hosts/names.hpp"
#include "shell/installation.hpp"
#include "support/wire.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

namespace jobshell {

Doorway::Doorway(const std::string& interface, Duration patience)
    : invitation{{0, reachable_addresses(interface)}, random_hex(64), "", patience} {
    socket = bind_like(invitation.root.addresses.at(0));
    checked(listen(socket.get(), INT32_MAX),
            "cannot listen"); // calls queue until there is a JobPlan
    invitation.root.port = port_of(socket.get());
}

Muster::Muster(ShellParts& root, Doorway doorway, std::function<void(const std::string&)> on_call)
    : root_(root), shape_(root.briefing.shape()), briefing_(wire::encode(root.briefing)),
      on_call_(std::move(on_call)),
      door_(root.loop, std::move(doorway.socket), doorway.invitation.secret, shape_.size(),
            [this](const std::shared_ptr<Link>& link, std::string_view message) {
                take_call(link, wire::decode<Hello>(message));
            }) {}

void Muster::take_call(const std::shared_ptr<Link>& link, const Hello& hello) {
    const std::vector<std::string>& hosts = root_.briefing.plan.hosts;
    if (hello.version != installation::version())
        throw Error(fmt::format("{} has version {} of jobshell, and this is version {}",
                                printable(hello.host), printable(hello.version),
                                installation::version()));
    const auto node = find_host(hosts, hello.host);
    const Vertex vertex = node ? shape_.vertex_of(*node) : 0;
    if (vertex == 0 || callers_.contains(vertex))
        throw Error("the launcher started a shell on " + printable(hello.host) +
                    ", where none was expected");
    callers_[vertex] = {{hello.port, {peer_address(link->fd())}}, link};

    const TreeShape::Position position = shape_.position_of(vertex);
    const Vertex parent = position.parent.value_or(0);
    if (parent == 0 || callers_.contains(parent))
        post(vertex, parent);
    for (const TreeShape::Subtree& child : position.children)
        if (callers_.contains(child.top))
            post(child.top, vertex);
    if (callers_.size() + 1 == shape_.size())
        door_.close();
    on_call_(hosts[*shape_.node_of(vertex)]);
}

void Muster::post(Vertex vertex, Vertex parent) {
    const std::shared_ptr<Link>& link = callers_.at(vertex).link;
    if (parent != 0) // it hangs up when it has read this
        return link->send(wire::encode(Posting{vertex, callers_.at(parent).endpoint}));
    link->send(wire::encode(Posting{vertex}));
    link->send(briefing_);
    root_.tree.attach(vertex, link);
}

std::vector<std::string> Muster::silent_hosts() const {
    std::vector<std::string> hosts;
    for (Vertex vertex = 1; vertex < shape_.size(); ++vertex)
        if (!callers_.contains(vertex))
            hosts.push_back(root_.briefing.plan.hosts[shape_.node_of(vertex).value_or(0)]);
    return hosts;
}

void Muster::close() {
    door_.close();
    for (const auto& [vertex, caller] : callers_)
        if (shape_.position_of(vertex).parent != 0)
            caller.link->close();
}

} // namespace jobshell
