#include "shells.hpp"

#include "pmix_server/native/front_end.hpp"

#include <algorithm>
#include <future>
#include <numeric>

namespace jobshell::test {
namespace {

JobInfo job_on(Vertex shell, JobId id, const std::vector<Vertex>& vertices, uint32_t ranks) {
    // No directory can be made under this one, so attaching leaves nothing on disk.
    JobInfo job{
        .job_id = "1", .name_space = "test-job@" + std::to_string(id), .tmp_dir = "/dev/null"};
    job.id = id;
    job.vertices = vertices;
    job.node = std::find(vertices.begin(), vertices.end(), shell) - vertices.begin();
    job.apps.push_back({0, ranks, "app", "/"});
    for (const Vertex vertex : vertices)
        job.hosts.push_back("host" + std::to_string(vertex));
    std::vector<NodeId> node_of_each_rank(ranks);
    for (Rank rank = 0; rank < ranks; ++rank)
        node_of_each_rank[rank] = rank % vertices.size();
    job.layout = Layout(node_of_each_rank);
    job.oversubscribed = true;
    job.places.resize(job.layout.count_on(job.node));
    return job;
}

} // namespace

class Shells::Host final : public NamespaceHost, public ExchangeHost {
public:
    Host(Shells& shells, Vertex self)
        : exchange(shells.loop_, *this, shells.shape_, self), shells_(shells) {}

    void send(Vertex neighbour, JobId job, const PeerMessage& message) override {
        if (shells_.cut_off_.contains(neighbour) || shells_.cut_off_.contains(exchange.self()))
            return;
        ++shells_.messages_sent_;
        shells_.mailbox_.post([this, neighbour, job, bytes = wire::encode(message)] {
            shells_.hosts_.at(neighbour)->exchange.receive(exchange.self(), job,
                                                           wire::decode<PeerMessage>(bytes));
        });
    }
    std::optional<NodeAddress> address() override { return NodeAddress{"127.0.0.1"}; }
    void register_on_all_shells(JobId /*first*/, JobId /*second*/, Callback then) override {
        shells_.mailbox_.post(std::move(then));
    }
    void report(const TaskEvent& event) override { shells_.events_.push_back(event); }
    void remove_at_end(const std::string& /*path*/) override {}
    void remove_tree_at_end(const std::string& /*path*/) override {}
    std::string topology_xml() override { return "<topology/>"; }

    Exchange exchange;

private:
    Shells& shells_;
};

Shells::Shells(uint32_t nodes, uint32_t ranks, bool fault_tolerant) : shape_(nodes, 0, 2) {
    std::vector<Vertex> vertices(nodes);
    std::iota(vertices.begin(), vertices.end(), 0);
    for (const Vertex vertex : vertices)
        hosts_.push_back(std::make_unique<Host>(*this, vertex));
    thread_ = std::thread([this] { loop_.run(); });
    add_job(vertices, ranks, fault_tolerant);
}

Shells::~Shells() {
    mailbox_.post([this] { loop_.stop(); });
    thread_.join();
}

JobId Shells::add_job(const std::vector<Vertex>& vertices, uint32_t ranks, bool fault_tolerant) {
    const JobId id = ++last_job_;
    on_loop([&] {
        for (const auto& host : hosts_) {
            JobInfo job = job_on(host->exchange.self(), id, vertices, ranks);
            job.fault_tolerant = fault_tolerant;
            Namespace& nspace = host->exchange.add_job(loop_, *host, job, {});
            if (!nspace.local_ranks().empty())
                nspace.offer(FrontEndKind::native, native::make_front_end(nspace));
            for (const Rank rank : nspace.local_ranks())
                variables_[{id, rank}] = nspace.prepare_task(rank).variables;
        }
    });
    return id;
}

void Shells::remove_job(JobId job) {
    on_loop([&] {
        for (const auto& host : hosts_)
            host->exchange.remove_job(job);
    });
}

std::unique_ptr<native::Attachment> Shells::attach(Rank rank, JobId job) {
    return std::make_unique<native::Attachment>(
        variables_.at({job, rank}).at(native::socket_variable).c_str(), rank);
}

void Shells::on_loop(const Callback& work) {
    const auto task = std::make_shared<std::packaged_task<void()>>(work);
    std::future<void> done = task->get_future();
    mailbox_.post([task] { (*task)(); });
    done.get();
}

void Shells::with_namespace_of(Rank rank, const std::function<void(Namespace&)>& work) {
    on_loop([&] { work(*hosts_[rank % hosts_.size()]->exchange.find(1)); });
}

void Shells::end_task(Rank rank) {
    with_namespace_of(rank, [&](Namespace& nspace) {
        nspace.drain_task(rank);
        nspace.task_ended(rank);
    });
}

void Shells::abandon(Rank rank, bool node_is_lost) {
    on_loop([&] {
        for (const auto& host : hosts_)
            host->exchange.find(1)->abandon(RankSet::range(rank, 1), node_is_lost);
    });
}

void Shells::cut_off(Vertex shell) {
    on_loop([&] { cut_off_.insert(shell); });
}

std::vector<TaskEvent> Shells::events() {
    std::vector<TaskEvent> copy;
    on_loop([&] { copy = events_; });
    return copy;
}

std::vector<Wait> Shells::waits_of(Rank rank) {
    std::vector<Wait> waits;
    with_namespace_of(rank, [&](Namespace& nspace) { waits = nspace.waits(); });
    std::erase_if(waits, [&](const Wait& wait) { return wait.rank != rank; });
    return waits;
}

} // namespace jobshell::test
