#include "shell/placement/gpus.hpp"

#include "shell/hosts/host_list.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

using Device = GpuInventory::Device;

constexpr unsigned nvidia = 0x10de;
constexpr unsigned amd = 0x1002;
constexpr unsigned intel = 0x8086;

struct Variable {
    std::string_view name;
    unsigned vendor;
    bool is_default; // used for this vendor when no variable is inherited
};

// HIP's list indexes ROCR's, so where both are set, narrow HIP's.
constexpr Variable vendor_variables[] = {{"CUDA_VISIBLE_DEVICES", nvidia, true},
                                         {"HIP_VISIBLE_DEVICES", amd, false},
                                         {"ROCR_VISIBLE_DEVICES", amd, true},
                                         {"ZE_AFFINITY_MASK", intel, true}};

// hwloc's names for GPUs in a topology that has no PCI devices.
constexpr std::pair<std::string_view, unsigned> device_stems[] = {
    {"cuda", nvidia}, {"nvml", nvidia}, {"rsmi", amd}, {"ze", intel}};

bool is_gpu(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& device) {
    constexpr unsigned vga = 0x0300, three_d = 0x0302, other_display = 0x0380, accelerator = 0x1200;
    const unsigned kind = device.class_id;
    if (device.vendor_id == intel) // Intel's VGA devices are integrated graphics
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

// hwloc's GPU plug-ins record the UUID, so a topology from a file may have it.
std::string recorded_uuid(hwloc_obj_t object) {
    for (const char* key : {"NVIDIAUUID", "AMDUUID"})
        if (const char* uuid = hwloc_obj_get_info_by_name(object, key))
            return uuid;
    for (hwloc_obj_t child = object->io_first_child; child != nullptr; child = child->next_sibling)
        if (std::string uuid = recorded_uuid(child); !uuid.empty())
            return uuid;
    return "";
}

std::string driver_file(const std::string& path) {
    constexpr size_t largest = 1 << 16;
    try {
        return read_file(path, largest);
    } catch (const Error&) {
        return ""; // the driver is not loaded, or the device is not this process's
    }
}

// Reads lines such as "GPU UUID: GPU-5e2f..." and "Device Minor: 2".
void ask_nvidia_driver(Device& device, const std::string& address, const std::string& root) {
    const std::string path =
        fmt::format("{}/proc/driver/nvidia/gpus/{}/information", root, address);
    for (const std::string& line : split(driver_file(path), '\n')) {
        const auto words = split_words(line);
        if (words.size() == 3 && words[1] == "UUID:" && words[2].find('?') == std::string::npos)
            device.uuid = words[2];
        if (words.size() == 3 && words[1] == "Minor:") {
            device.minor = parse_unsigned(words[2]);
            device.file = root + "/dev/nvidia" + words[2];
        }
    }
}

void ask_drm_driver(Device& device, const std::string& address, const std::string& root) {
    const std::string directory = root + "/sys/bus/pci/devices/" + address;
    if (const auto words = split_words(driver_file(directory + "/unique_id")); !words.empty())
        device.uuid = words[0];
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(directory + "/drm", absent))
        if (const std::string name = entry.path().filename(); name.starts_with("renderD"))
            device.file = fmt::format("{}/dev/dri/{}", root, name);
}

// The drivers i915 and xe have a folder for each stack. For a topology from a file, go by the
// model.
uint32_t count_stacks(unsigned model, const std::string& address, const std::string& root) {
    const std::string directory = root + "/sys/bus/pci/devices/" + address;
    std::error_code absent;
    for (const auto& card : std::filesystem::directory_iterator(directory + "/drm", absent))
        if (card.path().filename().native().starts_with("card"))
            return is_present(card.path() / "gt/gt1") || is_present(directory + "/tile1") ? 2 : 1;
    constexpr unsigned max_1550[] = {0x0bd4, 0x0bd5, 0x0bd6};
    return std::ranges::count(max_1550, model) > 0 ? 2 : 1;
}

std::string bare_uuid(std::string_view text) {
    for (const std::string_view prefix : {"MIG-", "GPU-"})
        text.remove_prefix(text.starts_with(prefix) ? prefix.size() : 0);
    return lower_case(text.substr(0, text.find('/'))); // "MIG-GPU-UUID/1/0" is a part of that GPU
}

Device describe(hwloc_topology_t topology, hwloc_obj_t object, const std::string& root) {
    Device device;
    device.near_cpus = CpuSet(hwloc_get_non_io_ancestor_obj(topology, object)->cpuset);
    device.uuid = recorded_uuid(object);
    if (object->type == HWLOC_OBJ_PCI_DEVICE) {
        const auto& pci = object->attr->pcidev;
        const std::string address =
            fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
        (pci.vendor_id == nvidia ? ask_nvidia_driver : ask_drm_driver)(device, address, root);
        if (pci.vendor_id == intel)
            device.stacks = count_stacks(pci.device_id, address, root);
    }
    device.uuid = bare_uuid(device.uuid);
    return device;
}

// A device cgroup refuses access() too, and unlike open() that does not wake the GPU.
bool is_hidden(const Device& device) {
    return !device.file.empty() && access(device.file.c_str(), R_OK) != 0;
}

