#include "pmix_server/pmi/service.hpp"

#include "pmix_server/pmi/line.hpp"
#include "pmix_server/pmi/mapping.hpp"
#include "pmix_server/pmi/segments.hpp"

#include <algorithm>
#include <fstream>

namespace jobshell::pmi {
namespace {

constexpr std::string_view topology_key = "PMI_hwloc_xmlfile";
constexpr std::string_view mapping_key = "PMI_process_mapping";
constexpr uint32_t most_keys_per_rank = 65536;

// MPICH 4.0 crashes on a mapping of more than 480 characters. Given none, it compares host names.
constexpr size_t longest_mapping = 470;

// MPICH 5 names files in /dev/shm after the key space, so no two jobs on a host may share its name.
std::string key_space_of(const JobInfo& job) {
    return "kvs_" + job.job_id + "_" + std::to_string(job.id - 1);
}

// Behind a wrapper, only a process's memory mappings show whether it runs an MPI.
bool runs_an_mpi(const std::vector<pid_t>& processes) {
    return std::ranges::any_of(
        processes, [](pid_t pid) { return mappings_of(pid).find("/libmpi") != std::string::npos; });
}

} // namespace

Service::Service(Namespace& nspace, bool offers_topology_file)
    : nspace_(nspace), keys_(nspace.job().hosts.size() > 1),
      offers_topology_file_(offers_topology_file), barrier_{FrontEndKind::pmi} {
    barrier_.procs[job().id] = nspace.everyone();
    for (const auto& [key, value] : job().preput)
        keys_.put_for_this_node(key, value);
}

std::string Service::key_space_name() const {
    return key_space_of(job());
}

void Service::admit_pair(Rank rank, std::string_view key, std::string_view value, bool is_new) {
    if (key.size() > max_key_size || value.size() > max_value_size)
        throw ProtocolError("put a PMI key of more than " + std::to_string(max_key_size) +
                            " bytes, or a value of more than " + std::to_string(max_value_size));
    if (is_new && ++key_counts_[rank] > most_keys_per_rank)
        throw ProtocolError("put more than " + std::to_string(most_keys_per_rank) + " PMI keys");
    for (const std::string& path : segments_in(value))
        nspace_.host().remove_at_end(path);
}

void Service::put(Rank rank, std::string_view key, std::string_view value) {
    admit_pair(rank, key, value, keys_.get(key) == nullptr);
    keys_.put(key, value);
}

const std::string* Service::get(Rank asker, std::string_view key) {
    if (key == topology_key && keys_.get(key) == nullptr &&
        (offers_topology_file_ || runs_an_mpi(nspace_.host().processes_of(asker))))
        write_topology_file();
    if (key == mapping_key && std::exchange(owes_mapping_, false))
        if (const auto mapping = process_mapping(job().layout, longest_mapping))
            keys_.put_for_this_node(mapping_key, *mapping);
    return keys_.get(key);
}

// Without this file, each rank discovers the topology for itself.
void Service::write_topology_file() {
    const std::string path = job().memory_dir + "/topology.xml";
    std::ofstream file(path);
    const bool fits_a_value =
        path.size() < max_value_size && path.find_first_of(" \n=") == std::string::npos;
    if (file << nspace_.host().topology_xml() << std::flush && fits_a_value)
        keys_.put_for_this_node(topology_key, path);
}

void Service::put_node_attribute(Rank rank, const std::string& key, const std::string& value) {
    admit_pair(rank, key, value, !node_attributes_.contains(key));
    node_attributes_[key] = value;
    while (const auto wait = attribute_waits_.extract(key))
        wait.mapped().then(&value);
}

// The attributes that PMI-2 defines for a node.
void Service::list_local_ranks() {
    std::vector<std::string> ranks;
    for (const Rank rank : nspace_.local_ranks())
        ranks.push_back(std::to_string(rank));
    node_attributes_["localRanks"] = join(ranks, ",");
    node_attributes_["localRanksCount"] = std::to_string(ranks.size());
}

void Service::get_node_attribute(Rank rank, const std::string& key, bool waits, OnValue then) {
    if (key.starts_with("localRanks") && !node_attributes_.contains("localRanks"))
        list_local_ranks();
    if (const auto found = node_attributes_.find(key); found != node_attributes_.end())
        return then(&found->second);
    if (!waits || nspace_.is_abandoned(RankSet(nspace_.local_ranks())))
        return then(nullptr);
    if (attribute_waits_.size() >= most_keys_per_rank)
        throw ProtocolError("keeps asking for PMI node attributes and awaits no reply");
    attribute_waits_.emplace(key, AttributeWait{rank, std::move(then)});
    nspace_.wait_began();
}

void Service::enter_barrier(Rank rank, OnDone then) {
    if (!in_barrier_.insert(rank).second)
        throw ProtocolError("entered a PMI barrier that it was already in");
    Arrival arrival{.job = job().id, .rank = rank, .data = keys_.take_changes()};
    arrival.then = [this, rank, done = std::move(then)](const CollectiveResult& result) {
        in_barrier_.erase(rank);
        if (result.is_first)
            keys_.import(result.data);
        done(result.status == CallStatus::done);
    };
    nspace_.exchange().collectives().enter(barrier_, std::move(arrival));
}

std::vector<Wait> Service::waits() const {
    std::vector<Wait> all;
    all.reserve(attribute_waits_.size());
    for (const auto& [key, wait] : attribute_waits_)
        all.push_back({wait.rank, "a Get of the node attribute '" + printable(key, 64) + "'"});
    return all;
}

void Service::fail_abandoned_waits() {
    if (nspace_.is_abandoned(RankSet(nspace_.local_ranks())))
        for (const auto& [key, wait] : std::exchange(attribute_waits_, {}))
            wait.then(nullptr);
}

void Service::change_names(Rank rank, names::Request request, const OnDone& then) {
    nspace_.ask_names(
        rank, FrontEndKind::pmi, std::move(request),
        [then](const names::Answer& answer) { then(answer.status == CallStatus::done); });
}

// A port must fit the reply to a lookup, in either version.
void Service::publish(Rank rank, const std::string& name, const std::string& port,
                      const OnDone& then) {
    if (port.size() > max_value_size || port.find('\n') != std::string::npos)
        return then(false);
    names::Publish request;
    request.values[name] = port;
    change_names(rank, std::move(request), then);
}

void Service::unpublish(Rank rank, const std::string& name, const OnDone& then) {
    change_names(rank, names::Unpublish{std::vector{name}}, then);
}

void Service::lookup(Rank rank, const std::string& name, const OnValue& then) {
    nspace_.ask_names(rank, FrontEndKind::pmi, names::Lookup{std::vector{name}},
                      [then](const names::Answer& answer) {
                          then(answer.found.empty() ? nullptr : &answer.found.front().value);
                      });
}

void Service::spawn(Rank rank, const SpawnRequest& request, const OnValue& then) {
    nspace_.spawn(rank, request, [this, then](const SpawnResult& result) {
        // The child job may have ended already.
        const Namespace* child = nspace_.exchange().find(result.job);
        const std::string name = child != nullptr ? key_space_of(child->job()) : "ended";
        then(result.error.empty() ? &name : nullptr);
    });
}

} // namespace jobshell::pmi
