#include "shell/root/root.hpp"

#include "shell/root/job_family.hpp"
#include "support/process/own_process.hpp"

namespace jobshell {
namespace {

// Open MPI keeps the number after a namespace's '@' in 16 bits.
constexpr JobId jobs_per_namespace_base = 65000;

// As in --output >(gzip). The console serves the standard streams.
bool names_further_descriptor(const std::string& path) {
    return (path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/")) &&
           !path.ends_with("/fd/1") && !path.ends_with("/fd/2");
}

} // namespace

Root::Root(EventLoop& loop, TreeInfo info, std::shared_ptr<const Resources> resources,
           Environment environment, Handlers handlers)
    : plan_(info.plan), is_pool_(info.root_environment.has_value()),
      resources_(std::move(resources)), handlers_(std::move(handlers)),
      shell_(loop, plan_, 0,
             {.on_exit = [](int /*is only for the others*/) {},
              .environment_for = [](const Environment& callers) { return callers; },
              .on_report = std::bind_front(&Root::on_report, this),
              .on_spawn =
                  [this](JobId job, const question::Spawn& spawn, const OnSpawned& then) {
                      if (JobFamily* family = family_of(job))
                          family->spawn(job, spawn, then);
                      else
                          then({.error = "the job has ended"});
                  },
              .on_register_jobs =
                  [this](JobId first, JobId second) {
                      register_on_all_shells(first);
                      register_on_all_shells(second);
                      tree().deliver_own_messages();
                  }}),
      nodes_(shell_, std::move(info), std::move(environment), *resources_,
             {[this] { shells_joined(); }, std::bind_front(&Root::shells_lost, this)}),
      admission_(shell_.loop(), *resources_) {}

std::shared_ptr<JobSpec> Root::make_spec(JobPlan plan) {
    const JobId number = last_job_ % jobs_per_namespace_base + 1;
    if (number == 1) // random, as it is all that keeps other users out of OpenPMIx's server
        namespace_base_ = "jobshell-" + random_hex(24);
    auto spec = std::make_shared<JobSpec>();
    spec->id = ++last_job_;
    spec->name_space = namespace_base_ + "@" + std::to_string(number);
    spec->vertices = nodes_.vertices_of_hosts(plan.hosts);
    for (const JobFamily* family : public_families_)
        register_family(*family);
    if (nodes_.lost().overlaps(VertexSet(spec->vertices)))
        throw Error("jobshell could not be started on all of the job's hosts");
    for (const std::string* path : {&plan.stdio.output_template, &plan.stdio.error_template})
        if (names_further_descriptor(*path) &&
            (is_pool_ || spec->vertices != std::vector<Vertex>{0}))
            throw Error(printable(*path) + " is open only in this process, and not where the tasks "
                                           "run; redirect jobshell's own output instead");
    for (const std::string& host : plan.hosts)
        spec->node_tasks.push_back(slots().most_tasks_on(host));
    spec->plan = std::move(plan);
    return spec;
}

void Root::add(Job& job) {
    jobs_[job.spec().id] = &job;
    if (nodes_.have_all_joined())
        job.handle(job_event::ShellsJoined{});
}

void Root::remove(Job& job) {
    jobs_.erase(job.spec().id);
    connections_.remove(job.spec().id);
}

void Root::remove(JobFamily& family) {
    families_.erase(&family);
    public_families_.erase(&family);
}

void Root::register_on_all_shells(JobId job) {
    if (const JobFamily* family = family_of(job); family && public_families_.insert(family).second)
        register_family(*family);
}

void Root::register_family(const JobFamily& family) {
    VertexSet shells = public_families_.contains(&family) ? nodes_.all() : VertexSet();
    const std::vector<Job*> jobs = family.jobs();
    for (const Job* job : jobs)
        shells = shells | job->shells();
    for (Job* job : jobs)
        job->extend_to(shells);
}

JobFamily* Root::family_of(JobId job) const {
    const auto found = std::ranges::find_if(
        families_, [job](const JobFamily* family) { return family->has(job); });
    return found != families_.end() ? *found : nullptr;
}

// A job of another family has its own status, and its own caller to report the cause to.
void Root::end_jobs_connected_to(const Job& failed) {
    const JobFamily* family = family_of(failed.spec().id);
    for (const JobId id : connections_.peers_of(failed.spec().id)) {
        const auto peer = jobs_.find(id);
        if (peer == jobs_.end() || peer->second->is_ending())
            continue;
        if (family != nullptr && family->has(id))
            peer->second->handle(job_event::End{});
        else
            peer->second->handle(job_event::Fail{
                exit_status::failure,
                "the job is connected to job " + failed.spec().plan.job_id + ", which has failed"});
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

void Root::on_report(Vertex origin, JobId job, const Report& report) {
    if (job != no_job) {
        if (const auto found = jobs_.find(job); found != jobs_.end())
            found->second->on_report(origin, report);
    } else if (std::holds_alternative<report::Joined>(report)) {
        nodes_.joined(origin);
    } else if (const auto* ended = std::get_if<report::StarterEnded>(&report)) {
        nodes_.starter_ended(ended->child);
    } else if (const auto* lost = std::get_if<report::Lost>(&report)) {
        nodes_.link_lost(lost->child, lost->why);
    } else if (const auto* signal = std::get_if<report::Signalled>(&report)) {
        for (JobFamily* family : families_)
            family->signal_from_node(origin, {signal->number,
                                              ", sent to jobshell on " + nodes_.host_of(origin),
                                              signal->reached_tasks, signal->sender});
    } else { // a failure of the shell itself, which may carry any job's messages
        const VertexSet below = vertices_of(tree().shape().position_of(origin).subtree);
        for (const auto& [id, each] : jobs_)
            if (below.overlaps(VertexSet(each->spec().vertices)))
                each->on_report(origin, report);
    }
}

void Root::shells_joined() {
    for (const auto& [id, job] : jobs_)
        job->handle(job_event::ShellsJoined{});
    handlers_.on_all_joined();
}

void Root::shells_lost(const VertexSet& shells, const std::string& message) {
    std::vector<std::string> hosts;
    for (const Vertex shell : shells.list())
        hosts.push_back(nodes_.host_of(shell));
    admission_.lose_hosts(hosts);
    handlers_.on_lost(shells, message);
    for (const auto& [id, job] : jobs_)
        job->handle(job_event::ShellsLost{shells, message});
}

} // namespace jobshell
