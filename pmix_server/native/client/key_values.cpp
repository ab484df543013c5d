#include "pmix_server/native/client/key_values.hpp"

#include "pmix_server/exchange/reserved_keys.hpp"

#include <algorithm>

namespace jobshell::native {
namespace {

bool is_reserved(std::string_view key) {
    return key.starts_with("pmix");
}

// The standard forbids putting any reserved key, but Open MPI puts these and fails if it may not.
bool may_be_put(std::string_view key) {
    return !is_reserved(key) || key == PMIX_HOSTNAME || key == PMIX_CPUSET ||
           key == PMIX_LOCALITY_STRING || key == "pmix.arch";
}

JobInfo read_job_info(Store& store, uint32_t job_size) {
    const Store::Found found = store.find(job_size, job_info_key, anyone);
    if (!found.value)
        throw Damaged();
    return wire::decode<JobInfo>(*found.value);
}

uint8_t audience_of(pmix_scope_t scope) {
    require(scope == PMIX_LOCAL || scope == PMIX_REMOTE || scope == PMIX_GLOBAL,
            PMIX_ERR_NOT_SUPPORTED);
    return (scope != PMIX_REMOTE ? same_node : 0) | (scope != PMIX_LOCAL ? other_nodes : 0);
}

NodeId node_asked_about(const JobInfo& job, Rank rank, const Directives& directives) {
    const auto host = directives.text(PMIX_HOSTNAME);
    const auto node = host
                          ? std::find(job.hosts.begin(), job.hosts.end(), *host) - job.hosts.begin()
                          : directives.number(PMIX_NODEID).value_or(job.layout.node_of(rank));
    require(static_cast<uint64_t>(node) < job.hosts.size(), PMIX_ERR_NOT_FOUND);
    return node;
}

uint32_t app_asked_about(const JobInfo& job, Rank rank, const Directives& directives) {
    const auto app = directives.number(PMIX_APPNUM).value_or(job.app_of(rank));
    require(static_cast<uint64_t>(app) < job.apps.size(), PMIX_ERR_NOT_FOUND);
    return app;
}

} // namespace

KeyValues::KeyValues(SharedMemory& memory, Channel& channel, uint32_t job_size, Rank self)
    : channel_(channel), store_(memory), job_(read_job_info(store_, job_size)), self_(self),
      slot_(memory.slot(job_.layout.local_rank_of(self))), log_(slot_.last_record) {}

Rank KeyValues::rank_of(const pmix_proc_t* proc) const {
    if (proc == nullptr)
        return self_;
    require(proc->nspace[0] == '\0' || job_.name_space == proc->nspace, PMIX_ERR_NOT_FOUND);
    return proc->rank;
}

void KeyValues::put(pmix_scope_t scope, std::string_view key, const pmix_value_t& value) {
    require(may_be_put(key));
    if (scope == PMIX_INTERNAL)
        return store_internal(nullptr, key, value);
    // Checked before copying too, since a byte object is the usual way to be too large.
    require(value.type != PMIX_BYTE_OBJECT || value.data.bo.size <= max_payload_size,
            PMIX_ERR_OUT_OF_RESOURCE);
    Uncommitted entry{std::string(key), encode_value(value), audience_of(scope)};
    require(entry.value.size() <= max_value_size, PMIX_ERR_OUT_OF_RESOURCE);
    const std::lock_guard lock(mutex_);
    if (find_private(self_, key) != nullptr)
        private_[self_].erase(entry.key);
    uncommitted_.push_back(std::move(entry));
}

void KeyValues::store_internal(const pmix_proc_t* proc, std::string_view key,
                               const pmix_value_t& value) {
    std::string bytes = encode_value(value);
    const std::lock_guard lock(mutex_);
    private_[rank_of(proc)][std::string(key)] = std::move(bytes);
}

void KeyValues::commit() {
    const std::lock_guard lock(mutex_);
    for (const Uncommitted& entry : uncommitted_)
        log_ = store_.append(self_, log_, {entry.key, entry.value, entry.audience});
    uncommitted_.clear();
    // The shell sets this flag and then reads the log, so one of us sees the other.
    slot_.last_record = log_;
    if (slot_.watched != 0 && slot_.watched.exchange(0) != 0)
        channel_.tell(request::Notice{request::Notice::Of::watched_commit});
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

KeyValues::Lookup KeyValues::find(const pmix_proc_t* proc, std::string_view key,
                                  const Directives& directives) {
    const Rank rank = rank_of(proc);
    if (key == PMIX_HWLOC_XML_V2)
        channel_.ask(request::Notice{request::Notice::Of::wants_topology});
    const std::lock_guard lock(mutex_);
    if (const std::string* value = find_private(rank, key))
        return OwnedValue(*value);
    if (is_reserved(key))
        return find_reserved(rank, key, directives);
    if (rank == self_ || rank == PMIX_RANK_UNDEF)
        for (auto entry = uncommitted_.rbegin(); entry != uncommitted_.rend(); ++entry)
            if (entry->key == key)
                return OwnedValue(entry->value);
    for (Rank owner = 0; rank == PMIX_RANK_UNDEF && owner < job_.size(); ++owner)
        if (const auto value = find_committed(owner, key))
            return OwnedValue(*value);
    require(rank < job_.size(), PMIX_ERR_NOT_FOUND);

    if (!directives.flag(PMIX_GET_REFRESH_CACHE) || job_.is_local(rank))
        if (const auto value = find_committed(rank, key))
            return OwnedValue(*value);
    require(rank != self_ && !directives.flag(PMIX_OPTIONAL) && !directives.flag(PMIX_IMMEDIATE),
            PMIX_ERR_NOT_FOUND);
    return request::Get{rank, std::string(key), directives.timeout()};
}

OwnedValue KeyValues::find_fetched(const request::Get& request) {
    const std::lock_guard lock(mutex_);
    const auto value = find_committed(request.owner, request.key);
    require(value.has_value(), PMIX_ERR_NOT_FOUND);
    return OwnedValue(*value);
}

OwnedValue KeyValues::find_reserved(Rank rank, std::string_view key, const Directives& directives) {
    if (key == PMIX_HWLOC_XML_V2) {
        const std::string xml(store_.find(job_.size(), topology_key, anyone).value.value_or(""));
        return OwnedValue(encode_value(borrow_as_pmix(xml)));
    }
    const bool names_rank = rank < job_.size();
    require(names_rank || rank == PMIX_RANK_WILDCARD || rank == PMIX_RANK_UNDEF,
            PMIX_ERR_NOT_FOUND);
    const Rank subject = names_rank ? rank : self_;
    const bool of_app = directives.flag(PMIX_APP_INFO);
    const bool of_node = directives.flag(PMIX_NODE_INFO);
    for (const ReservedKey& candidate : reserved_keys()) {
        if (key != candidate.name)
            continue;
        std::optional<KeyValue> value;
        if (candidate.realm == Realm::job)
            value = candidate.value(job_, 0);
        else if (candidate.realm == Realm::app)
            value = candidate.value(job_, app_asked_about(job_, subject, directives));
        else if (candidate.realm == Realm::node)
            value = candidate.value(job_, node_asked_about(job_, subject, directives));
        else if (rank != PMIX_RANK_WILDCARD && !of_app && !of_node)
            value = candidate.value(job_, subject);
        if (value)
            return OwnedValue(encode_value(borrow_as_pmix(*value)));
    }
    const auto put_by_owner = names_rank ? find_committed(rank, key) : std::nullopt;
    require(put_by_owner.has_value(), PMIX_ERR_NOT_FOUND);
    return OwnedValue(*put_by_owner);
}

pmix_value_t* KeyValues::lend(OwnedValue value) {
    std::string bytes = encode_value(*value.get());
    const std::lock_guard lock(mutex_);
    return lent_.try_emplace(std::move(bytes), std::move(value)).first->second.get();
}

} // namespace jobshell::native
