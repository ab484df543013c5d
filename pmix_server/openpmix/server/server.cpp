#include "pmix_server/openpmix/server/server.hpp"

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/openpmix/info_list.hpp"
#include "pmix_server/openpmix/server/listener.hpp"
#include "pmix_server/openpmix/server/shell_link.hpp"
#include "pmix_server/openpmix/server/upcalls.hpp"
#include "support/error.hpp"

#include <hwloc.h>

#include <cstring>
#include <filesystem>
#include <future>

namespace jobshell::openpmix {
namespace {

using Owned = std::unique_ptr<char, void (*)(void*)>;

// A rank's keys take 6 kB. In a larger job, ranks of other nodes get only the keys that the node
// and rank maps imply.
constexpr uint32_t most_ranks_fully_described = 8192;

// Inherited settings are an outer launcher's, or meant for the tasks' MPI.
std::string configured(const std::string& library) {
    for (const auto& [name, value] : own_environment())
        if (name.starts_with("PMIX_") || name.starts_with("HWLOC_"))
            unsetenv(name.c_str());
    setenv("PMIX_MCA_gds", "hash", 1);    // the only store that every client generation can use
    setenv("PMIX_MCA_psec", "native", 1); // a client that lacks munge complains if it is offered
    setenv("PMIX_MCA_pmix_event_caching_window", "0", 1); // report a lost client at once
    setenv("HWLOC_PLUGINS_PATH", "", 1);                  // plug-ins are slow to load
    // A library that has been moved since it was built would not find its help texts.
    const auto texts = std::filesystem::path(library).parent_path() / "../share/pmix";
    if (is_present(texts))
        setenv("PMIX_PKGDATADIR", texts.c_str(), 1);
    return library;
}

// The library keeps using this topology for ever. Given none, it would discover the machine again.
hwloc_topology_t load_topology(const std::string& xml) {
    static hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0 ||
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) != 0 ||
        hwloc_topology_set_xmlbuffer(topology, xml.c_str(), static_cast<int>(xml.size() + 1)) !=
            0 ||
        hwloc_topology_load(topology) != 0)
        throw system_error("the OpenPMIx server cannot load the node's topology");
    return topology;
}

