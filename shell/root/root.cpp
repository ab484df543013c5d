#include "shell/root/root.hpp"

#include "shell/process/own_process.hpp"
#include "shell/root/job_family.hpp"

namespace jobshell {
namespace {

// Open MPI keeps the number after a namespace's '@' in 16 bits.
constexpr JobId jobs_per_namespace_base = 65000;

} // namespace

Root::Root(EventLoop& loop, TreeInfo info, std::shared_ptr<const Resources> resources,
           Environment environment, Handlers handlers)
    : plan_(info.plan), resources_(std::move(resources)), handlers_(std::move(handlers)),
      shell_(loop, plan_, 0,
             {.on_exit = [](int /*is only for the others*/) {},
              .environment_for = [](const Environment& callers) { return callers; },
              .on_report = std::bind_front(&Root::hear, this),
              .on_spawn =
                  [this](JobId job, const question::Spawn& spawn, const OnSpawned& then) {
                      if (JobFamily* family = family_of(job))
                          family->spawn(job, spawn, then);
                      else
                          then({.error = "the job has ended"});
                  },
              .on_introduction =
                  [this](JobId first, JobId second) {
                      introduce(first);
                      introduce(second);
                      tree().deliver_own_messages();
                  }}),
      nodes_(shell_, std::move(info), std::move(environment), *resources_,
             {[this] { shells_joined(); }, std::bind_front(&Root::shells_lost, this)}),
      slots_(*resources_) {}

std::shared_ptr<JobSpec> Root::admit(JobPlan plan) {
    const JobId number = last_job_ % jobs_per_namespace_base + 1;
    if (number == 1) // random, as it is all that keeps other users out of OpenPMIx's server
        namespace_base_ = "jobshell-" + random_hex(24);
    auto spec = std::make_shared<JobSpec>();
    spec->id = ++last_job_;
    spec->name_space = namespace_base_ + "@" + std::to_string(number);
    spec->vertices = nodes_.vertices_of_hosts(plan.hosts);
    for (const JobId job : introduced_)
        jobs_.at(job)->extend_to(nodes_.all());
    if (!nodes_.lost().overlaps(VertexSet(spec->vertices))) {
        slots_.take(plan);
        spec->plan = std::move(plan);
        return spec;
    }
    throw Error("jobshell could not be started on all of the job's hosts");
}

void Root::add(Job& job) {
    jobs_[job.spec().id] = &job;
    if (nodes_.have_all_joined())
        job.shells_joined();
}

void Root::remove(Job& job) {
    const JobId id = job.spec().id;
    jobs_.erase(id);
    introduced_.erase(id);
    connections_.remove(id);
    slots_.give_back(job.spec().plan);
    handlers_.on_slots_freed();
}

void Root::introduce(JobId job) {
    if (const auto found = jobs_.find(job); found != jobs_.end() && introduced_.insert(job).second)
        found->second->extend_to(nodes_.all());
}

JobFamily* Root::family_of(JobId job) const {
    const auto found = std::ranges::find_if(
        families_, [job](const JobFamily* family) { return family->has(job); });
    return found != families_.end() ? *found : nullptr;
}

// A job of another family has a status of its own, and a caller who has to be told why.
void Root::end_jobs_connected_to(const Job& failed) {
    const JobFamily* family = family_of(failed.spec().id);
    for (const JobId id : connections_.peers_of(failed.spec().id)) {
        const auto peer = jobs_.find(id);
        if (peer == jobs_.end() || peer->second->is_ending())
            continue;
        if (family != nullptr && family->has(id))
            peer->second->end();
        else
            peer->second->fail(exit_status::failure, "the job is connected to job " +
                                                         failed.spec().plan.job_id +
                                                         ", which has failed");
    }
}

void Root::suspend() {
    for (const auto& [id, job] : jobs_)
        job->suspend(true);
    tree().announce_stop();
    tree().deliver_own_messages();
    stop_if_asked();
    tree().announce_resumption();
    for (const auto& [id, job] : jobs_)
        job->suspend(false);
}

void Root::hear(Vertex origin, JobId job, const Report& report) {
    if (job != no_job) {
        if (const auto found = jobs_.find(job); found != jobs_.end())
            found->second->hear(origin, report);
    } else if (std::holds_alternative<report::Joined>(report)) {
        nodes_.joined(origin);
    } else if (const auto* lost = std::get_if<report::Lost>(&report)) {
        nodes_.link_lost(lost->child, lost->why);
    } else if (const auto* signal = std::get_if<report::Signalled>(&report)) {
        for (JobFamily* family : families_)
            family->signal_from_node(origin, {signal->number,
                                              ", sent to jobshell on " + nodes_.host_of(origin),
                                              signal->reached_tasks});
    } else { // a failure of the shell itself, which may carry any job's messages
        const VertexSet below = vertices_of(tree().shape().position_of(origin).subtree);
        for (const auto& [id, each] : jobs_)
            if (below.overlaps(VertexSet(each->spec().vertices)))
                each->hear(origin, report);
    }
}

void Root::shells_joined() {
    for (const auto& [id, job] : jobs_)
        job->shells_joined();
    handlers_.on_all_joined();
}

void Root::shells_lost(const VertexSet& shells, const std::string& message) {
    for (const Vertex shell : shells.list())
        slots_.lose(nodes_.host_of(shell));
    handlers_.on_lost(shells, message);
    for (const auto& [id, job] : jobs_)
        job->shells_lost(shells, message);
}

} // namespace jobshell
