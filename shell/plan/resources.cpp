#include "shell/plan/resources.hpp"

#include "shell/hosts/names.hpp"
#include "shell/placement/topology.hpp"
#include "shell/placement/turns.hpp"
#include "shell/plan/stated_hosts.hpp"
#include "shell/schedulers/slurm.hpp"
#include "shell/schedulers/ssh.hpp"
#include "support/error.hpp"
#include "support/host_ranges.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace jobshell {
namespace {

// The variable, if any, which shows that an outer launcher started this process, perhaps among
// several copies. The user never means each copy to fill the allocation.
std::optional<std::string> outer_launcher_variable(const Environment& environment) {
    for (const char* name : {"JOBSHELL_RANK", "FLUX_JOB_ID", "LSF_PM_TASKID", "PALS_RANKID"})
        if (!lookup(environment, name).value_or("").empty())
            return name;
    const auto number = [&](const char* name) {
        return parse_unsigned(lookup(environment, name).value_or("")).value_or(0);
    };
    for (const char* size : {"OMPI_COMM_WORLD_SIZE", "JSM_NAMESPACE_SIZE"})
        if (number(size) > 1)
            return size;
    // Under MpiDefault=pmi2, srun sets PMI_SIZE for its terminal too. Hydra also sets
    // MPI_LOCALNRANKS.
    if (number("PMI_SIZE") > 1 &&
        (environment.contains("MPI_LOCALNRANKS") || !is_at_srun_terminal(environment)))
        return "PMI_SIZE";
    if (number("PBS_NODENUM") > 0)
        return "PBS_NODENUM";
    if (is_srun_task(environment))
        return "SLURM_STEP_NUM_TASKS";
    return std::nullopt;
}

bool has_allocation(const Scheduler& scheduler, const Environment& environment) {
    return scheduler.read_allocation != nullptr &&
           !first_missing(scheduler.job_variables, environment) &&
           !first_missing(scheduler.host_variables, environment);
}

std::string allocation_title(const Scheduler& scheduler) {
    return fmt::format("the {} allocation", scheduler.title);
}

Allocation read_allocation(const Scheduler& scheduler, const Environment& environment) {
    try {
        if (const auto missing = first_missing(scheduler.host_variables, environment))
            throw Error(*missing +
                        " is not set; name the hosts with -H, or this machine with -H localhost");
        Allocation allocation = scheduler.read_allocation(environment);
        if (allocation.components.at(0).hosts.hosts().empty())
            throw Error("it has no hosts");
        return allocation;
    } catch (const Error& error) {
        throw Error(fmt::format("cannot read {}: {}", allocation_title(scheduler), error.what()));
    }
}

Resources this_machine_alone(const std::string& why = "") {
    Resources resources;
    resources.hosts.push_back({machine_name(), 1, std::nullopt});
    resources.this_machine = 0;
    resources.source = Resources::Source::this_machine;
    resources.origin = why.empty() ? "this machine" : "this machine (" + why + ")";
    return resources;
}

// A job may have more slots than tasks, as with --gres beside --gpus-per-task. srun spreads them.
std::vector<std::string> default_layout(const Allocation& allocation) {
    const std::vector<Host>& hosts = allocation.components[0].hosts.hosts();
    TaskCounts slots;
    for (const Host& host : hosts)
        slots.push_back(host.slots);
    const uint64_t tasks = allocation.tasks.value_or(UINT64_MAX);
    if (!allocation.default_layout.empty() || tasks >= sum_of(slots) || tasks > max_job_ranks)
        return allocation.default_layout;
    const TaskCounts counts = count_by_taker(deal_in_turns(slots, 1, tasks), hosts.size());
    std::vector<std::string> layout;
    for (size_t host = 0; host < hosts.size(); ++host)
        layout.insert(layout.end(), counts[host], hosts[host].name);
    return layout;
}

// Where PALS is the launcher, a PBS node file has one line for each node, whatever its size.
HostList without_nominal_limits(const HostList& list) {
    if (std::ranges::any_of(list.hosts(), [](const Host& host) { return host.slots > 1; }))
        return list;
    HostList unlimited;
    for (Host host : list.hosts()) {
        host.limit.reset();
        unlimited.add(host);
    }
    return unlimited;
}

class ResourceFinder {
public:
    ResourceFinder(const JobRequest& request, HostChoice choice, const Environment& environment)
        : request_(request), choice_(std::move(choice)), environment_(environment),
          outer_launcher_(outer_launcher_variable(environment)) {
        if (!choice_.launcher.empty())
            launcher_ = &scheduler_named(choice_.launcher);
        if (launcher_ == nullptr || launcher_->read_allocation == nullptr)
            scheduler_ = enclosing_scheduler(environment);
        else if (!first_missing(launcher_->job_variables, environment))
            scheduler_ = launcher_; // naming a launcher rules out other schedulers
    }