// Open MPI 3 has hwloc 1, and without this each of its ranks discovers the machine.
std::string xml_for_hwloc1(hwloc_topology_t topology) {
    char* buffer = nullptr;
    int size = 0;
    checked(hwloc_topology_export_xmlbuffer(topology, &buffer, &size,
                                            HWLOC_TOPOLOGY_EXPORT_XML_FLAG_V1),
            "the OpenPMIx server cannot write the node's topology");
    std::string text(buffer);
    hwloc_free_xmlbuffer(topology, buffer);
    return text;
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

Server::Server(const down::Start& start)
    : library_(configured(start.library)), topology_xml_(start.topology_xml) {
    std::string source = "hwloc";
    pmix_topology_t topology{source.data(), load_topology(topology_xml_)};
    old_topology_xml_ = xml_for_hwloc1(static_cast<hwloc_topology_t>(topology.topology));
    InfoList settings;
    settings.add(PMIX_SERVER_NSPACE, std::string(server_name_space));
    settings.add(PMIX_SERVER_RANK, RankValue{0});
    settings.add(PMIX_HOSTNAME, start.host);
    settings.add(PMIX_HOSTNAME_KEEP_FQDN, true);
    settings.add(PMIX_SERVER_TMPDIR, start.directory);
    settings.add(PMIX_SYSTEM_TMPDIR, start.directory);
    settings.add_borrowed(PMIX_TOPOLOGY2, {PMIX_TOPO, {.topo = &topology}});
    OPENPMIX_CALL(library_, PMIx_server_init, server_module(library_), settings.data(),
                  settings.size());
    if (!library_is_listening())
        throw Error(start.library + " opens its port in a way that jobshell does not know");

    static pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    const auto add_handler = OPENPMIX_FUNCTION(library_, PMIx_Register_event_handler);
    const pmix_hdlr_reg_cbfunc_t without_waiting = [](auto...) {};
    add_handler(&lost, 1, nullptr, 0, lost_client_handler(), without_waiting, nullptr);
}

void Server::add_job(JobInfo job) const {
    register_namespace(job);
    register_clients(job);
    remember_job(std::move(job));
}

void Server::register_namespace(const JobInfo& job) const {
    char* nodes = nullptr;
    char* ranks = nullptr;
    OPENPMIX_CALL(library_, PMIx_generate_regex, join(job.hosts, ",").c_str(), &nodes);
    const Owned node_map(nodes, free);
    OPENPMIX_CALL(library_, PMIx_generate_ppn, ranks_by_node(job).c_str(), &ranks);
    const Owned rank_map(ranks, free);

    InfoList list = keys_of(job, Realm::job, 0);
    list.add_borrowed(PMIX_NODE_MAP, {PMIX_REGEX, {.bo = {nodes, std::strlen(nodes) + 1}}});
    list.add_borrowed(PMIX_PROC_MAP, {PMIX_REGEX, {.bo = {ranks, std::strlen(ranks) + 1}}});
    const uint32_t local_size = job.layout.count_on(job.node);
    if (local_size > 0) {
        list.add(PMIX_HWLOC_XML_V2, topology_xml_);
        list.add(PMIX_HWLOC_XML_V1, old_topology_xml_);
        list.add_array(PMIX_NODE_INFO_ARRAY, keys_of(job, Realm::node, job.node));
    }
    for (uint32_t app = 0; app < job.apps.size(); ++app)
        list.add_array(PMIX_APP_INFO_ARRAY, keys_of(job, Realm::app, app));
    for (Rank rank = 0; rank < job.size(); ++rank)
        if (job.size() <= most_ranks_fully_described || job.is_local(rank))
            list.add_array(PMIX_PROC_INFO_ARRAY, keys_of(job, Realm::rank, rank));
    OPENPMIX_CALL(library_, PMIx_server_register_nspace, make_proc(job.name_space, 0).nspace,
                  static_cast<int>(local_size), list.data(), list.size(), nullptr, nullptr);
}

// The library registers clients in order, so only the last call need wait.
void Server::register_clients(const JobInfo& job) const {
    const pmix_op_cbfunc_t without_waiting = [](pmix_status_t /*status*/, void* /*context*/) {};
    const std::vector<Rank> ranks = job.layout.ranks_on(job.node);
    for (const Rank rank : ranks) {
        const pmix_proc_t proc = make_proc(job.name_space, rank);
        OPENPMIX_CALL(library_, PMIx_server_register_client, &proc, geteuid(), getegid(), nullptr,
                      rank == ranks.back() ? nullptr : without_waiting, nullptr);
    }
}

// Removing a job frees the library's records of its pending Gets, so finish those Gets first.
void Server::remove_job(const std::string& name_space) const {
    remove_port(name_space);
    for (const Ticket ticket : calls_that_need(name_space))
        complete({ticket, PMIX_ERR_NOT_FOUND, {}});
    flush();
    forget_job(name_space);
    OPENPMIX_FUNCTION(library_, PMIx_server_deregister_nspace)
    (
        make_proc(name_space, 0).nspace, [](auto...) {}, nullptr);
}

// Some of OpenPMIx 4.2's callbacks touch a client's queue from whichever thread calls them.
void Server::complete(down::Complete result) const {
    on_library_thread(
        [kept = std::move(result)]() mutable { openpmix::complete(std::move(kept)); });
}

// Look for the key before fetching the data, so that a key that is found is also in the data.
void Server::request_data(const down::RequestData& request) const {
    const auto forward = [](pmix_status_t status, char* data, size_t size, void* context) {
        const std::unique_ptr<up::OfClient> answer(static_cast<up::OfClient*>(context));
        if (auto* found = std::get_if<up::Data>(&answer->payload); found && status == PMIX_SUCCESS)
            found->data.emplace(data, data + size);
        send_to_shell(*answer);
    };
    const pmix_proc_t owner = make_proc(request.owner.name_space, request.owner.rank);
    const up::Data answer{request.number, std::nullopt, has_key(owner, request.key)};
    OPENPMIX_CALL(library_, PMIx_server_dmodex_request, &owner, forward,
                  new up::OfClient{request.owner, answer});
}

// No commit can bring a reserved key, so there is none to wait for.
bool Server::has_key(const pmix_proc_t& owner, const std::string& key) const {
    if (key.empty() || key.starts_with("pmix"))
        return true;
    InfoList directives;
    directives.add(PMIX_OPTIONAL, true);
    pmix_value_t* value = nullptr;
    const pmix_status_t status = OPENPMIX_FUNCTION(library_, PMIx_Get)(
        &owner, key.c_str(), directives.data(), directives.size(), &value);
    if (value != nullptr)
        OPENPMIX_FUNCTION(library_, PMIx_Value_destruct)(value);
    free(value);
    return status == PMIX_SUCCESS || status == PMIX_ERR_EXISTS_OUTSIDE_SCOPE;
}

// Open MPI takes every process named in the event to be dead, unless it is named in an array.
void Server::notify(const down::Notify& order) const {
    struct Event {
        pmix_proc_t dead;
        pmix_proc_t job;
        pmix_data_array_t audience{PMIX_PROC, 1, &job};
        InfoList info;
    };
    auto* event = new Event{make_proc(order.dead.name_space, order.dead.rank),
                            make_proc(order.name_space, PMIX_RANK_WILDCARD)};
    event->info.add_borrowed(PMIX_EVENT_AFFECTED_PROC, {PMIX_PROC, {.proc = &event->dead}});
    event->info.add_borrowed(PMIX_EVENT_CUSTOM_RANGE,
                             {PMIX_DATA_ARRAY, {.darray = &event->audience}});
    const pmix_op_cbfunc_t release = [](pmix_status_t /*status*/, void* context) {
        delete static_cast<Event*>(context);
    };
    const pmix_proc_t source = make_proc(server_name_space, 0);
    OPENPMIX_CALL(library_, PMIx_Notify_event, PMIX_ERR_PROC_TERM_WO_SYNC, &source,
                  PMIX_RANGE_CUSTOM, event->info.data(), event->info.size(), release, event);
}

// An event takes two turns of the library's loop to reach its handler. If the library hangs, so
// does this, and the shell stops giving this server jobs.
void Server::flush() const {
    for (int turn = 0; turn < 3; ++turn) {
        const auto turned = std::make_shared<std::promise<void>>();
        const std::future<void> done = turned->get_future();
        on_library_thread([turned] { turned->set_value(); });
        done.wait();
    }
}

// The library has no call to run work on its thread, but it calls back from that thread when it
// fails to find a client.
void Server::on_library_thread(std::function<void()> work) const {
    using Work = std::function<void()>;
    const pmix_op_cbfunc_t run = [](pmix_status_t /*status*/, void* context) {
        (*std::unique_ptr<Work>(static_cast<Work*>(context)))();
    };
    static const auto deregister = OPENPMIX_FUNCTION(library_, PMIx_server_deregister_client);
    static const pmix_proc_t nobody = make_proc("no such job", 0);
    deregister(&nobody, run, new Work(std::move(work)));
}

} // namespace jobshell::openpmix
