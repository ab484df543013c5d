#include "pmix_server/openpmix/server.hpp"

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/openpmix/info_list.hpp"
#include "pmix_server/openpmix/upcalls.hpp"

#include <cstring>
#include <future>

namespace jobshell::openpmix {
namespace {

using Owned = std::unique_ptr<char, void (*)(void*)>;

// A rank's keys take 6 kB. In a larger job, those of other nodes get only what the maps imply.
constexpr uint32_t most_ranks_fully_described = 8192;

// Inherited settings are an outer launcher's, or meant for the tasks' MPI.
void configure_through_environment() {
    for (const auto& [name, value] : own_environment())
        if (name.starts_with("PMIX_"))
            unsetenv(name.c_str());
    setenv("PMIX_MCA_gds", "hash", 1);    // the only store that every client generation can use
    setenv("PMIX_MCA_psec", "native", 1); // a client that lacks munge complains if it is offered
    setenv("PMIX_MCA_pmix_event_caching_window", "0", 1); // tell of a lost client at once
}

void add_keys(InfoList& list, const JobInfo& job, Realm realm, uint32_t member) {
    for (const ReservedKey& key : reserved_keys())
        if (key.realm == realm)
            if (std::optional<KeyValue> value = key.value(job, member))
                list.add(key.name, std::move(*value));
}

InfoList keys_of(const JobInfo& job, Realm realm, uint32_t member) {
    InfoList list;
    add_keys(list, job, realm, member);
    return list;
}

std::string ranks_by_node(const JobInfo& job) {
    std::vector<std::string> lists(job.hosts.size());
    for (Rank rank = 0; rank < job.size(); ++rank) {
        std::string& list = lists[job.layout.node_of(rank)];
        list += (list.empty() ? "" : ",") + std::to_string(rank);
    }
    return join(lists, ";");
}

} // namespace

Server::Server(const JobInfo& job, const std::string& library_path, void* hwloc_topology)
    : job_(job), library_((configure_through_environment(), library_path)) {
    start(hwloc_topology);
    register_job();
    register_clients(job.layout.ranks_on(job.node));
}

void Server::start(void* hwloc_topology) const {
    std::string source = "hwloc";
    pmix_topology_t topology{source.data(), hwloc_topology};
    InfoList settings;
    settings.add(PMIX_SERVER_NSPACE, "jobshell-" + job_.job_id);
    settings.add(PMIX_SERVER_RANK, RankValue{job_.node});
    settings.add(PMIX_HOSTNAME, job_.hosts[job_.node]);
    settings.add(PMIX_HOSTNAME_KEEP_FQDN, true);
    settings.add(PMIX_SERVER_TMPDIR, job_.tmp_dir);
    settings.add(PMIX_SYSTEM_TMPDIR, job_.tmp_dir);
    if (hwloc_topology != nullptr)
        settings.add_borrowed(PMIX_TOPOLOGY2, {PMIX_TOPO, {.topo = &topology}});
    OPENPMIX_CALL(library_, PMIx_server_init, server_module(), settings.data(), settings.size());

    static pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    const auto add_handler = OPENPMIX_FUNCTION(library_, PMIx_Register_event_handler);
    const pmix_hdlr_reg_cbfunc_t without_waiting = [](auto...) {};
    add_handler(&lost, 1, nullptr, 0, lost_client_handler(), without_waiting, nullptr);
}

void Server::register_job() const {
    char* nodes = nullptr;
    char* ranks = nullptr;
    OPENPMIX_CALL(library_, PMIx_generate_regex, join(job_.hosts, ",").c_str(), &nodes);
    const Owned node_map(nodes, free);
    OPENPMIX_CALL(library_, PMIx_generate_ppn, ranks_by_node(job_).c_str(), &ranks);
    const Owned rank_map(ranks, free);

    InfoList list = keys_of(job_, Realm::job, 0);
    list.add_borrowed(PMIX_NODE_MAP, {PMIX_REGEX, {.bo = {nodes, std::strlen(nodes) + 1}}});
    list.add_borrowed(PMIX_PROC_MAP, {PMIX_REGEX, {.bo = {ranks, std::strlen(ranks) + 1}}});
    list.add_array(PMIX_NODE_INFO_ARRAY, keys_of(job_, Realm::node, job_.node));
    for (uint32_t app = 0; app < job_.apps.size(); ++app)
        list.add_array(PMIX_APP_INFO_ARRAY, keys_of(job_, Realm::app, app));
    for (Rank rank = 0; rank < job_.size(); ++rank)
        if (job_.size() <= most_ranks_fully_described || job_.is_local(rank))
            list.add_array(PMIX_PROC_INFO_ARRAY, keys_of(job_, Realm::rank, rank));
    OPENPMIX_CALL(library_, PMIx_server_register_nspace, make_proc(job_.name_space, 0).nspace,
                  static_cast<int>(job_.layout.count_on(job_.node)), list.data(), list.size(),
                  nullptr, nullptr);
}

// The library takes them in order, so only the last call need wait.
void Server::register_clients(const std::vector<Rank>& ranks) const {
    const pmix_op_cbfunc_t without_waiting = [](pmix_status_t /*status*/, void* /*context*/) {};
    for (const Rank rank : ranks) {
        const pmix_proc_t proc = make_proc(job_.name_space, rank);
        OPENPMIX_CALL(library_, PMIx_server_register_client, &proc, geteuid(), getegid(), nullptr,
                      rank == ranks.back() ? nullptr : without_waiting, nullptr);
    }
}

// The library does this next, and so before it sends the job's keys to the client that it is
// letting in.
void Server::share_topology(const std::string& xml) const {
    auto list = std::make_unique<InfoList>();
    list->add(PMIX_HWLOC_XML_V2, xml);
    const pmix_op_cbfunc_t release = [](pmix_status_t /*status*/, void* context) {
        delete static_cast<InfoList*>(context);
    };
    InfoList* kept = list.release();
    OPENPMIX_CALL(library_, PMIx_server_register_nspace, make_proc(job_.name_space, 0).nspace,
                  static_cast<int>(job_.layout.count_on(job_.node)), kept->data(), kept->size(),
                  release, kept);
}

Environment Server::variables_for(Rank rank) const {
    const pmix_proc_t proc = make_proc(job_.name_space, rank);
    char** list = nullptr;
    OPENPMIX_CALL(library_, PMIx_server_setup_fork, &proc, &list);
    Environment variables;
    for (char** entry = list; *entry != nullptr; ++entry) {
        const Owned text(*entry, free);
        const size_t equals = std::strcspn(text.get(), "=");
        variables.emplace(std::string(text.get(), equals), text.get() + equals + 1);
    }
    free(list);
    return variables;
}

void Server::request_data(down::RequestData request) const {
    const auto forward = [](pmix_status_t status, char* data, size_t size, void* context) {
        up::Data answer{*std::unique_ptr<uint64_t>(static_cast<uint64_t*>(context))};
        if (status == PMIX_SUCCESS)
            answer.data.emplace(data, data + size);
        route().send(answer);
    };
    const pmix_proc_t proc = make_proc(job_.name_space, request.owner);
    OPENPMIX_CALL(library_, PMIx_server_dmodex_request, &proc, forward,
                  new uint64_t(request.number));
}

void Server::forget_job() const {
    forget(job_.name_space);
}

// An event takes two turns of the library's loop to reach its handler, and each call waits for one.
void Server::flush_events() const {
    for (int turn = 0; turn < 3; ++turn)
        forget("no such job");
}

// The wait is limited because a caller that never finishes its handshake blocks the library.
void Server::forget(const std::string& name_space) const {
    using Promise = std::promise<void>;
    const pmix_op_cbfunc_t fulfil = [](pmix_status_t /*status*/, void* context) {
        std::unique_ptr<Promise>(static_cast<Promise*>(context))->set_value();
    };
    auto promise = std::make_unique<Promise>();
    const std::future<void> done = promise->get_future();
    const auto deregister = OPENPMIX_FUNCTION(library_, PMIx_server_deregister_nspace);
    deregister(make_proc(name_space, 0).nspace, fulfil, promise.release());
    done.wait_for(std::chrono::seconds(1));
}

} // namespace jobshell::openpmix
