#pragma once

#include <hwloc.h>

#include <memory>
#include <string>
#include <vector>

namespace jobshell {

// An hwloc bitmap as a value.
class CpuSet {
public:
    CpuSet() : bits_(hwloc_bitmap_alloc(), hwloc_bitmap_free) {}
    explicit CpuSet(hwloc_const_bitmap_t bits) : bits_(hwloc_bitmap_dup(bits), hwloc_bitmap_free) {}
    CpuSet(const CpuSet& other) : CpuSet(other.get()) {}
    CpuSet(CpuSet&&) noexcept = default;
    CpuSet& operator=(CpuSet other) noexcept {
        bits_.swap(other.bits_);
        return *this;
    }
    ~CpuSet() = default;

    hwloc_bitmap_t get() const { return bits_.get(); }
    bool empty() const { return hwloc_bitmap_iszero(get()) != 0; }
    size_t size() const { return hwloc_bitmap_weight(get()); }
    bool overlaps(hwloc_const_bitmap_t other) const {
        return hwloc_bitmap_intersects(get(), other) != 0;
    }
    void add(hwloc_const_bitmap_t other) { hwloc_bitmap_or(get(), get(), other); }
    CpuSet within(const CpuSet& other) const {
        CpuSet common;
        hwloc_bitmap_and(common.get(), get(), other.get());
        return common;
    }

    std::vector<unsigned> numbers() const {
        std::vector<unsigned> result;
        for (int cpu = hwloc_bitmap_first(get()); cpu >= 0; cpu = hwloc_bitmap_next(get(), cpu))
            result.push_back(cpu);
        return result;
    }

    // "0-3,8"
    std::string text() const {
        std::string list(hwloc_bitmap_list_snprintf(nullptr, 0, get()), '\0');
        hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, get());
        return list;
    }

private:
    std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> bits_;
};

} // namespace jobshell
