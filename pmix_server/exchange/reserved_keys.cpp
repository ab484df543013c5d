#include "pmix_server/exchange/reserved_keys.hpp"

#include "pmix_server/exchange/directives.hpp"
#include "support/overloaded.hpp"
#include "support/text.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace jobshell {
namespace {

using Answer = std::optional<KeyValue>;
using Job = const JobInfo&;

Answer job_size(Job job, uint32_t /*member*/) {
    return job.size();
}

Answer universe_size(Job job, uint32_t /*member*/) {
    return std::max(job.universe_size, job.size());
}

Answer node_list(Job job, uint32_t /*member*/) {
    return join(job.hosts, ",");
}

Answer command_line(Job job, uint32_t /*member*/) {
    std::vector<std::string> commands;
    commands.reserve(job.apps.size());
    for (const JobInfo::App& app : job.apps)
        commands.push_back(app.command);
    return join(commands, " : ");
}

template <auto Field>
Answer of_each_app(Job job, uint32_t /*member*/) {
    std::vector<std::string> numbers;
    numbers.reserve(job.apps.size());
    for (const JobInfo::App& app : job.apps)
        numbers.push_back(std::to_string(app.*Field));
    return join(numbers, " ");
}

Answer parent(Job job, uint32_t /*member*/) {
    return job.parent_name_space.empty() ? Answer()
                                         : make_proc(job.parent_name_space, job.parent_rank);
}

Answer own_process_sets(Job job, Rank rank) {
    return ArrayValue::of_strings({process_set_name(job.app_of(rank))});
}

Answer own_rank(Job /*job*/, Rank rank) {
    return RankValue{rank};
}

Answer local_size(Job job, NodeId node) {
    return job.layout.count_on(node);
}

Answer local_rank(Job job, Rank rank) {
    return static_cast<uint16_t>(job.layout.local_rank_of(rank));
}

Answer local_peers(Job job, NodeId node) {
    std::vector<std::string> ranks;
    for (const Rank rank : job.layout.ranks_on(node))
        ranks.push_back(std::to_string(rank));
    return join(ranks, ",");
}

template <std::string JobInfo::Place::*Field>
Answer place(Job job, Rank rank) {
    if (!job.is_local(rank))
        return std::nullopt;
    const std::string& text = job.places.at(job.layout.local_rank_of(rank)).*Field;
    return text.empty() ? Answer() : text;
}

Answer local_cpusets(Job job, NodeId node) {
    std::vector<std::string> cpusets;
    for (const JobInfo::Place& own : job.places)
        if (!own.cpuset.empty()) // the list's separator would split "hwloc:0-3"
            cpusets.push_back(own.cpuset.substr(own.cpuset.find(':') + 1));
    return node == job.node && !cpusets.empty() && cpusets.size() == job.places.size()
               ? join(cpusets, ":")
               : Answer();
}

// The "SK1" of a locality such as "NM0:SK1:L31:CR4:HT8"; empty unless that names one package.
std::string_view package_of(const JobInfo::Place& own) {
    std::string_view part = own.locality;
    part.remove_prefix(std::min(part.find("SK"), part.size()));
    part = part.substr(0, part.find(':'));
    return part.find_first_of(",-") == std::string_view::npos ? part : std::string_view();
}

Answer package_rank(Job job, Rank rank) {
    if (!job.is_local(rank))
        return std::nullopt;
    const auto own = job.places.begin() + job.layout.local_rank_of(rank);
    const std::string_view package = package_of(*own);
    if (package.empty())
        return std::nullopt;
    return static_cast<uint16_t>(
        std::count_if(job.places.begin(), own,
                      [&](const JobInfo::Place& other) { return package_of(other) == package; }));
}

Answer physical_memory(Job job, NodeId node) {
    return node == job.node ? static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))
                            : Answer();
}

// Absent unless true, since Open MPI 5 ignores the value.
Answer oversubscribed(Job job, NodeId node) {
    return node == job.node && job.oversubscribed ? Answer(true) : Answer();
}

