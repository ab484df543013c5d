#include "shells.hpp"

#include "pmix_server/native/front_end.hpp"

#include <algorithm>
#include <future>

namespace jobshell::test {
namespace {

JobInfo job_on(NodeId node, uint32_t nodes, uint32_t ranks) {
    // No directory can be made under this one, so attaching leaves nothing on disk.
    JobInfo job{.job_id = "1", .name_space = "test-job", .node = node, .tmp_dir = "/dev/null"};
    job.apps.push_back({0, ranks, "app", "/"});
    for (NodeId host = 0; host < nodes; ++host) {
        job.hosts.push_back("host" + std::to_string(host));
        job.vertices.push_back(host);
    }
    std::vector<NodeId> node_of_each_rank(ranks);
    for (Rank rank = 0; rank < ranks; ++rank)
        node_of_each_rank[rank] = rank % nodes;
    job.layout = Layout(node_of_each_rank);
    job.oversubscribed = true;
    job.places.resize(job.layout.count_on(node));
    return job;
}

} // namespace

class Shells::Host final : public NamespaceHost, public ExchangeHost {
public:
    Host(Shells& shells, const JobInfo& job)
        : shape(job.hosts.size(), 0, 2), exchange(shells.loop_, *this, shape, job.node),
          nspace(exchange.add_job(shells.loop_, *this, job, {})), shells_(shells) {
        nspace.offer(FrontEndKind::native, native::make_front_end(nspace));
    }

    void send(Vertex neighbour, JobId job, const PeerMessage& message) override {
        shells_.mailbox_.post([this, neighbour, job, bytes = wire::encode(message)] {
            shells_.hosts_.at(neighbour)->exchange.receive(exchange.self(), job,
                                                           wire::decode<PeerMessage>(bytes));
        });
    }
    using NamespaceHost::send;
    void introduce(JobId /*first*/, JobId /*second*/, Callback then) override { then(); }
    void report(const TaskEvent& event) override { shells_.events_.push_back(event); }
    void remove_at_end(const std::string& /*path*/) override {}
    std::string topology_xml() override { return "<topology/>"; }

    TreeShape shape;
    Exchange exchange;
    Namespace& nspace;

private:
    Shells& shells_;
};

Shells::Shells(uint32_t nodes, uint32_t ranks) {
    for (NodeId node = 0; node < nodes; ++node)
        hosts_.push_back(std::make_unique<Host>(*this, job_on(node, nodes, ranks)));
    for (Rank rank = 0; rank < ranks; ++rank)
        variables_.push_back(hosts_[rank % nodes]->nspace.prepare_task(rank).variables);
    thread_ = std::thread([this] { loop_.run(); });
}

Shells::~Shells() {
    mailbox_.post([this] { loop_.stop(); });
    thread_.join();
}

std::unique_ptr<native::Attachment> Shells::attach(Rank rank) {
    return std::make_unique<native::Attachment>(variables(rank).at(native::socket_variable).c_str(),
                                                rank);
}

void Shells::on_loop(const Callback& work) {
    const auto task = std::make_shared<std::packaged_task<void()>>(work);
    std::future<void> done = task->get_future();
    mailbox_.post([task] { (*task)(); });
    done.get();
}

void Shells::with_namespace_of(Rank rank, const std::function<void(Namespace&)>& work) {
    on_loop([&] { work(hosts_[rank % hosts_.size()]->nspace); });
}

void Shells::end_task(Rank rank) {
    with_namespace_of(rank, [&](Namespace& nspace) {
        nspace.drain_task(rank);
        nspace.task_ended(rank);
    });
}

void Shells::abandon(Rank rank) {
    on_loop([&] {
        for (const auto& host : hosts_)
            host->nspace.abandon(RankSet::range(rank, 1));
    });
}

std::vector<TaskEvent> Shells::events() {
    std::vector<TaskEvent> copy;
    on_loop([&] { copy = events_; });
    return copy;
}

bool Shells::is_waiting(Rank rank) {
    std::vector<Wait> waits;
    with_namespace_of(rank, [&](Namespace& nspace) { waits = nspace.waits(); });
    return std::any_of(waits.begin(), waits.end(),
                       [&](const Wait& wait) { return wait.rank == rank; });
}

} // namespace jobshell::test
