#pragma once

#include "shell/root/connections.hpp"
#include "shell/root/nodes.hpp"
#include "shell/root/slots.hpp"

namespace jobshell {

class Job;
class JobFamily;

// The first shell, for as long as the tree lives. It starts the others, counts what jobs hold, and
// takes each report to the job that it is about.
class Root {
public:
    struct Handlers {
        Callback on_all_joined = [] {};
        std::function<void(const VertexSet&, const std::string& message)> on_lost =
            [](const VertexSet&, const std::string&) {};
        Callback on_slots_freed = [] {};
    };

    // `environment` is for the commands that start the other shells.
    Root(EventLoop& loop, TreeInfo info, std::shared_ptr<const Resources> resources,
         Environment environment, Handlers handlers);

    EventLoop& loop() { return shell_.loop(); }
    const TreePlan& plan() const { return plan_; }
    Shell& shell() { return shell_; }
    Tree& tree() { return shell_.tree(); }
    Nodes& nodes() { return nodes_; }
    Slots& slots() { return slots_; }
    Connections& connections() { return connections_; }
    const std::set<JobFamily*>& families() const { return families_; }

    // Gives a planned job its number, its namespace, its slots and a shell on each of its hosts.
    std::shared_ptr<JobSpec> admit(JobPlan plan);

    // Jobs and families list themselves for as long as they live.
    void add(Job& job);
    void remove(Job& job);
    void add(JobFamily& family) { families_.insert(&family); }
    void remove(JobFamily& family) { families_.erase(&family); }

    // Has every shell know the job, now and when more shells are added.
    void introduce(JobId job);
    void end_jobs_connected_to(const Job& failed);
    // Stops every job and then this process, for SIGTSTP, and resumes them when it is continued.
    void suspend();

private:
    void hear(Vertex origin, JobId job, const Report& report);
    void shells_joined();
    void shells_lost(const VertexSet& shells, const std::string& message);
    JobFamily* family_of(JobId job) const;

    TreePlan plan_;
    std::shared_ptr<const Resources> resources_;
    Handlers handlers_;
    Shell shell_;
    Nodes nodes_;
    Slots slots_;
    Connections connections_;
    std::map<JobId, Job*> jobs_;
    std::set<JobFamily*> families_;
    std::set<JobId> introduced_;
    JobId last_job_ = no_job;
    std::string namespace_base_;
};

} // namespace jobshell
