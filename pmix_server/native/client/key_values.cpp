#include "pmix_server/native/client/key_values.hpp"

#include "pmix_server/exchange/reserved_keys.hpp"
#include "pmix_server/native/shared/log_tail.hpp"

#include <algorithm>
#include <cstring>

namespace jobshell::native {
namespace {

using Effort = request::Get::Effort;

constexpr char group_key_mark = '\1';

bool is_reserved(std::string_view key) {
    return key.starts_with("pmix");
}

// The standard forbids putting any reserved key, but Open MPI puts these and fails if it may not.
bool may_be_put(std::string_view key) {
    return !is_reserved(key) || key == PMIX_HOSTNAME || key == PMIX_CPUSET ||
           key == PMIX_LOCALITY_STRING || key == "pmix.arch";
}

template <class T>
T read_shell_entry(Store& store, uint32_t job_size, std::string_view key) {
    const Store::Found found = store.find(job_size, key, anyone);
    if (!found.value)
        throw Damaged();
    return wire::decode<T>(*found.value);
}

uint8_t audience_of(pmix_scope_t scope) {
    require(scope == PMIX_LOCAL || scope == PMIX_REMOTE || scope == PMIX_GLOBAL,
            PMIX_ERR_NOT_SUPPORTED);
    return (scope != PMIX_REMOTE ? same_node : 0) | (scope != PMIX_LOCAL ? other_nodes : 0);
}

std::string key_in_group(std::string_view key, uint64_t context_id) {
    std::string qualified = group_key_mark + std::to_string(context_id) + ":" + std::string(key);
    require(qualified.size() <= max_key_size);
    return qualified;
}

NodeId node_asked_about(const JobInfo& job, NodeId usual, const Directives& directives) {
    const auto host = directives.text(PMIX_HOSTNAME);
    const auto node = host
                          ? std::find(job.hosts.begin(), job.hosts.end(), *host) - job.hosts.begin()
                          : directives.number(PMIX_NODEID).value_or(usual);
    require(static_cast<uint64_t>(node) < job.hosts.size(), PMIX_ERR_NOT_FOUND);
    return node;
}

uint32_t app_asked_about(const JobInfo& job, Rank rank, const Directives& directives) {
    const auto app = directives.number(PMIX_APPNUM).value_or(job.app_of(rank));
    require(static_cast<uint64_t>(app) < job.apps.size(), PMIX_ERR_NOT_FOUND);
    return app;
}

} // namespace

std::string_view checked_key(const char* key) {
    require(key != nullptr);
    const size_t size = strnlen(key, max_key_size + 1);
    require(size > 0 && size <= max_key_size);
    return {key, size};
}

KeyValues::KeyValues(SharedMemory& memory, Channel& channel, uint32_t job_size, Rank self)
    : channel_(channel), memory_(memory), store_(memory), index_(store_, job_size),
      job_(read_shell_entry<JobInfo>(store_, job_size, job_info_key)), self_(self),
      jobs_(channel, job_, self), slot_(memory.slot(job_.layout.local_rank_of(self))),
      log_(Store::Log::read(slot_)) {}

void KeyValues::put(pmix_scope_t scope, std::string_view key, const pmix_value_t& value) {
    require(may_be_put(key));
    if (scope == PMIX_INTERNAL)
        return store_internal(nullptr, key, value);
    // Checked before copying too, since a byte object is the usual way to be too large.
    require(value.type != PMIX_BYTE_OBJECT || value.data.bo.size <= max_payload_size,
            PMIX_ERR_OUT_OF_RESOURCE);
    const uint8_t audience = audience_of(scope);
    std::string bytes = encode_value(value);
    require(bytes.size() <= max_value_size, PMIX_ERR_OUT_OF_RESOURCE);
    const std::lock_guard lock(mutex_);
    if (find_private(self_, key) != nullptr)
        private_[self_].erase(std::string(key));
    std::vector<Uncommitted>& values = uncommitted_[std::string(key)];
    std::erase_if(values, [&](const Uncommitted& old) { return old.audience == audience; });
    values.push_back({std::move(bytes), audience});
}

void KeyValues::store_internal(const pmix_proc_t* proc, std::string_view key,
                               const pmix_value_t& value) {
    std::string bytes = encode_value(value);
    const pmix_proc_t owner = proc != nullptr ? jobs_.outside_group(*proc) : make_proc("", self_);
    if (!jobs_.is_own(owner.nspace)) {
        const auto job = jobs_.find(owner.nspace);
        require(job != nullptr, PMIX_ERR_NOT_FOUND);
        return jobs_.store(*job, owner.rank, key, std::move(bytes));
    }
    const std::lock_guard lock(mutex_);
    private_[owner.rank][std::string(key)] = std::move(bytes);
}

void KeyValues::commit() {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, values] : uncommitted_)
        for (const Uncommitted& entry : values)
            store_.append(self_, log_, {key, entry.value, entry.audience});
    uncommitted_.clear();
    publish_log();
}