    Resources find() {
        if (!choice_.sources.empty())
            return from_list(choice_.lists_select_from_files ? select_from_files(choice_.sources)
                                                             : read_sources(choice_.sources),
                             "the host list");
        if (outer_launcher_ && launcher_ == nullptr)
            return this_machine_alone(*outer_launcher_ + " shows an outer launcher");
        if (const auto file = default_host_file(choice_, environment_, scheduler_ != nullptr))
            return from_list(read_sources({{true, *file, 0}}), "the default host file " + *file);
        return scheduler_ != nullptr ? from_allocation(*scheduler_) : without_hosts();
    }

private:
    const Scheduler& launcher() const {
        if (launcher_ != nullptr)
            return *launcher_;
        const bool is_usable = scheduler_ != nullptr && has_allocation(*scheduler_, environment_) &&
                               scheduler_->start != nullptr &&
                               !(scheduler_ == &lsf && is_under_csm(environment_));
        return is_usable ? *scheduler_ : ssh;
    }

    // Whether this machine's tasks go through srun too. A container may have no srun.
    bool starts_own_node_by_srun() const {
        return &launcher() == &slurm && find_real_srun(environment_);
    }

    Resources without_hosts() const {
        if (launcher().read_allocation != nullptr)
            throw Error(
                fmt::format("--launcher {} needs hosts, and this is no allocation: {} is not set",
                            choice_.launcher,
                            first_missing(launcher().job_variables, environment_).value_or("")));
        return this_machine_alone();
    }

    Resources from_list(HostsByApp by_app, const std::string& origin) const {
        const auto names = combined(by_app).names();
        const bool says_localhost = std::ranges::all_of(names, is_local_alias);
        auto own_name = merge_own_names(by_app, environment_);
        const bool is_local = own_name && combined(by_app).hosts().size() == 1;

        Resources resources;
        const bool by_scheduler = scheduler_ != nullptr &&
                                  has_allocation(*scheduler_, environment_) &&
                                  (launcher_ == nullptr || launcher_ == scheduler_);
        const bool wants_step = !says_localhost && !outer_launcher_ && starts_own_node_by_srun();
        if (by_scheduler && (!is_local || wants_step)) {
            const Allocation allocation = read_allocation(*scheduler_, environment_);
            match_to_allocation(by_app, own_name, allocation);
            follow_srun(resources, allocation, by_app);
        }
        resources.origin = origin;
        return completed(std::move(resources), by_app, own_name, true);
    }

