#include "pmix_server/native/server/other_jobs.hpp"

namespace jobshell::native {
namespace {

constexpr size_t most_ended_jobs = 32;

} // namespace

const JobInfo* OtherJobs::info_of(JobId job) const {
    if (const Namespace* running = exchange_.find(job))
        return &running->job();
    const auto known = jobs_.find(job);
    if (known == jobs_.end())
        return nullptr;
    const std::optional<JobInfo>& ended = known->second.ended;
    return ended ? &*ended : nullptr;
}

std::optional<Description> OtherJobs::describe(const request::Describe& request) {
    const Namespace* running = exchange_.find(request.name_space);
    const JobInfo* job = running != nullptr ? &running->job() : nullptr;
    for (const JobId id : ended_)
        if (info_of(id)->name_space == request.name_space)
            job = info_of(id);
    if (job == nullptr)
        return std::nullopt;
    jobs_.try_emplace(job->id);
    Description description{*job, request.known};
    std::erase_if(description.forgotten, [&](JobId id) { return info_of(id) != nullptr; });
    return description;
}

void OtherJobs::keep(Proc owner, const StoreEntry& entry) {
    if (info_of(owner.job) == nullptr)
        return;
    Value& value = jobs_[owner.job].values[{owner.rank, std::string(entry.key)}][entry.audience];
    if (entry.position > value.position ||
        (entry.position == value.position && !entry.value.empty())) {
        value.bytes = entry.value;
        value.position = entry.position;
    }
}

bool OtherJobs::is_on_this_node(Proc proc) const {
    const JobInfo* job = info_of(proc.job);
    return job != nullptr && proc.rank < job->size() && job->is_local(proc.rank);
}

Store::Found OtherJobs::find(Proc owner, std::string_view key) const {
    const auto job = jobs_.find(owner.job);
    if (job == jobs_.end())
        return {};
    const auto values = job->second.values.find({owner.rank, std::string(key)});
    if (values == job->second.values.end())
        return {};
    const Audience reader = is_on_this_node(owner) ? same_node : other_nodes;
    const Value* newest = nullptr;
    for (const auto& [audience, value] : values->second)
        if ((audience & reader) != 0 && (newest == nullptr || value.position > newest->position))
            newest = &value;
    if (newest == nullptr)
        return {true, std::nullopt};
    return newest->bytes.empty() ? Store::Found() : Store::Found{true, newest->bytes};
}

void OtherJobs::job_removed(const JobInfo& job) {
    const auto known = jobs_.find(job.id);
    if (known == jobs_.end())
        return;
    known->second.ended = job;
    ended_.push_back(job.id);
    if (ended_.size() > most_ended_jobs) {
        jobs_.erase(ended_.front());
        ended_.erase(ended_.begin());
    }
}

} // namespace jobshell::native
