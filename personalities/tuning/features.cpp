#include "personalities/tuning/features.hpp"

#include "support/text.hpp"

#include <glob.h>

#include <algorithm>
#include <fstream>

namespace jobshell {
namespace {

struct Sign {
    const char* path; // a glob
    Features features;
};

// A container may show a device in only one of /sys and /dev.
constexpr Sign signs[] = {
    {"/sys/class/infiniband/*", feature::verbs},
    {"/sys/class/infiniband_verbs/uverbs*", feature::verbs},
    {"/dev/infiniband", feature::verbs},
    {"/sys/class/infiniband/qib*", feature::true_scale},
    {"/dev/ipath", feature::true_scale},
    {"/sys/class/infiniband/hfi1*", feature::omni_path},
    {"/sys/class/hfi1_user", feature::omni_path},
    {"/dev/hfi1*", feature::omni_path},
    {"/sys/class/infiniband/usnic*", feature::usnic},
    {"/sys/class/cxi/*", feature::slingshot},
    {"/dev/cxi0", feature::slingshot},
    {"/dev/nvidiactl", feature::gpu},
    {"/proc/driver/nvidia", feature::gpu},
    {"/usr/bin/nvidia-modprobe", feature::gpu}, // CUDA runs it to load the driver on first use
    {"/dev/nvhost-gpu", feature::gpu},          // Tegra
    {"/dev/dxg", feature::gpu},                 // WSL
    {"/dev/kfd", feature::gpu},
    {"/sys/class/kfd", feature::gpu},
    {"/dev/dri/renderD*", feature::gpu},
    {"/sys/class/drm/renderD*", feature::gpu},
    {"/dev/accel", feature::gpu},
    {"/dev/knem", feature::kernel_copy},
    {"/dev/xpmem", feature::kernel_copy},
    // Fabrics for which there are no rules: Aries, BXI and Tofu.
    {"/dev/kgni0", feature::any_hardware},
    {"/sys/class/bxi", feature::any_hardware},
    {"/proc/tofu", feature::any_hardware},
};

bool has_match(const std::string& pattern) {
    glob_t matches{};
    const bool found = glob(pattern.c_str(), GLOB_NOSORT, nullptr, &matches) == 0;
    globfree(&matches);
    return found;
}

// Version 2 has both numbers in cpu.max. "max" and -1 stand for no quota.
std::optional<uint32_t> quota_of_group(const std::string& folder, bool is_version_1) {
    int64_t quota = 0;
    int64_t period = 0;
    if (is_version_1) {
        std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    } else {
        std::ifstream(folder + "/cpu.max") >> quota >> period;
    }
    if (quota <= 0 || period <= 0)
        return std::nullopt;
    return static_cast<uint32_t>((quota + period - 1) / period);
}

} // namespace

Features hardware_features(const std::string& root) {
    if (!has_match(root + "/sys/class/*"))
        return feature::any_hardware;
    Features features = 0;
    for (const Sign& sign : signs)
        if (has_match(root + sign.path))
            features |= sign.features;
    return features;
}

std::optional<uint32_t> cgroup_cpu_quota(const std::string& root) {
    std::optional<uint32_t> least;
    std::ifstream groups(root + "/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const std::vector<std::string> parts = split(line, ':'); // number, controllers, path
        if (parts.size() != 3)
            continue;
        const bool is_version_1 = std::ranges::count(split(parts[1], ','), "cpu") > 0;
        if (!is_version_1 && !parts[1].empty())
            continue;
        const std::string top = root + (is_version_1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup");
        for (std::string folder = top + parts[2]; folder.size() >= top.size();
             folder.resize(folder.rfind('/')))
            if (const auto quota = quota_of_group(folder, is_version_1))
                least = std::min(*quota, least.value_or(*quota));
    }
    return least;
}

} // namespace jobshell
