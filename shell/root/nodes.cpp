#include "shell/root/nodes.hpp"

#include "shell/hosts/names.hpp"
#include "shell/root/wording.hpp"

#include <fmt/core.h>

namespace jobshell {

Nodes::Batch::Batch(Nodes& nodes, std::vector<Vertex> members)
    : vertices(std::move(members)),
      scope(nodes.shell_.loop(), [&](const Error& error) { nodes.fail(*this, error.what()); }),
      deadline(scope, [&] { nodes.time_out(*this); }) {}

Nodes::Nodes(Shell& shell, TreeInfo info, Environment environment, const Resources& resources,
             Handlers handlers)
    : shell_(shell), info_(std::move(info)), environment_(std::move(environment)),
      resources_(resources), handlers_(std::move(handlers)) {
    const TreeShape& shape = shell.tree().shape();
    for (Vertex vertex = 0; vertex < shape.size(); ++vertex) {
        const std::optional<NodeId> node = shape.node_of(vertex);
        hosts_.push_back(node ? info_.plan.hosts[*node] : machine_name());
        if (node)
            vertex_of_[hosts_.back()] = vertex;
        if (vertex != 0)
            joining_.insert(joining_.end(), vertex);
    }
    if (resources.this_machine) // the first job may have left it unused
        vertex_of_.try_emplace(resources.hosts.at(*resources.this_machine).name, 0);
}

void Nodes::start(std::optional<RootPort> port) {
    if (joining_.empty())
        handlers_.on_all_joined();
    else
        start_batch({joining_.begin(), joining_.end()}, info_.plan.launcher, std::move(port));
}

std::vector<Vertex> Nodes::vertices_of_hosts(const std::vector<std::string>& hosts) {
    std::vector<Vertex> vertices;
    std::vector<Vertex> added;
    for (const std::string& host : hosts) {
        if (!vertex_of_.contains(host)) {
            added.push_back(vertex_of_[host] = shell_.tree().add_leaf());
            hosts_.push_back(host);
            joining_.insert(added.back());
        }
        vertices.push_back(vertex_of_.at(host));
    }
    if (!added.empty())
        start_batch(added, resources_.launcher, std::nullopt);
    return vertices;
}

void Nodes::start_batch(const std::vector<Vertex>& vertices, const std::string& launcher,
                        std::optional<RootPort> port) {
    Batch& batch = batches_.emplace_back(*this, vertices);
    const TreePlan& plan = info_.plan;
    std::vector<std::string> hosts;
    hosts.reserve(vertices.size());
    for (const Vertex vertex : vertices)
        hosts.push_back(hosts_[vertex]);
    const auto allow_time = [&] { batch.deadline.start(plan.connect_timeout); };
    const auto on_call = [&batch](const std::string& host) {
        if (batch.starters)
            batch.starters->shell_connected(host);
    };
    const auto may_call_twice = [&batch](const std::string& host) {
        return batch.starters && batch.starters->was_started_twice(host);
    };
    batch.scope.guard([&] {
        allow_time();
        RootPort open =
            port ? std::move(*port) : RootPort(plan.iface, plan.ports, plan.connect_timeout);
        const RootContact contact = open.contact;
        batch.wireup.emplace(
            batch.scope, shell_.tree(), info_, std::move(open), hosts, vertices,
            Wireup::Handlers{on_call, std::bind_front(&Nodes::link_lost, this), may_call_twice});
        if (plan.starts_shells)
            batch.starters.emplace(
                batch.scope, shell_.children(), shell_.guardian(),
                Starters::LaunchRequest{launcher,
                                        resources_.remote_shell,
                                        environment_,
                                        hosts,
                                        {node_shell_words::flag, contact.root.text(),
                                         std::to_string(contact.timeout.count()) + "ms"},
                                        contact.secret},
                allow_time, parents_that_start(launcher));
    });
}

// Shells start their children only with plain ssh. A custom agent, user or port may mean something
// else on another node.
Starters::Parents Nodes::parents_that_start(const std::string& launcher) {
    const RemoteShell& ssh = resources_.remote_shell;
    if (launcher != "ssh" || !ssh.logins.empty() || !("/" + ssh.command.at(0)).ends_with("/ssh"))
        return {};
    const auto parent_of = [this](Vertex vertex) {
        return shell_.tree().shape().position_of(vertex).parent.value_or(0);
    };
    const auto order = [this, parent_of](Vertex child, const Order& about_child) {
        shell_.tree().order(no_job, about_child, VertexSet::range(parent_of(child), 1));
    };
    return {[this, parent_of](const std::string& host) {
                const Vertex parent = parent_of(vertex_of_.at(host));
                return parent == 0 ? "" : hosts_[parent];
            },
            [this, order](const std::string& host, const std::vector<std::string>& argv,
                          const std::string& input) {
                order(vertex_of_.at(host), order::StartShell{vertex_of_.at(host), argv, input});
            },
            [this, order](const std::string& host) {
                order(vertex_of_.at(host), order::StartedByRoot{vertex_of_.at(host)});
            }};
}

void Nodes::starter_ended(Vertex vertex) {
    for (Batch& batch : batches_)
        if (batch.starters && joining_.contains(vertex))
            batch.scope.guard([&] { batch.starters->take_back(hosts_.at(vertex)); });
}

void Nodes::joined(Vertex vertex) {
    if (joining_.erase(vertex) > 0 && joining_.empty())
        handlers_.on_all_joined();
}

void Nodes::fail(Batch& batch, const std::string& message) {
    std::vector<Vertex> missing = batch.vertices;
    std::erase_if(missing, [this](Vertex vertex) { return !joining_.contains(vertex); });
    if (batch.wireup)
        batch.wireup->close();
    give_up_on(VertexSet(missing), message);
}

// Blame hosts that never connected. The rest may just be waiting for their parent.
void Nodes::time_out(Batch& batch) {
    std::vector<std::string> silent;
    std::vector<std::string> stuck;
    for (const Vertex vertex : batch.vertices) {
        if (!joining_.contains(vertex))
            continue;
        if (batch.wireup && batch.wireup->has_connected(vertex))
            stuck.push_back(hosts_[vertex]);
        else if (!batch.starters || batch.starters->has_launched(hosts_[vertex]))
            silent.push_back(hosts_[vertex]);
    }
    const std::vector<std::string>& hosts = silent.empty() ? stuck : silent;
    if (!hosts.empty())
        fail(batch, fmt::format("{} did not join the job within {} (-o connect-timeout){}",
                                host_phrase(hosts), duration_text(info_.plan.connect_timeout),
                                last_output(hosts[0])));
}

std::string Nodes::last_output(const std::string& host) {
    for (Batch& batch : batches_)
        if (batch.starters && batch.starters->has_launched(host))
            return batch.starters->last_output(host);
    return "";
}

void Nodes::link_lost(Vertex top, const std::string& why) {
    if (why == Link::closed_by_peer && !is_shutting_down_)
        has_killed_shells_ = true;
    give_up_on(VertexSet::range(top, 1), fmt::format("lost contact with {}: {}{}", hosts_.at(top),
                                                     why, last_output(hosts_.at(top))));
}

void Nodes::give_up_on(const VertexSet& vertices, const std::string& message) {
    if (is_shutting_down_)
        return;
    VertexSet gone;
    for (const Vertex vertex : (vertices - lost_).list()) {
        if (gone.contains(vertex))
            continue;
        const TreeShape::Position position = shell_.tree().shape().position_of(vertex);
        gone = gone | vertices_of(position.subtree);
        shell_.tree().order(no_job, order::Disconnect{vertex},
                            VertexSet::range(position.parent.value_or(0), 1));
    }
    gone = gone - lost_;
    if (gone.empty())
        return;
    lost_ = lost_ | gone;
    const size_t were_joining = std::erase_if(joining_, [&](Vertex v) { return gone.contains(v); });
    handlers_.on_lost(gone, message);
    if (were_joining > 0 && joining_.empty())
        handlers_.on_all_joined();
}

// A scheduler kills a step's shells and their guardians at once, so another step must clean up.
void Nodes::sweep_lost_nodes(const Callback& then) {
    const std::string& launcher = resources_.launcher;
    if (!has_killed_shells_ || launcher == "ssh" || launcher == "fork" || !info_.plan.starts_shells)
        return then();
    Starters::LaunchRequest request{launcher, {}, environment_, {}, {node_shell_words::sweep_flag}};
    for (const Vertex vertex : lost_.list()) {
        request.hosts.push_back(hosts_[vertex]);
        request.words.push_back(scratch_tag(info_.plan, vertex));
    }
    Batch& batch = batches_.emplace_back(*this, std::vector<Vertex>());
    batch.starters.emplace(batch.scope, shell_.children(), shell_.guardian(), request, [] {})
        .when_ended(then);
}

void Nodes::shut_down(int status, const Callback& then) {
    is_shutting_down_ = true;
    shell_.tree().order(no_job, order::Exit{status}, all() - VertexSet::range(0, 1));
    std::set<std::string> lost_hosts;
    for (const Vertex vertex : lost_.list())
        lost_hosts.insert(hosts_[vertex]);
    const auto left = std::make_shared<size_t>(1);
    const auto count_down = [this, left, then] {
        if (--*left == 0)
            sweep_lost_nodes(then);
    };
    for (Batch& batch : batches_) {
        batch.deadline.stop();
        if (batch.wireup)
            batch.wireup->close();
        if (batch.starters) {
            ++*left;
            batch.starters->wind_down(lost_hosts, count_down);
        }
    }
    count_down();
}

} // namespace jobshell