void KeyValues::commit_for_group(uint64_t context_id,
                                 const std::map<std::string, std::string>& values) {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, value] : values)
        store_.append(self_, log_, {key_in_group(key, context_id), value});
    publish_log();
}

// The shell sets `watched` and then reads the log, while we do the reverse. So at least one side
// sees the other's write.
void KeyValues::publish_log() {
    log_.publish(slot_);
    if (slot_.watched != 0 && slot_.watched.exchange(0) != 0)
        channel_.send_notice(request::Notice{request::Notice::Of::watched_commit});
}

const std::string* KeyValues::find_private(Rank rank, std::string_view key) const {
    const auto owner = private_.find(rank);
    if (owner == private_.end())
        return nullptr;
    const auto entry = owner->second.find(key);
    return entry == owner->second.end() ? nullptr : &entry->second;
}

std::optional<std::string_view> KeyValues::find_committed(Rank rank, std::string_view key) {
    const Audience reader = rank == self_ ? anyone : job_.is_local(rank) ? same_node : other_nodes;
    const Store::Found found = store_.find(rank, key, reader);
    require(found.value || !found.exists, PMIX_ERR_EXISTS_OUTSIDE_SCOPE);
    return found.value;
}

// Open MPI 5.0 cannot count a launcher's process sets, and once ranks are in one, it takes any name
// for a set and writes past the end of its group.
void KeyValues::note_mpi(const Directives& model) {
    is_mpi_ = true;
    if (model.text(PMIX_MODEL_LIBRARY_NAME) == "OpenMPI" &&
        model.text(PMIX_MODEL_LIBRARY_VERSION).value_or("").starts_with("5.0."))
        shows_process_sets_ = false;
}

KeyValues::Lookup KeyValues::find(const pmix_proc_t* proc, std::string_view key,
                                  const Directives& directives) {
    if (!shows_process_sets_ && key == PMIX_PSET_NAME)
        throw Failure{PMIX_ERR_NOT_FOUND};
    std::string qualified;
    if (const auto context_id = directives.number(PMIX_GROUP_CONTEXT_ID))
        key = qualified = key_in_group(key, *context_id);
    if (proc == nullptr || jobs_.is_own(proc->nspace))
        return find_in_own_job(proc != nullptr ? proc->rank : self_, key, directives);
    const pmix_proc_t owner = jobs_.outside_group(*proc);
    return jobs_.is_own(owner.nspace) ? find_in_own_job(owner.rank, key, directives)
                                      : find_in_other_job(owner, key, directives);
}

// Open MPI 4.1.0 asks for a key that its peers never put, and relies on OpenPMIx timing out. After
// its first fence, all that an MPI needs has been committed.
Effort KeyValues::effort_for(std::string_view key, const Directives& directives) const {
    const bool has_fenced = slot_.entered_round != 0 || job_.fault_tolerant;
    return is_mpi_ && has_fenced && !directives.timeout() && !key.starts_with(group_key_mark)
               ? Effort::wait_briefly
               : Effort::wait;
}

KeyValues::Lookup KeyValues::find_in_own_job(Rank rank, std::string_view key,
                                             const Directives& directives) {
    if (key == PMIX_HWLOC_XML_V2)
        channel_.ask(request::Notice{request::Notice::Of::wants_topology});
    const std::lock_guard lock(mutex_);
    if (const std::string* value = find_private(rank, key))
        return OwnedValue(*value);
    if (key == PMIX_HWLOC_XML_V2) {
        const std::string xml(store_.find(job_.size(), topology_key, anyone).value.value_or(""));
        return OwnedValue(encode_value(borrow_as_pmix(xml)));
    }
    if (is_reserved(key) || rank == PMIX_RANK_WILDCARD) {
        if (auto value = find_reserved(job_, rank, key, directives))
            return std::move(*value);
        if (const auto put = rank < job_.size() ? find_committed(rank, key) : std::nullopt)
            return OwnedValue(*put);
        throw Failure{PMIX_ERR_NOT_FOUND};
    }
    if (rank == self_ || rank == PMIX_RANK_UNDEF)
        if (const auto values = uncommitted_.find(key); values != uncommitted_.end())
            return OwnedValue(values->second.back().value);
    if (const auto owner = rank == PMIX_RANK_UNDEF ? index_.owner_of(key) : std::nullopt)
        if (const auto value = find_committed(*owner, key))
            return OwnedValue(*value);
    require(rank < job_.size(), PMIX_ERR_NOT_FOUND);

    // A refresh asks for what the owner has now, and so never waits for more.
    const bool refresh = directives.flag(PMIX_GET_REFRESH_CACHE);
    if (refresh && !job_.is_local(rank))
        return request::Get{rank, std::string(key), directives.timeout(), Effort::refresh};
    if (const auto value = find_committed(rank, key))
        return OwnedValue(*value);
    require(rank != self_ && !refresh && !directives.flag(PMIX_OPTIONAL) &&
                !directives.flag(PMIX_IMMEDIATE),
            PMIX_ERR_NOT_FOUND);
    return request::Get{rank, std::string(key), directives.timeout(), effort_for(key, directives)};
}