constexpr ReservedKey table[] = {
    {PMIX_JOBID, Realm::job, [](Job job, uint32_t) -> Answer { return job.job_id; }},
    {PMIX_NSPACE, Realm::job, [](Job job, uint32_t) -> Answer { return job.name_space; }},
    {PMIX_JOB_SIZE, Realm::job, job_size},
    {PMIX_UNIV_SIZE, Realm::job, universe_size},
    {PMIX_NUM_SLOTS, Realm::job, universe_size},
    {PMIX_MAX_PROCS, Realm::job, job_size},
    // The standard makes this a rank, but clients expect the uint32 that mpirun gives.
    {PMIX_NPROC_OFFSET, Realm::job, [](Job, uint32_t) -> Answer { return uint32_t{0}; }},
    {PMIX_JOB_NUM_APPS, Realm::job,
     [](Job job, uint32_t) -> Answer { return static_cast<uint32_t>(job.apps.size()); }},
    {PMIX_NUM_NODES, Realm::job,
     [](Job job, uint32_t) -> Answer { return static_cast<uint32_t>(job.hosts.size()); }},
    {PMIX_NODE_LIST, Realm::job, node_list},
    {PMIX_CMD_LINE, Realm::job, command_line},
    {PMIX_SESSION_ID, Realm::job, [](Job, uint32_t) -> Answer { return uint32_t{0}; }},
    {PMIX_RM_NAME, Realm::job, [](Job, uint32_t) -> Answer { return std::string("jobshell"); }},
    {PMIX_HOSTNAME_KEEP_FQDN, Realm::job, [](Job, uint32_t) -> Answer { return true; }},
    {PMIX_SERVER_NSPACE, Realm::job,
     [](Job job, uint32_t) -> Answer { return "jobshell-" + job.job_id; }},
    {PMIX_SERVER_RANK, Realm::job,
     [](Job job, uint32_t) {
         return job.node < job.vertices.size() ? RankValue{job.vertices[job.node]} : Answer();
     }},
    {PMIX_PARENT_ID, Realm::job, parent},
    {PMIX_SPAWNED, Realm::job,
     [](Job job, uint32_t) -> Answer { return !job.parent_name_space.empty(); }},
    {PMIX_TMPDIR, Realm::job, [](Job job, uint32_t) -> Answer { return job.tmp_dir; }},
    {PMIX_NSDIR, Realm::job, [](Job job, uint32_t) -> Answer { return job.namespace_dir(); }},
    {PMIX_TDIR_RMCLEAN, Realm::job, [](Job, uint32_t) -> Answer { return true; }},
    // PRRTE's own, from which Open MPI 5 fills MPI_INFO_ENV.
    {"OMPI_APP_SIZES", Realm::job, of_each_app<&JobInfo::App::size>},
    {"OMPI_FIRST_RANKS", Realm::job, of_each_app<&JobInfo::App::first_rank>},

    {PMIX_APPNUM, Realm::app, [](Job, uint32_t app) -> Answer { return app; }},
    {PMIX_APP_SIZE, Realm::app, [](Job job, uint32_t app) -> Answer { return job.apps[app].size; }},
    {PMIX_APPLDR, Realm::app,
     [](Job job, uint32_t app) -> Answer { return RankValue{job.apps[app].first_rank}; }},
    {PMIX_APP_ARGV, Realm::app,
     [](Job job, uint32_t app) -> Answer { return job.apps[app].command; }},
    {PMIX_WDIR, Realm::app,
     [](Job job, uint32_t app) -> Answer { return job.apps[app].directory; }},

    {PMIX_NODEID, Realm::node, [](Job, NodeId node) -> Answer { return node; }},
    {PMIX_HOSTNAME, Realm::node, [](Job job, NodeId node) -> Answer { return job.hosts[node]; }},
    {PMIX_LOCAL_SIZE, Realm::node, local_size},
    {PMIX_NODE_SIZE, Realm::node, local_size},
    {PMIX_LOCAL_PEERS, Realm::node, local_peers},
    {PMIX_LOCALLDR, Realm::node,
     [](Job job, NodeId node) -> Answer { return RankValue{job.layout.ranks_on(node).at(0)}; }},
    {PMIX_LOCAL_PROCS, Realm::node,
     [](Job job, NodeId node) -> Answer {
         return ArrayValue::of_procs(job.name_space, job.layout.ranks_on(node));
     }},
    {PMIX_LOCAL_CPUSETS, Realm::node, local_cpusets},
    {PMIX_AVAIL_PHYS_MEMORY, Realm::node, physical_memory},
    {PMIX_NODE_OVERSUBSCRIBED, Realm::node, oversubscribed},

    {PMIX_RANK, Realm::rank, own_rank},
    {PMIX_GLOBAL_RANK, Realm::rank, own_rank},
    {PMIX_APPNUM, Realm::rank, [](Job job, Rank rank) -> Answer { return job.appnum(rank); }},
    {PMIX_APP_RANK, Realm::rank,
     [](Job job, Rank rank) -> Answer {
         return RankValue{rank - job.apps[job.app_of(rank)].first_rank};
     }},
    {PMIX_LOCAL_RANK, Realm::rank, local_rank},
    {PMIX_NODE_RANK, Realm::rank, local_rank},
    {PMIX_NODEID, Realm::rank,
     [](Job job, Rank rank) -> Answer { return job.layout.node_of(rank); }},
    {PMIX_HOSTNAME, Realm::rank,
     [](Job job, Rank rank) -> Answer { return job.hosts[job.layout.node_of(rank)]; }},
    {PMIX_PSET_NAME, Realm::rank,
     [](Job job, Rank rank) -> Answer { return process_set_name(job.app_of(rank)); }},
    {PMIX_REINCARNATION, Realm::rank, [](Job, Rank) -> Answer { return uint32_t{0}; }},
    {PMIX_PROCID, Realm::rank,
     [](Job job, Rank rank) {
         return job.is_local(rank) ? make_proc(job.name_space, rank) : Answer();
     }},
    {PMIX_PSET_NAMES, Realm::rank,
     [](Job job, Rank rank) {
         return job.is_local(rank) ? own_process_sets(job, rank) : Answer();
     }},
    {PMIX_PARENT_ID, Realm::rank, parent},
    {PMIX_PACKAGE_RANK, Realm::rank, package_rank},
    {PMIX_CPUSET, Realm::rank, place<&JobInfo::Place::cpuset>},
    {PMIX_LOCALITY_STRING, Realm::rank, place<&JobInfo::Place::locality>},
    {PMIX_PROCDIR, Realm::rank,
     [](Job job, Rank rank) { return job.is_local(rank) ? job.process_dir(rank) : Answer(); }},
};

} // namespace

