#pragma once

#include "shell/root/admission.hpp"
#include "shell/root/connections.hpp"
#include "shell/root/nodes.hpp"

namespace jobshell {

class Job;
class JobFamily;

// The first shell, which lives as long as the tree. It starts the other shells, tracks what jobs
// hold, and routes each report to its job.
class Root {
public:
    struct Handlers {
        Callback on_all_joined = [] {};
        std::function<void(const VertexSet&, const std::string& message)> on_lost =
            [](const VertexSet&, const std::string&) {};
    };

    // `environment` is for the commands that start the other shells.
    Root(EventLoop& loop, TreeInfo info, std::shared_ptr<const Resources> resources,
         Environment environment, Handlers handlers);

    EventLoop& loop() { return shell_.loop(); }
    const TreePlan& plan() const { return plan_; }
    bool is_pool() const { return is_pool_; }
    Shell& shell() { return shell_; }
    Tree& tree() { return shell_.tree(); }
    Nodes& nodes() { return nodes_; }
    Admission& admission() { return admission_; }
    Slots& slots() { return admission_.slots(); }
    Connections& connections() { return connections_; }
    const std::set<JobFamily*>& families() const { return families_; }

    // Gives an admitted job its number, its namespace and a shell on each of its hosts.
    std::shared_ptr<JobSpec> make_spec(JobPlan plan);

    // Jobs and families register themselves for their lifetime.
    void add(Job& job);
    void remove(Job& job);
    void add(JobFamily& family) { families_.insert(&family); }
    void remove(JobFamily& family);

    // Adds the family's jobs on each other's shells, or on all shells if another family knows of
    // them.
    void register_family(const JobFamily& family);
    void end_jobs_connected_to(const Job& failed);
    // Stops every job and then this process, for SIGTSTP, and resumes them when it is continued.
    void suspend();

private:
    void on_report(Vertex origin, JobId job, const Report& report);
    void shells_joined();
    void shells_lost(const VertexSet& shells, const std::string& message);
    void register_on_all_shells(JobId job);
    JobFamily* family_of(JobId job) const;

    TreePlan plan_;
    bool is_pool_;
    std::shared_ptr<const Resources> resources_;
    Handlers handlers_;
    Shell shell_;
    Nodes nodes_;
    Admission admission_;
    Connections connections_;
    std::map<JobId, Job*> jobs_;
    std::set<JobFamily*> families_;
    std::set<const JobFamily*> public_families_; // their jobs are on all shells
    JobId last_job_ = no_job;
    std::string namespace_base_;
};

} // namespace jobshell
