#include "shell/placement/gpus.hpp"

#include "shell/hosts/host_list.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace jobshell {
namespace {

constexpr unsigned nvidia = 0x10de;
constexpr unsigned amd = 0x1002;
constexpr unsigned intel = 0x8086;

struct Variable {
    std::string_view name;
    unsigned vendor;
    bool is_default; // what the vendor's GPUs are named in when nothing is inherited
};

// HIP's list picks from ROCR's, so where both are set it is the one to narrow.
constexpr Variable variables[] = {{"CUDA_VISIBLE_DEVICES", nvidia, true},
                                  {"HIP_VISIBLE_DEVICES", amd, false},
                                  {"ROCR_VISIBLE_DEVICES", amd, true},
                                  {"ZE_AFFINITY_MASK", intel, true}};

// hwloc's names for GPUs in a topology that has no PCI devices.
constexpr std::pair<std::string_view, unsigned> device_stems[] = {
    {"cuda", nvidia}, {"nvml", nvidia}, {"rsmi", amd}, {"ze", intel}};

bool is_gpu(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& device) {
    constexpr unsigned vga = 0x0300, three_d = 0x0302, other_display = 0x0380, accelerator = 0x1200;
    const unsigned kind = device.class_id;
    if (device.vendor_id == intel) // its VGA devices are part of a desktop processor
        return kind == other_display;
    return (device.vendor_id == nvidia || device.vendor_id == amd) &&
           (kind == vga || kind == three_d || kind == other_display || kind == accelerator);
}

std::vector<hwloc_obj_t> pci_gpus(hwloc_topology_t topology) {
    std::vector<hwloc_obj_t> devices;
    for (hwloc_obj_t device = nullptr;
         (device = hwloc_get_next_pcidev(topology, device)) != nullptr;)
        if (is_gpu(device->attr->pcidev))
            devices.push_back(device);
    const auto address = [](hwloc_obj_t device) {
        const auto& pci = device->attr->pcidev;
        return std::tuple(pci.domain, pci.bus, pci.dev, pci.func);
    };
    std::sort(devices.begin(), devices.end(),
              [&](hwloc_obj_t a, hwloc_obj_t b) { return address(a) < address(b); });
    return devices;
}

std::vector<hwloc_obj_t> numbered_devices(hwloc_topology_t topology, std::string_view stem) {
    std::vector<hwloc_obj_t> devices;
    for (hwloc_obj_t device = nullptr;
         (device = hwloc_get_next_osdev(topology, device)) != nullptr;) {
        if (device->name != nullptr &&
            device->name == std::string(stem) + std::to_string(devices.size())) {
            devices.push_back(device);
            device = nullptr; // the next number may lie anywhere
        }
    }
    return devices;
}

// The runtimes stop reading at an entry that names no device, such as -1 or Slurm's NoDevFiles.
bool names_device(const std::string& id) {
    return (id[0] >= '0' && id[0] <= '9') || id.starts_with("GPU-") || id.starts_with("MIG-");
}

} // namespace

GpuInventory::GpuInventory(hwloc_topology_t topology) {
    const auto add = [&](unsigned vendor, hwloc_obj_t device) {
        near_cpus_[vendor].emplace_back(hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
    };
    for (hwloc_obj_t device : pci_gpus(topology))
        add(device->attr->pcidev.vendor_id, device);
    for (const auto& [stem, vendor] : device_stems)
        if (!near_cpus_.contains(vendor))
            for (hwloc_obj_t device : numbered_devices(topology, stem))
                add(vendor, device);
}

VisibleGpus GpuInventory::listed(std::string_view variable, unsigned vendor,
                                 const std::string& list) const {
    VisibleGpus result{std::string(variable), true, {}};
    const auto known = near_cpus_.find(vendor);
    for (const std::string& entry : split(list, ',')) {
        const auto words = split_words(entry);
        if (words.size() != 1 || !names_device(words[0]))
            break;
        const auto number = parse_unsigned(words[0]);
        const bool located = number && known != near_cpus_.end() && *number < known->second.size();
        result.gpus.push_back({words[0], located ? known->second[*number] : CpuSet()});
    }
    return result;
}

VisibleGpus GpuInventory::visible(const Lookup& lookup) const {
    // A scheduler may set every vendor's variable, so those of the GPUs that are here come first.
    for (const bool present : {true, false})
        for (const Variable& variable : variables)
            if (const auto list = lookup(variable.name);
                list && near_cpus_.contains(variable.vendor) == present)
                return listed(variable.name, variable.vendor, *list);

    for (const Variable& variable : variables) {
        if (!variable.is_default || !near_cpus_.contains(variable.vendor))
            continue;
        VisibleGpus all{std::string(variable.name), false, {}};
        for (const CpuSet& cpus : near_cpus_.at(variable.vendor))
            all.gpus.push_back({std::to_string(all.gpus.size()), cpus});
        return all;
    }
    return {};
}

} // namespace jobshell
