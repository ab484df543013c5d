#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace jobshell {

// What a node has that an MPI would probe for, as a set of bits. A job's features are the union of
// its nodes', so that all of its ranks choose the same transport.
using Features = uint32_t;

namespace feature {
constexpr Features verbs = 1 << 0; // InfiniBand, RoCE, iWARP, EFA, and the next three
constexpr Features true_scale = 1 << 1;
constexpr Features omni_path = 1 << 2;
constexpr Features usnic = 1 << 3;
constexpr Features slingshot = 1 << 4;
constexpr Features gpu = 1 << 5;
constexpr Features kernel_copy = 1 << 6;    // knem or xpmem
constexpr Features oversubscribed = 1 << 7; // tasks outnumber the CPUs that they may use

constexpr Features fabric = verbs | true_scale | omni_path | usnic | slingshot;
constexpr Features any_hardware = fabric | gpu | kernel_copy;
} // namespace feature

// Looks at a few names in /sys and /dev under `root`. In doubt, the node has every feature.
Features hardware_features(const std::string& root = "");

// How many CPUs' time the cgroups of this process allow it, rounded up.
std::optional<uint32_t> cgroup_cpu_quota(const std::string& root = "");

} // namespace jobshell