    // A scheduler starts shells only inside its allocation, and by its own names for the hosts.
    void match_to_allocation(HostsByApp& by_app, std::optional<std::string>& own_name,
                             const Allocation& allocation) const {
        std::vector<std::string> allocated;
        for (const Allocation::Component& component : allocation.components)
            allocated = concatenated(allocated, component.hosts.names());
        const HostIndex index(allocated);
        bool joins_step = false;
        rename_hosts(by_app, [&](const std::string& name) {
            if (name == own_name) {
                const auto found = index.find(own_host_name(environment_));
                joins_step = found && starts_own_node_by_srun();
                return found && joins_step ? allocated[*found] : name;
            }
            if (const auto found = index.find(name))
                return allocated[*found];
            throw Error(fmt::format("{} is not in {} ({}); --launcher ssh reaches other hosts",
                                    name, allocation_title(*scheduler_),
                                    printable(compress_ranges(allocated))));
        });
        if (joins_step)
            own_name.reset();
    }

    // Whether the job takes srun's number of tasks and nodes, which may be fewer than there are.
    bool takes_default_layout() const {
        const Distribution& distribution = request_.mapping.distribution;
        return choice_.follows_srun && !outer_launcher_ && !distribution.nodes &&
               !distribution.tasks_per_node && request_.apps.size() == 1 && !request_.apps[0].tasks;
    }

    Resources from_allocation(const Scheduler& scheduler) const {
        const Allocation allocation = read_allocation(scheduler, environment_);
        const auto& components = allocation.components;
        Resources resources;
        resources.origin = allocation_title(scheduler);
        resources.source = Resources::Source::allocation;
        if (takes_default_layout())
            resources.default_layout = default_layout(allocation);

        HostsByApp by_app;
        const bool by_component = components.size() > 1 && request_.apps.size() > 1;
        if (by_component) {
            by_app = hosts_of_components(allocation);
        } else if (!resources.default_layout.empty()) {
            for (const std::string& name : resources.default_layout)
                by_app[0].add(Host::with_slots(name, 1));
            std::optional<std::string> no_own_name;
            match_to_allocation(by_app, no_own_name, allocation);
        } else {
            by_app[0] = components[0].hosts;
            if (components.size() > 1)
                resources.origin = "the first component of " + resources.origin;
        }
        if (&scheduler == &pbs)
            by_app[0] = without_nominal_limits(by_app[0]);
        follow_srun(resources, allocation, by_app);
        const auto own_name =
            starts_own_node_by_srun() ? std::nullopt : merge_own_names(by_app, environment_);
        return completed(std::move(resources), by_app, own_name, by_component);
    }

    HostsByApp hosts_of_components(const Allocation& allocation) const {
        if (request_.apps.size() > allocation.components.size())
            throw Error(fmt::format("the Slurm job has {} components for {} apps; name each app's "
                                    "hosts with -H",
                                    allocation.components.size(), request_.apps.size()));
        HostsByApp by_app;
        size_t hosts = 0;
        for (size_t app = 0; app < request_.apps.size(); ++app)
            hosts += (by_app[app] = allocation.components[app].hosts).hosts().size();
        if (combined(by_app).hosts().size() != hosts)
            throw Error("the components of the Slurm job share a node, and jobshell can use only "
                        "one component on each node");
        return by_app;
    }

    // Each app gets the share of the component that its first host is in.
    void follow_srun(Resources& resources, const Allocation& allocation,
                     const HostsByApp& by_app) const {
        if (&launcher() != &slurm || !choice_.follows_srun)
            return;
        if (choice_.sources.empty() && request_.apps.size() == 1)
            resources.plane_size = allocation.plane_size;
        for (size_t app = 0; app < request_.apps.size(); ++app) {
            const auto own = by_app.find(app);
            const Host& first = (own != by_app.end() ? own : by_app.begin())->second.hosts().at(0);
            const auto component =
                std::ranges::find_if(allocation.components, [&](const auto& each) {
                    return find_host(each.hosts.names(), first.name).has_value();
                });
            resources.share_by_app.push_back(
                component != allocation.components.end() ? component->share : TaskShare());
        }
    }

