#pragma once

#include "shell/placement/gpu_rule.hpp"
#include "shell/placement/gpus.hpp"
#include "shell/placement/hardware.hpp"
#include "shell/placement/node_tasks.hpp"

namespace jobshell {

// Assigns a node's GPUs to claims, each GPU once and the nearest first. A claim is a group of tasks
// that share GPUs.
class GpuDealer {
public:
    struct Given {
        std::string variable;
        std::vector<std::string> ids;
    };

    GpuDealer(const NodeTasks& node, const Hardware& hardware, hwloc_topology_t topology);

    bool has_claims_to_serve() const { return static_cast<bool>(node_.tasks.at(0).lookup); }

    // A job uses one of these three. claim_for_task() takes the tasks in order, and returns the
    // claim.
    size_t claim_for_task(size_t task);
    void claim_for_sets(const std::vector<size_t>& set_of_task, uint32_t sets);
    void claim_pinned(size_t task, const Pin& pin);

    // Whether the claim could have its GPUs beside these CPUs, or already has.
    bool suits(size_t claim, const CpuSet& domain) const;
    // Gives the claim GPUs near these CPUs. An empty set means any CPUs.
    void serve_beside(size_t claim, const CpuSet& cpus);

    // Completes the claims with GPUs from further away. Throws if there are too few.
    void finish();
    const Given& given_to(size_t task) const { return claims_[claim_of_task_.at(task)].given; }

    // For a task with a `gpu_binding`: narrows the lists of GPUs that it inherits. Such tasks share
    // GPUs once all are in use.
    Environment deal_by_rule(size_t task, const CpuSet& cpus);

private:
    struct Claim {
        size_t first_task = 0;
        size_t wanted = 0;
        VisibleGpus visible;
        Given given;
        CpuSet cpus;        // of its tasks
        CpuSet beside_gpus; // the CPUs beside the GPUs that it has

        size_t missing() const { return wanted - given.ids.size(); }
    };

    Claim& add_claim(size_t task, size_t wanted);
    std::vector<const VisibleGpus::Gpu*> free_gpus(const Claim& claim, const CpuSet* near) const;
    void serve(Claim& claim, const CpuSet* near);
    std::vector<size_t> choose(const GpuRule& rule, const VisibleGpus& visible, size_t task,
                               const CpuSet& cpus);
    Error shortage(const Claim& claim, uint64_t needed) const;

    const NodeTasks& node_;
    const Hardware& hardware_;
    std::optional<GpuInventory> inventory_;
    std::vector<Claim> claims_;
    std::vector<size_t> claim_of_task_;
    std::map<std::pair<std::string, std::string>, uint64_t> users_; // by variable and id
};

} // namespace jobshell
