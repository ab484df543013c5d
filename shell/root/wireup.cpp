#include "shell/root/wireup.hpp"

#include "shell/hosts/names.hpp"
#include "support/installation.hpp"
#include "support/wire.hpp"

#include <fmt/core.h>

namespace jobshell {

RootPort::RootPort(const std::string& interface, PortRange range, Duration timeout)
    : socket(listen_in(range)) {
    contact.root.addresses = reachable_addresses(interface);
    contact.root.port = port_of(socket.get());
    contact.root.range = range;
    contact.secret = random_hex(64);
    contact.timeout = timeout;
}

Wireup::Wireup(EventLoop& loop, Tree& tree, const TreeInfo& info, RootPort port,
               std::vector<std::string> hosts, std::vector<Vertex> vertices, Handlers handlers)
    : tree_(tree), plan_(info.plan),
      encoded_info_(std::make_shared<const std::string>(wire::encode(info))),
      hosts_(std::move(hosts)), vertices_(std::move(vertices)), handlers_(std::move(handlers)),
      listener_(loop, std::move(port.socket), port.contact.secret, hosts_.size(),
                [this, &loop](const std::shared_ptr<Link>& link, std::string_view message) {
                    const auto hello = wire::decode<Hello>(message);
                    if (!loop.guard([&] { take_call(link, hello); }))
                        link->close();
                }) {}

void Wireup::take_call(const std::shared_ptr<Link>& link, const Hello& hello) {
    if (hello.version != installation::version())
        throw Error(fmt::format("{} has version {} of jobshell, and this is version {}",
                                printable(hello.host), printable(hello.version),
                                installation::version()));
    const auto index = find_host(hosts_, hello.host);
    if (index && has_connected(vertices_[*index]) && handlers_.may_call_twice(hosts_[*index]))
        return link->close();
    if (!index || has_connected(vertices_[*index]))
        throw Error("the launcher started jobshell on " + printable(hello.host) +
                    ", where none was expected");
    const Vertex vertex = vertices_[*index];
    const TreeShape::Position position = tree_.shape().position_of(vertex);
    if (hello.port == 0 && !position.children.empty())
        throw no_free_port(plan_.ports, hosts_[*index]);
    Endpoint endpoint = endpoint_of_peer(
        link->fd(), hello.port, plan_.iface.empty() ? hello.addresses : std::vector<std::string>());
    callers_[vertex] = {std::move(endpoint), link};
    link->handle({[caller = link.get()](std::string_view /*has its parent*/) { caller->close(); },
                  [this, vertex](const std::string& why) { handlers_.on_lost(vertex, why); }});

    const Vertex parent = position.parent.value_or(0);
    if (parent == 0 || has_connected(parent))
        assign(vertex, parent);
    for (const TreeShape::Subtree& child : position.children)
        if (has_connected(child.top))
            assign(child.top, vertex);
    if (callers_.size() == hosts_.size())
        listener_.close();
    handlers_.on_call(hosts_[*index]);
}

void Wireup::assign(Vertex vertex, Vertex parent) {
    const std::shared_ptr<Link>& link = callers_.at(vertex).link;
    ParentAssignment assignment{vertex};
    if (parent != 0)
        assignment.parent = callers_.at(parent).endpoint;
    link->send({wire::encode(assignment)});
    if (parent == 0) {
        link->send({"", encoded_info_});
        tree_.attach(vertex, link);
    }
}

void Wireup::close() {
    listener_.close();
    for (const auto& [vertex, caller] : callers_)
        if (tree_.shape().position_of(vertex).parent != 0)
            caller.link->close();
}

} // namespace jobshell
