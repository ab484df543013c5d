#include "pmix_server/exchange/reserved_keys.hpp"

#include "support/overloaded.hpp"
#include "support/text.hpp"

#include <sys/stat.h>

namespace jobshell {
namespace {

using Answer = std::optional<KeyValue>;
using Job = const JobInfo&;

Answer job_size(Job job, uint32_t /*member*/) {
    return job.size();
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

// Absent unless true, since Open MPI 5 ignores the value.
Answer oversubscribed(Job job, NodeId node) {
    return node == job.node && job.oversubscribed ? Answer(true) : Answer();
}

constexpr ReservedKey table[] = {
    {PMIX_JOBID, Realm::job, [](Job job, uint32_t) -> Answer { return job.job_id; }},
    {PMIX_NSPACE, Realm::job, [](Job job, uint32_t) -> Answer { return job.name_space; }},
    {PMIX_JOB_SIZE, Realm::job, job_size},
    {PMIX_UNIV_SIZE, Realm::job, job_size},
    {PMIX_MAX_PROCS, Realm::job, job_size},
    {PMIX_NPROC_OFFSET, Realm::job, [](Job, uint32_t) -> Answer { return RankValue{0}; }},
    {PMIX_JOB_NUM_APPS, Realm::job,
     [](Job job, uint32_t) -> Answer { return static_cast<uint32_t>(job.apps.size()); }},
    {PMIX_NUM_NODES, Realm::job,
     [](Job job, uint32_t) -> Answer { return static_cast<uint32_t>(job.hosts.size()); }},
    {PMIX_NODE_LIST, Realm::job, [](Job job, uint32_t) -> Answer { return join(job.hosts, ","); }},
    {PMIX_TMPDIR, Realm::job, [](Job job, uint32_t) -> Answer { return job.tmp_dir; }},
    {PMIX_NSDIR, Realm::job, [](Job job, uint32_t) -> Answer { return job.namespace_dir(); }},
    {PMIX_TDIR_RMCLEAN, Realm::job, [](Job, uint32_t) -> Answer { return true; }},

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
    {PMIX_NODE_OVERSUBSCRIBED, Realm::node, oversubscribed},

    {PMIX_RANK, Realm::rank, own_rank},
    {PMIX_GLOBAL_RANK, Realm::rank, own_rank},
    {PMIX_APPNUM, Realm::rank, [](Job job, Rank rank) -> Answer { return job.app_of(rank); }},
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
    {PMIX_CPUSET, Realm::rank, place<&JobInfo::Place::cpuset>},
    {PMIX_LOCALITY_STRING, Realm::rank, place<&JobInfo::Place::locality>},
    {PMIX_PROCDIR, Realm::rank,
     [](Job job, Rank rank) { return job.is_local(rank) ? job.process_dir(rank) : Answer(); }},
};

} // namespace

std::span<const ReservedKey> reserved_keys() {
    return table;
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
