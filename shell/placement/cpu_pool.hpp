#pragma once

#include "shell/placement/hardware.hpp"

#include <functional>

namespace jobshell {

// Hands out a node's cores, or its hardware threads, each once.
class CpuPool {
public:
    using Preference = std::function<bool(const CpuSet& domain)>;

    // A domain is a socket or a NUMA node. With `in_turn`, each task goes to the next domain;
    // without it, tasks fill one domain before the next.
    CpuPool(const Hardware& hardware, Level unit, Level domain, bool in_turn);

    // Empty if there are too few left. Only when filling does a task straddle domains, and then
    // only if none has room for it.
    std::vector<CpuSet> take(uint32_t count, const Preference& preferred);

    // Makes everything free again, for tasks that may share.
    void refill();

    // How many units each domain has in all.
    std::vector<size_t> domain_sizes() const;

private:
    struct Domain {
        CpuSet cpus;
        std::vector<CpuSet> units;
        size_t taken = 0;

        size_t free() const { return units.size() - taken; }
        void take(size_t count, std::vector<CpuSet>& into);
    };

    Domain* choose(uint32_t count, const Preference& preferred);

    std::vector<Domain> domains_;
    bool in_turn_;
    size_t turn_ = 0;
};

} // namespace jobshell
