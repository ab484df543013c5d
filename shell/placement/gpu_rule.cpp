#include "shell/placement/gpu_rule.hpp"

#include "support/error.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <charconv>

namespace jobshell {
namespace {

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

} // namespace

GpuRule parse_gpu_rule(const std::string& binding) {
    const std::string kind = binding.substr(0, binding.find(':'));
    const std::string argument = binding.substr(std::min(kind.size() + 1, binding.size()));
    const uint64_t count = parse_unsigned(argument).value_or(0);
    if (binding == "closest")
        return {};
    if ((kind == "per_task" || kind == "single") && count > 0)
        return {kind == "single" ? GpuRule::Kind::single : GpuRule::Kind::per_task, count, {}};
    const bool holds_numbers = kind == "map_gpu" || kind == "map";
    if (holds_numbers || kind == "mask_gpu" || kind == "mask")
        if (auto masks = parse_masks(argument, holds_numbers); !masks.empty())
            return {GpuRule::Kind::masks, 1, std::move(masks)};
    throw Error(fmt::format("cannot follow the job's --gpu-bind={}; -g N gives each task N GPUs",
                            printable(binding)));
}

} // namespace jobshell