// The runtimes stop reading at an entry that names no device, such as -1 or Slurm's NoDevFiles.
std::vector<std::string> ids_in(const std::string& list) {
    std::vector<std::string> ids;
    for (const std::string& entry : split(list, ',')) {
        const auto words = split_words(entry);
        if (words.size() != 1 || !((words[0][0] >= '0' && words[0][0] <= '9') ||
                                   words[0].starts_with("GPU-") || words[0].starts_with("MIG-")))
            break;
        ids.push_back(words[0]);
    }
    return ids;
}

// As the vendor's runtime counts them.
std::vector<Device> with_stacks_apart(const std::vector<Device>& cards,
                                      const GpuInventory::Lookup& lookup) {
    const bool counts_cards =
        same_ignoring_case(lookup("ZE_FLAT_DEVICE_HIERARCHY").value_or(""), "COMPOSITE");
    std::vector<Device> devices;
    for (const Device& card : cards)
        devices.insert(devices.end(), counts_cards ? 1 : card.stacks, card);
    return devices;
}

// An id is a number, or a UUID or its beginning.
Device device_named(const std::vector<Device>& devices, const std::string& id) {
    if (const auto number = parse_unsigned(id))
        return *number < devices.size() ? devices[*number] : Device();
    const auto found = std::ranges::find_if(devices, [&, uuid = bare_uuid(id)](const Device& each) {
        return !uuid.empty() && each.uuid.starts_with(uuid);
    });
    return found != devices.end() ? *found : Device();
}

} // namespace

GpuInventory::GpuInventory(hwloc_topology_t topology, const std::string& root) {
    for (hwloc_obj_t object : pci_gpus(topology))
        vendors_[object->attr->pcidev.vendor_id].devices.push_back(
            describe(topology, object, root));
    for (const auto& [stem, vendor] : device_stems)
        if (!vendors_.contains(vendor))
            for (hwloc_obj_t object : numbered_devices(topology, stem))
                vendors_[vendor].devices.push_back(describe(topology, object, root));
    for (auto& [id, vendor] : vendors_)
        if (!std::ranges::all_of(vendor.devices,
                                 is_hidden)) // else the files may just not be made yet
            vendor.some_are_hidden = std::erase_if(vendor.devices, is_hidden) > 0;
}

bool GpuInventory::has_amd() const {
    return vendors_.contains(amd);
}

// The devices that the numbers in `ids` index. If the device files do not show what a cgroup hides,
// Slurm's node-wide numbers do: a list that differs from Slurm's indexes Slurm's devices.
std::vector<Device> GpuInventory::numbered_for(unsigned vendor, const std::vector<std::string>& ids,
                                               const Lookup& lookup) const {
    const auto known = vendors_.find(vendor);
    if (known == vendors_.end())
        return {};
    const std::vector<Device>& all = known->second.devices;
    const auto granted =
        ids_in(lookup("SLURM_STEP_GPUS").value_or(lookup("SLURM_JOB_GPUS").value_or("")));
    const auto is_granted = [&](const std::string& id) {
        return std::ranges::find(granted, id) != granted.end();
    };
    const auto is_position = [&](const std::string& id) {
        return parse_unsigned(id).value_or(granted.size()) < granted.size();
    };
    const bool counts_from_zero =
        ids.size() == granted.size() || !std::ranges::all_of(ids, is_granted);
    if (known->second.some_are_hidden || !counts_from_zero ||
        !std::ranges::all_of(ids, is_position))
        return all;
    std::vector<Device> devices;
    for (size_t index = 0; index < all.size(); ++index)
        if (is_granted(std::to_string(all[index].minor.value_or(index))))
            devices.push_back(all[index]);
    return devices;
}

VisibleGpus GpuInventory::listed(std::string_view variable, unsigned vendor,
                                 const Lookup& lookup) const {
    VisibleGpus result{std::string(variable), true, {}};
    const auto ids = ids_in(lookup(variable).value_or(""));
    std::vector<Device> devices;
    if (variable == "HIP_VISIBLE_DEVICES" && lookup("ROCR_VISIBLE_DEVICES"))
        for (VisibleGpus::Gpu& gpu : listed("ROCR_VISIBLE_DEVICES", vendor, lookup).gpus)
            devices.emplace_back().near_cpus = std::move(gpu.near_cpus);
    else
        devices = with_stacks_apart(numbered_for(vendor, ids, lookup), lookup);
    for (const std::string& id : ids)
        result.gpus.push_back({id, device_named(devices, id).near_cpus});
    return result;
}

VisibleGpus GpuInventory::visible(const Lookup& lookup) const {
    // A scheduler may set every vendor's variable, so first try the vendors whose GPUs are present.
    for (const bool present : {true, false})
        for (const Variable& variable : vendor_variables)
            if (vendors_.contains(variable.vendor) == present && lookup(variable.name))
                return listed(variable.name, variable.vendor, lookup);

    for (const Variable& variable : vendor_variables) {
        if (!variable.is_default || !vendors_.contains(variable.vendor))
            continue;
        VisibleGpus all{std::string(variable.name), false, {}};
        for (const Device& device : with_stacks_apart(vendors_.at(variable.vendor).devices, lookup))
            all.gpus.push_back({std::to_string(all.gpus.size()), device.near_cpus});
        return all;
    }
    return {};
}

} // namespace jobshell
