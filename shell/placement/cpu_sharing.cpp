#include "shell/placement/cpu_sharing.hpp"

#include <set>

namespace jobshell {

CpuSharing::CpuSharing(const std::vector<Binding>& bindings, uint32_t node_tasks)
    : whole_node_{std::min(usable_cpu_count(), cgroup_cpu_quota().value_or(UINT32_MAX)),
                  std::max(node_tasks, static_cast<uint32_t>(bindings.size()))} {
    std::set<unsigned> bound_cpus;
    size_t bound_tasks = 0;
    for (const Binding& binding : bindings) {
        ++tasks_by_cpu_list_[binding.cpu_list];
        bound_cpus.insert(binding.cpus.begin(), binding.cpus.end());
        bound_tasks += binding.cpus.empty() ? 0 : 1;
    }
    is_oversubscribed_ = whole_node_.tasks > whole_node_.cpus || bound_tasks > bound_cpus.size();
}

CpuSharing::Share CpuSharing::share_of(const Binding& binding) const {
    if (binding.cpu_list.empty())
        return whole_node_;
    return {binding.hwthreads, tasks_by_cpu_list_.at(binding.cpu_list)};
}

Features CpuSharing::node_features() const {
    static const Features hardware = hardware_features();
    return hardware | (is_oversubscribed_ ? feature::oversubscribed : 0);
}

} // namespace jobshell
