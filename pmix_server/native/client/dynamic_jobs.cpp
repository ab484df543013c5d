#include "pmix_server/native/client/dynamic_jobs.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"

#include <algorithm>

namespace jobshell::native {

std::shared_ptr<const JobInfo> Jobs::find(const char* name_space) {
    if (is_own(name_space))
        return {std::shared_ptr<void>(), &own_};
    request::Describe request{name_space, {}};
    std::unique_lock lock(mutex_);
    if (const auto known = others_.find(request.name_space); known != others_.end())
        return known->second.info;
    for (const auto& [name, other] : others_)
        request.known.push_back(other.info->id);
    lock.unlock();

    const Reply reply = channel_.call(std::move(request));
    if (reply.status != PMIX_SUCCESS)
        return nullptr;
    auto description = wire::decode<Description>(reply.data);
    const auto info = std::make_shared<const JobInfo>(std::move(description.job));
    lock.lock();
    std::erase_if(others_, [&](const auto& other) {
        return std::ranges::count(description.forgotten, other.second.info->id) > 0;
    });
    return others_[name_space].info = info;
}

pmix_proc_t Jobs::outside_group(const pmix_proc_t& proc) {
    const std::lock_guard lock(mutex_);
    const auto group = groups_.find(proc.nspace);
    if (group == groups_.end() || proc.rank >= group->second.members.size())
        return proc;
    return group->second.members[proc.rank];
}

ProcSet Jobs::resolve(const pmix_proc_t* procs, size_t count) {
    std::vector<pmix_proc_t> listed;
    if (procs == nullptr || count == 0)
        listed.push_back(make_proc(own_.name_space, PMIX_RANK_WILDCARD));
    for (const pmix_proc_t& proc : std::span(procs, listed.empty() ? count : 0)) {
        std::unique_lock lock(mutex_);
        const auto group = groups_.find(proc.nspace);
        if (group != groups_.end() && proc.rank == PMIX_RANK_WILDCARD) {
            listed.insert(listed.end(), group->second.members.begin(), group->second.members.end());
        } else {
            lock.unlock();
            listed.push_back(outside_group(proc));
        }
    }
    std::shared_ptr<const JobInfo> job;
    std::optional<ProcSet> set =
        procs_named(listed, [&](const char* name_space) { return (job = find(name_space)).get(); });
    if (!set)
        throw Failure{PMIX_ERR_BAD_PARAM};
    return std::move(*set);
}

request::Fence Jobs::collective(Operation operation, ProcSet procs, const Directives& directives,
                                std::string tag) const {
    require(contains(procs, {own_.id, rank_}));
    // Ranks that meet another job's are about to read each other's addresses.
    const bool collect = directives.flag(PMIX_COLLECT_DATA) || operation == Operation::connect ||
                         operation == Operation::group_construct;
    request::Fence request{std::move(procs.extract(own_.id).mapped()), collect,
                           directives.timeout()};
    if (operation != Operation::fence || !procs.empty())
        request.detail = FenceId::Detail{operation, std::move(tag), std::move(procs)};
    return request;
}

std::vector<pmix_proc_t> Jobs::add_group(const std::string& name, const ProcSet& procs) {
    const std::lock_guard lock(mutex_);
    Group group{procs, {}};
    for (const auto& [job, ranks] : procs) {
        std::string name_space = own_.name_space;
        for (const auto& [other_name, other] : others_)
            if (other.info->id == job)
                name_space = other_name;
        for (const Rank rank : ranks.list())
            group.members.push_back(make_proc(name_space, rank));
    }
    return (groups_[name] = std::move(group)).members;
}

ProcSet Jobs::group(const std::string& name) {
    const std::lock_guard lock(mutex_);
    require(groups_.contains(name), PMIX_ERR_NOT_FOUND);
    return groups_.at(name).procs;
}

void Jobs::remove_group(const std::string& name) {
    const std::lock_guard lock(mutex_);
    groups_.erase(name);
}

void Jobs::store(const JobInfo& job, Rank rank, std::string_view key, std::string value) {
    const std::lock_guard lock(mutex_);
    if (const auto other = others_.find(job.name_space); other != others_.end())
        other->second.stored[{rank, std::string(key)}] = std::move(value);
}

std::optional<std::string> Jobs::stored(const JobInfo& job, Rank rank, std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto other = others_.find(job.name_space);
    if (other == others_.end())
        return std::nullopt;
    const auto value = other->second.stored.find({rank, std::string(key)});
    return value != other->second.stored.end() ? std::optional(value->second) : std::nullopt;
}

} // namespace jobshell::native
