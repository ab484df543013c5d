#pragma once

#include "shell/node/shell.hpp"
#include "shell/root/starters.hpp"
#include "shell/root/wireup.hpp"

#include <unordered_map>

namespace jobshell {

// The root's view of the other shells: it starts them, knows which have joined and which are lost,
// and has them exit.
class Nodes {
public:
    struct Handlers {
        Callback on_all_joined; // called again after each later batch
        std::function<void(const VertexSet&, const std::string& message)> on_lost;
    };

    // `resources` say how to reach a host that gets its shell later.
    Nodes(Shell& shell, TreeInfo info, Environment environment, const Resources& resources,
          Handlers handlers);

    // Under --join, the shells run already and have been told of `port`.
    void start(std::optional<RootPort> port);
    // Starts a shell on each of the hosts that has none.
    std::vector<Vertex> vertices_of_hosts(const std::vector<std::string>& hosts);

    const std::vector<std::string>& hosts() const { return hosts_; } // by vertex
    const std::string& host_of(Vertex vertex) const { return hosts_.at(vertex); }
    VertexSet all() const { return VertexSet::range(0, hosts_.size()) - lost_; }
    const VertexSet& lost() const { return lost_; }
    bool have_all_joined() const { return joining_.empty(); }

    void joined(Vertex vertex);
    void starter_ended(Vertex vertex);
    void link_lost(Vertex top, const std::string& why);
    void give_up_on(const VertexSet& vertices, const std::string& message);

    void shut_down(int status, const Callback& then);

private:
    // Shells that are started together.
    struct Batch {
        Batch(Nodes& nodes, std::vector<Vertex> members);

        std::vector<Vertex> vertices;
        EventLoop scope;
        Timer deadline;
        std::optional<Wireup> wireup;
        std::optional<Starters> starters;
    };

    void start_batch(const std::vector<Vertex>& vertices, const std::string& launcher,
                     std::optional<RootPort> port);
    Starters::Parents parents_that_start(const std::string& launcher);
    void fail(Batch& batch, const std::string& message);
    void time_out(Batch& batch);
    void sweep_lost_nodes(const Callback& then);
    std::string last_output(const std::string& host);

    Shell& shell_;
    TreeInfo info_;
    Environment environment_;
    const Resources& resources_;
    Handlers handlers_;
    std::vector<std::string> hosts_; // by vertex
    std::unordered_map<std::string, Vertex> vertex_of_;
    std::set<Vertex> joining_;
    VertexSet lost_;
    std::list<Batch> batches_;
    bool has_killed_shells_ = false;
    bool is_shutting_down_ = false;
};

} // namespace jobshell
