#include "shell/plan/binding_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

using Picking = PlacementRequest::Picking;
using Sets = PlacementRequest::Sets;

[[noreturn]] void refuse(std::string_view name, const std::string& value, std::string_view known) {
    throw Error(fmt::format("{} takes {} here, not '{}'", name, known, printable(value)));
}

void pin_to(PlacementRequest& request, const std::vector<std::vector<uint32_t>>& cpus_by_task) {
    for (const std::vector<uint32_t>& cpus : cpus_by_task)
        request.pins.emplace_back().cpus.push_back({CpuList::Numbering::kernel, cpus});
    follow_pins(request);
}

// "[3,0xf0]"
void pin_to_masks(PlacementRequest& request, const std::string& domain) {
    std::vector<std::vector<uint32_t>> lists;
    for (const std::string& text : split(domain.substr(1, domain.size() - 2), ',')) {
        if (lists.emplace_back(option_values::cpus_in_mask(text)).empty())
            refuse("I_MPI_PIN_DOMAIN", domain, "hexadecimal masks such as [3,f0]");
    }
    if (lists.empty())
        refuse("I_MPI_PIN_DOMAIN", domain, "hexadecimal masks such as [3,f0]");
    pin_to(request, lists);
}

void pin_to_domains(PlacementRequest& request, const std::string& domain,
                    const std::string& openmp_threads) {
    if (domain.starts_with('[') && domain.ends_with(']'))
        return pin_to_masks(request, domain);
    const size_t colon = domain.find(':');
    std::string size = domain.substr(0, colon);
    const std::string layout = colon == std::string::npos ? "compact" : domain.substr(colon + 1);
    if (size == "omp")
        size = openmp_threads.empty() ? "node" : split(openmp_threads, ',')[0];
    else if (size.starts_with("cache"))
        size = fmt::format("l{}cache", size == "cache" ? "3" : size.substr(5));
    else if (size == "sock")
        size = "socket";

    const auto threads = option_values::positive(size);
    const Level level = size == "auto" ? Level::core
                        : threads      ? Level::hwthread
                                       : policies::level_named(size).value_or(Level::none);
    if (level == Level::none || (layout != "compact" && layout != "platform"))
        refuse("I_MPI_PIN_DOMAIN", domain,
               "auto, omp, a count, core, cache3, numa, socket, node or masks, laid out compactly");
    request.sets = Sets::objects;
    request.picking = Picking::balanced;
    request.bind_to = level;
    request.bind_count = size == "auto" ? even_share : threads.value_or(1);
    request.kernel_order = layout == "platform";
}

void order_domains(PlacementRequest& request, const std::string& order) {
    if (order == "compact" || order == "range")
        request.picking = Picking::in_order;
    else if (order == "scatter" || order == "spread")
        request.picking = Picking::spread;
    else if (!order.empty() && order != "bunch")
        refuse("I_MPI_PIN_ORDER", order, "bunch, compact, range, scatter or spread");
    if (order == "scatter")
        request.map_by = Level::socket;
}

// Empty if the variables say nothing.
std::optional<PlacementRequest> pinned(PlacementRequest request, const Environment& environment) {
    const auto value = [&](const char* name) {
        return lower_case(lookup(environment, name).value_or(""));
    };
    const std::optional<bool> pins = option_values::truth(value("I_MPI_PIN"));
    const std::string domain = value("I_MPI_PIN_DOMAIN");
    const std::string list = value("I_MPI_PIN_PROCESSOR_LIST");
    if (!pins && domain.empty() && list.empty())
        return std::nullopt;
    if (!pins.value_or(true)) {
        request.bind_to = Level::none;
    } else if (!domain.empty() || list.empty()) {
        pin_to_domains(request, domain.empty() ? "auto" : domain, value("OMP_NUM_THREADS"));
        order_domains(request, value("I_MPI_PIN_ORDER"));
    } else if (list == "allcores" || list == "all") {
        pin_to_domains(request, list == "all" ? "1" : "core", "");
    } else if (list.find_first_not_of("0123456789,-") == std::string::npos) {
        std::vector<std::vector<uint32_t>> lists;
        for (const uint32_t cpu : parse_indexes(list))
            lists.push_back({cpu});
        pin_to(request, lists);
    } else {
        refuse("I_MPI_PIN_PROCESSOR_LIST", list, "all, allcores or CPUs such as 0-3,8");
    }
    return request;
}

} // namespace

void follow_intel_pinning(ResolvedJob& job, const std::vector<Edit>& user_edits) {
    using IntelPinning = BindingDefaults::IntelPinning;
    JobRequest& request = job.request;
    const bool is_asked =
        request.binding.intel_pinning == IntelPinning::always ||
        std::ranges::any_of(user_edits, [](const Edit& edit) {
            return edit.action == Edit::Action::set && edit.name.starts_with("I_MPI_PIN");
        });
    if (request.binding.intel_pinning == IntelPinning::ignored ||
        (!is_asked && job.explanation.apps.at(0).personality != "intel"))
        return;
    try {
        if (const auto placement = pinned(without_binding(request.placement),
                                          apply_edits(job.caller.environment, user_edits, {}))) {
            request.placement = *placement;
            request.binding = {};
        }
    } catch (const Error& error) {
        if (is_asked)
            throw;
        job.explanation.warnings.push_back(std::string(error.what()) + ", so it is left unused");
    }
}

} // namespace jobshell
