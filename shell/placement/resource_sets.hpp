#pragma once

// The first step of placement: cutting a node into resource sets, and giving each task one.

#include "shell/placement/gpu_dealer.hpp"

namespace jobshell {

struct ResourceSet {
    std::vector<CpuSet> parts; // in the order in which tasks use them; none if it has no CPUs
    CpuSet cpus;

    void add(const CpuSet& part) {
        parts.push_back(part);
        cpus.add(part.get());
    }
};

struct Mapping {
    std::vector<ResourceSet> sets;
    std::vector<size_t> set_of_task;
};

Mapping map_to_objects(const NodeTasks& node, const Hardware& hardware);
Mapping map_to_pins(const NodeTasks& node, const Hardware& hardware);

// These choose cores near free GPUs, so they also claim those GPUs for the tasks.
Mapping map_one_per_task(const NodeTasks& node, const Hardware& hardware, GpuDealer& gpus);
Mapping map_to_counted_sets(const NodeTasks& node, const Hardware& hardware, GpuDealer& gpus);

const Pin& pin_of(const NodeTasks& node, size_t local_rank);
uint32_t counted_sets(const NodeTasks& node);

} // namespace jobshell