KeyValues::Lookup KeyValues::find_in_other_job(const pmix_proc_t& proc, std::string_view key,
                                               const Directives& directives) {
    const auto job = jobs_.find(proc.nspace);
    require(job != nullptr, PMIX_ERR_NOT_FOUND);
    if (const auto value = jobs_.stored(*job, proc.rank, key))
        return OwnedValue(*value);
    if (auto value =
            is_reserved(key) ? find_reserved(*job, proc.rank, key, directives) : std::nullopt)
        return std::move(*value);
    require(proc.rank < job->size() && may_be_put(key), PMIX_ERR_NOT_FOUND);
    const bool is_hasty =
        is_reserved(key) || directives.flag(PMIX_OPTIONAL) || directives.flag(PMIX_IMMEDIATE);
    const Effort effort = directives.flag(PMIX_GET_REFRESH_CACHE) ? Effort::refresh
                          : is_hasty                              ? Effort::this_node_only
                                                                  : effort_for(key, directives);
    return request::Get{proc.rank, std::string(key), directives.timeout(), effort, job->id};
}

OwnedValue KeyValues::find_fetched(const request::Get& request, const Reply& reply) {
    require(reply.status == PMIX_SUCCESS, reply.status);
    if (request.other_job)
        return OwnedValue(reply.data);
    const std::lock_guard lock(mutex_);
    const auto value = find_committed(request.owner, request.key);
    if (!value)
        throw Failure{PMIX_ERR_NOT_FOUND};
    return OwnedValue(*value);
}

std::optional<OwnedValue> KeyValues::find_reserved(const JobInfo& job, Rank rank,
                                                   std::string_view key,
                                                   const Directives& directives) const {
    const bool names_rank = rank < job.size();
    require(names_rank || rank == PMIX_RANK_WILDCARD || rank == PMIX_RANK_UNDEF,
            PMIX_ERR_NOT_FOUND);
    const bool is_own = job.id == job_.id;
    const Rank subject = names_rank ? rank : is_own ? self_ : 0;
    const bool of_rank = (names_rank || (is_own && rank == PMIX_RANK_UNDEF)) &&
                         !directives.flag(PMIX_APP_INFO) && !directives.flag(PMIX_NODE_INFO);
    for (const ReservedKey& candidate : reserved_keys()) {
        if (key != candidate.name)
            continue;
        std::optional<KeyValue> value;
        if (candidate.realm == Realm::job)
            value = candidate.value(job, 0);
        else if (candidate.realm == Realm::app)
            value = candidate.value(job, app_asked_about(job, subject, directives));
        else if (candidate.realm == Realm::node)
            value = candidate.value(
                job, node_asked_about(job, names_rank ? job.layout.node_of(rank) : job.node,
                                      directives));
        else if (of_rank)
            value = candidate.value(job, subject);
        if (value)
            return OwnedValue(encode_value(borrow_as_pmix(*value)));
    }
    return std::nullopt;
}

DirectRoutes KeyValues::direct_routes() {
    const std::lock_guard lock(mutex_);
    return read_shell_entry<DirectRoutes>(store_, job_.size(), direct_routes_key);
}

std::optional<std::string> KeyValues::collect_node(uint64_t round, size_t limit) {
    const std::lock_guard lock(mutex_);
    return native::collect_node(store_, memory_, job_, round, limit);
}

void KeyValues::import(std::string_view data) {
    const std::lock_guard lock(mutex_);
    Store direct_store(memory_, Copy::direct);
    for (wire::Reader reader(data); !reader.rest().empty();) {
        const auto tail = reader.take<LogTail>();
        if (tail.owner.rank >= job_.size())
            throw wire::Malformed();
        if (!job_.is_local(tail.owner.rank))
            for (const StoreEntry& entry : tail.entries)
                direct_store.import(tail.owner.rank, entry);
    }
}

pmix_value_t* KeyValues::lend(OwnedValue value) {
    std::string bytes = encode_value(*value.get());
    const std::lock_guard lock(mutex_);
    return lent_.try_emplace(std::move(bytes), std::move(value)).first->second.get();
}

} // namespace jobshell::native
