#pragma once

#include "shell/placement/gpus.hpp"
#include "shell/placement/hardware.hpp"
#include "shell/placement/node_tasks.hpp"

#include <set>

namespace jobshell {

// Hands out a node's GPUs, each once and nearest first, to claims: the tasks that share some.
class GpuDealer {
public:
    struct Given {
        std::string variable;
        std::vector<std::string> ids;
    };

    GpuDealer(const NodeTasks& node, const Hardware& hardware, hwloc_topology_t topology);

    bool is_needed() const { return inventory_.has_value(); }

    // A job uses one of these three. The first takes the tasks in order, and returns the claim.
    size_t claim_for_task(size_t task);
    void claim_for_sets(const std::vector<size_t>& set_of_task, uint32_t sets);
    void claim_pinned(size_t task, const Pin& pin);

    // Whether the claim could have its GPUs beside these CPUs, or already has.
    bool suits(size_t claim, const CpuSet& domain) const;
    // No CPUs stand for all.
    void serve_beside(size_t claim, const CpuSet& cpus);

    // Gives what is still missing from further away. Throws if there are too few.
    void finish();
    const Given& given_to(size_t task) const { return claims_[claim_of_task_.at(task)].given; }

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
    [[noreturn]] void refuse(const Claim& claim, uint64_t needed) const;

    const NodeTasks& node_;
    const Hardware& hardware_;
    std::optional<GpuInventory> inventory_;
    std::vector<Claim> claims_;
    std::vector<size_t> claim_of_task_;
    std::set<std::pair<std::string, std::string>> taken_; // variable and id
};

} // namespace jobshell