    Resources completed(Resources resources, const HostsByApp& by_app,
                        const std::optional<std::string>& own_name, bool is_by_app) const {
        resources.hosts = combined(by_app).hosts();
        if (is_by_app)
            resources.stated_by_app = by_app;
        resources.launcher = launcher().name;
        for (size_t index = 0; index < resources.hosts.size(); ++index) {
            const Host& host = resources.hosts[index];
            if (own_name && same_ignoring_case(host.name, *own_name))
                resources.this_machine = index;
            else if (!host.user.empty() || host.port != 0)
                resources.remote_shell.logins[host.name] = {host.user, host.port};
        }
        if (&launcher() == &ssh && resources.hosts.size() > (resources.this_machine ? 1U : 0U))
            resources.remote_shell.command = remote_shell_command(
                choice_.rsh_agent, choice_.rsh_args, environment_,
                launcher_ == nullptr && scheduler_ != nullptr ? scheduler_->remote_shell : "");
        else if (!resources.remote_shell.logins.empty())
            throw Error(fmt::format("the user or port of {} needs --launcher ssh",
                                    resources.remote_shell.logins.begin()->first));
        return resources;
    }

    const JobRequest& request_;
    HostChoice choice_;
    const Environment& environment_;
    std::optional<std::string> outer_launcher_;
    const Scheduler* launcher_ = nullptr;  // the one that --launcher names
    const Scheduler* scheduler_ = nullptr; // the one whose job this is
};

} // namespace

std::vector<HostSource> absolute_sources(const HostChoice& choice, const Caller& caller) {
    std::vector<HostSource> sources = choice.sources;
    for (HostSource& source : sources)
        if (source.is_file)
            source.text = caller.absolute(source.text);
    return sources;
}

// If no other hosts are given, a rank file that names all its hosts serves as the host list.
Resources find_resources(const JobRequest& request, const Caller& caller) {
    HostChoice choice = request.hosts;
    choice.sources = absolute_sources(choice, caller);
    choice.default_file = caller.absolute(choice.default_file);
    Resources resources = ResourceFinder(request, choice, caller.environment).find();
    if (request.mapping.rank_hosts.empty() || resources.source != Resources::Source::this_machine)
        return resources;
    std::set<std::string> seen;
    for (const RankHost& host : request.mapping.rank_hosts) {
        if (host.name.empty())
            return resources;
        if (seen.insert(host.name).second)
            choice.sources.push_back({false, host.name, 0});
    }
    return ResourceFinder(request, choice, caller.environment).find();
}

Resources joined_resources(const std::vector<std::string>& names) {
    Resources resources{.this_machine = 0,
                        .source = Resources::Source::outer_launcher,
                        .origin = "the outer launcher"};
    for (const std::string& name : names.empty() ? std::vector{machine_name()} : names)
        resources.hosts.push_back({name, 1, std::nullopt});
    return resources;
}

Resources pool_resources(const JobRequest& request, const Caller& caller) {
    const Distribution& distribution = request.mapping.distribution;
    Resources resources = find_resources(request, caller);
    std::vector<Host>& hosts = resources.hosts;
    const std::string own = resources.this_machine ? hosts[*resources.this_machine].name : "";
    std::erase_if(hosts, [](const Host& host) { return host.slots == 0; });
    const size_t nodes = distribution.nodes.value_or(std::max<size_t>(hosts.size(), 1));
    if (nodes > hosts.size())
        throw Error(fmt::format("the pool needs {} hosts with slots, but {} has {}", nodes,
                                resources.origin, hosts.size()));
    hosts.resize(nodes);
    if (resources.source == Resources::Source::this_machine)
        hosts[0].slots = usable_core_count();
    resources.this_machine.reset();
    for (size_t index = 0; index < hosts.size(); ++index) {
        Host& host = hosts[index];
        host.limit = host.slots = distribution.tasks_per_node.value_or(host.slots);
        if (host.name == own)
            resources.this_machine = index;
    }
    return resources;
}

} // namespace jobshell