std::span<const ReservedKey> reserved_keys() {
    return table;
}

ArrayValue ArrayValue::of_procs(const std::string& name_space, const std::vector<Rank>& ranks) {
    struct Storage {
        std::vector<pmix_proc_t> procs;
        pmix_data_array_t array{};
    };
    const auto storage = std::make_shared<Storage>();
    for (const Rank rank : ranks)
        storage->procs.push_back(make_proc(name_space, rank));
    storage->array = {PMIX_PROC, ranks.size(), storage->procs.data()};
    return {std::shared_ptr<pmix_data_array_t>(storage, &storage->array)};
}

ArrayValue ArrayValue::of_strings(std::vector<std::string> strings) {
    struct Storage {
        std::vector<std::string> strings;
        std::vector<char*> pointers;
        pmix_data_array_t array{};
    };
    const auto storage = std::make_shared<Storage>();
    storage->strings = std::move(strings);
    for (std::string& text : storage->strings)
        storage->pointers.push_back(text.data());
    storage->array = {PMIX_STRING, storage->pointers.size(), storage->pointers.data()};
    return {std::shared_ptr<pmix_data_array_t>(storage, &storage->array)};
}

std::string process_set_name(uint32_t app) {
    return "jobshell://app/" + std::to_string(app);
}

pmix_value_t borrow_as_pmix(const KeyValue& value) {
    return std::visit(
        Overloaded{
            [](bool flag) {
                return pmix_value_t{PMIX_BOOL, {.flag = flag}};
            },
            [](uint16_t number) {
                return pmix_value_t{PMIX_UINT16, {.uint16 = number}};
            },
            [](uint32_t number) {
                return pmix_value_t{PMIX_UINT32, {.uint32 = number}};
            },
            [](uint64_t number) {
                return pmix_value_t{PMIX_UINT64, {.uint64 = number}};
            },
            [](const pmix_proc_t& proc) {
                return pmix_value_t{PMIX_PROC, {.proc = const_cast<pmix_proc_t*>(&proc)}};
            },
            [](const ArrayValue& items) {
                return pmix_value_t{PMIX_DATA_ARRAY, {.darray = items.array.get()}};
            },
            [](RankValue rank) {
                return pmix_value_t{PMIX_PROC_RANK, {.rank = rank.rank}};
            },
            [](const std::string& text) {
                return pmix_value_t{PMIX_STRING, {.string = const_cast<char*>(text.c_str())}};
            },
        },
        value);
}

void make_process_dir(const JobInfo& job, Rank rank) {
    mkdir(job.namespace_dir().c_str(), S_IRWXU);
    mkdir(job.process_dir(rank).c_str(), S_IRWXU);
}

} // namespace jobshell
