#include "shell/placement/task_gpus.hpp"

#include "shell/placement/gpus.hpp"
#include "shell/placement/topology.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>

namespace jobshell {
namespace {

using Positions = std::vector<size_t>; // in the node's list of GPUs

// Slurm fills all of these alike, unless the site says whose its GPUs are.
constexpr const char* gpu_lists[] = {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                     "HIP_VISIBLE_DEVICES",  "ROCR_VISIBLE_DEVICES",
                                     "SLURM_STEP_GPUS",      "ZE_AFFINITY_MASK"};

struct Rule {
    enum class Kind : uint8_t { per_task, single, closest, masks };

    Kind kind = Kind::closest;
    uint64_t count = 1;          // GPUs for each task, or tasks on each GPU
    std::vector<uint64_t> masks; // by local rank, over and over
};

std::optional<uint64_t> parse_number(std::string_view text, int base) {
    if (text.starts_with("0x")) {
        text.remove_prefix(2);
        base = 16;
    }
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// "1,0*2" is GPU 1, then GPU 0 twice. Empty if the list is malformed.
std::vector<uint64_t> parse_masks(const std::string& list, bool holds_numbers) {
    std::vector<uint64_t> masks;
    for (const std::string& entry : split(list, ',')) {
        const size_t star = entry.find('*');
        const auto value = parse_number(entry.substr(0, star), holds_numbers ? 10 : 16);
        const auto times = star == std::string::npos ? 1 : parse_unsigned(entry.substr(star + 1));
        if (!value || !times || *times > max_node_ranks - masks.size() ||
            (holds_numbers && *value >= 64))
            return {};
        masks.insert(masks.end(), *times, holds_numbers ? uint64_t{1} << *value : *value);
    }
    return masks;
}

Rule parse_rule(const std::string& binding) {
    const std::string kind = binding.substr(0, binding.find(':'));
    const std::string argument = binding.substr(std::min(kind.size() + 1, binding.size()));
    const uint64_t count = parse_unsigned(argument).value_or(0);
    if (binding == "closest")
        return {};
    if ((kind == "per_task" || kind == "single") && count > 0)
        return {kind == "single" ? Rule::Kind::single : Rule::Kind::per_task, count, {}};
    const bool holds_numbers = kind == "map_gpu" || kind == "map";
    if (holds_numbers || kind == "mask_gpu" || kind == "mask")
        if (auto masks = parse_masks(argument, holds_numbers); !masks.empty())
            return {Rule::Kind::masks, 1, std::move(masks)};
    throw Error(fmt::format("cannot follow the job's --gpu-bind={}; -g N gives each task N GPUs",
                            printable(binding)));
}

class GpuBinder {
public:
    explicit GpuBinder(const Environment& inherited)
        : inherited_(inherited), topology_(true), inventory_(topology_.get()),
          gpus_(inventory_.visible([&](std::string_view name) { return lookup(inherited, name); })),
          users_(gpus_.gpus.size()) {}

    Environment bind(const GpuClaim& claim, size_t local_rank) {
        if (!gpus_.inherited || gpus_.gpus.empty())
            return {};
        const Positions positions = choose(parse_rule(claim.binding), claim, local_rank);
        for (const size_t position : positions)
            ++users_[position];
        return narrowed_lists(positions);
    }

private:
    Positions choose(const Rule& rule, const GpuClaim& claim, size_t local_rank) const {
        if (rule.kind == Rule::Kind::masks)
            return in_mask(rule.masks[local_rank % rule.masks.size()]);

        CpuSet cpus;
        hwloc_bitmap_list_sscanf(cpus.get(), claim.cpu_list.c_str());
        const auto is_far = [&](size_t gpu) {
            return !cpus.overlaps(gpus_.gpus[gpu].near_cpus.get());
        };
        Positions positions(users_.size());
        std::iota(positions.begin(), positions.end(), 0);
        if (rule.kind == Rule::Kind::closest) {
            if (!std::ranges::all_of(positions, is_far))
                std::erase_if(positions, is_far);
            return positions;
        }
        // No GPU takes more than its share of tasks before all have theirs.
        const bool is_shared = rule.kind == Rule::Kind::single;
        std::ranges::stable_sort(positions, {}, [&](size_t gpu) {
            return std::pair(users_[gpu] / (is_shared ? rule.count : 1), is_far(gpu));
        });
        positions.resize(std::min<size_t>(positions.size(), is_shared ? 1 : rule.count));
        std::ranges::sort(positions);
        return positions;
    }

    // As under srun, a mask that misses all of the job's GPUs gives the first.
    Positions in_mask(uint64_t mask) const {
        Positions positions;
        for (size_t position = 0; position < gpus_.gpus.size(); ++position) {
            const uint64_t number = parse_unsigned(gpus_.gpus[position].id).value_or(position);
            if (number < 64 && (mask >> number & 1) != 0)
                positions.push_back(position);
        }
        return positions.empty() ? Positions{0} : positions;
    }

    Environment narrowed_lists(const Positions& positions) const {
        Environment variables;
        for (const std::string name : gpu_lists) {
            const auto ids = split(lookup(inherited_, name).value_or(""), ',');
            if (ids.size() != gpus_.gpus.size())
                continue;
            // AMD's runtime reads the other lists as positions in ROCR's.
            const bool is_relative = inventory_.has_amd() && name != "ROCR_VISIBLE_DEVICES" &&
                                     name != "SLURM_STEP_GPUS" &&
                                     inherited_.contains("ROCR_VISIBLE_DEVICES");
            std::vector<std::string> kept;
            for (const size_t position : positions)
                kept.push_back(is_relative ? std::to_string(kept.size()) : ids[position]);
            variables[name] = join(kept, ",");
        }
        return variables;
    }

    const Environment& inherited_;
    Topology topology_;
    GpuInventory inventory_;
    VisibleGpus gpus_;
    std::vector<uint64_t> users_; // by position
};

} // namespace

void check_gpu_binding(const std::string& binding) {
    parse_rule(binding);
}

std::vector<Environment> bind_allocated_gpus(const std::vector<GpuClaim>& claims,
                                             const Environment& inherited) {
    std::vector<Environment> variables(claims.size());
    std::optional<GpuBinder> binder;
    for (size_t local_rank = 0; local_rank < claims.size(); ++local_rank) {
        if (claims[local_rank].binding.empty())
            continue;
        if (!binder)
            binder.emplace(inherited);
        variables[local_rank] = binder->bind(claims[local_rank], local_rank);
    }
    return variables;
}

} // namespace jobshell
