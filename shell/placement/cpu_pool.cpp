#include "shell/placement/cpu_pool.hpp"

#include <algorithm>

namespace jobshell {

CpuPool::CpuPool(const Hardware& hardware, Level unit, Level domain, bool in_turn)
    : in_turn_(in_turn) {
    for (const CpuSet& cpus : hardware.parts(domain)) {
        domains_.push_back({cpus, {}, 0});
        for (const CpuSet& part : hardware.parts(unit))
            if (hwloc_bitmap_isset(cpus.get(), hwloc_bitmap_first(part.get())) != 0)
                domains_.back().units.push_back(part);
    }
}

void CpuPool::Domain::take(size_t count, std::vector<CpuSet>& into) {
    for (; count > 0; --count)
        into.push_back(units[taken++]);
}

CpuPool::Domain* CpuPool::choose(uint32_t count, const Preference& preferred) {
    Domain* first_with_room = nullptr;
    for (size_t step = 0; step < domains_.size(); ++step) {
        const size_t index = (turn_ + step) % domains_.size();
        Domain& domain = domains_[index];
        if (domain.free() < count)
            continue;
        if (in_turn_)
            turn_ = index + 1;
        if (in_turn_ || preferred(domain.cpus))
            return &domain;
        if (first_with_room == nullptr)
            first_with_room = &domain;
    }
    return first_with_room;
}

std::vector<CpuSet> CpuPool::take(uint32_t count, const Preference& preferred) {
    std::vector<CpuSet> units;
    if (Domain* domain = choose(count, preferred)) {
        domain->take(count, units);
        return units;
    }
    size_t free = 0;
    for (const Domain& domain : domains_)
        free += domain.free();
    if (!in_turn_ && free >= count)
        for (Domain& domain : domains_)
            domain.take(std::min(domain.free(), count - units.size()), units);
    return units;
}

void CpuPool::refill() {
    for (Domain& domain : domains_)
        domain.taken = 0;
}

std::vector<size_t> CpuPool::domain_sizes() const {
    std::vector<size_t> sizes;
    sizes.reserve(domains_.size());
    for (const Domain& domain : domains_)
        sizes.push_back(domain.units.size());
    return sizes;
}

} // namespace jobshell
