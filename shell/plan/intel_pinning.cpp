#include "shell/plan/intel_pinning.hpp"

#include "shell/cli/option_values.hpp"
#include "shell/cli/policies.hpp"
#include "shell/plan/variables.hpp"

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
    request.sets = Sets::pinned;
    request.bind_to = Level::hwthread;
    request.bind_count = 0;
}

// "[3,0xf0]"
void pin_to_masks(PlacementRequest& request, const std::string& domain) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::vector<std::vector<uint32_t>> lists;
    for (const std::string& text : split(domain.substr(1, domain.size() - 2), ',')) {
        const std::string mask = text.substr(text.starts_with("0x") ? 2 : 0);
        std::vector<uint32_t>& cpus = lists.emplace_back();
        for (uint32_t cpu = 0; cpu < 4 * mask.size(); ++cpu)
            if ((digits.find(mask[mask.size() - 1 - cpu / 4]) >> cpu % 4 & 1) != 0)
                cpus.push_back(cpu);
        if (cpus.empty() || mask.find_first_not_of(digits) != std::string::npos)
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
    if (order == "compact" || order == "range" || order == "scatter")
        request.picking = Picking::in_order;
    else if (!order.empty() && order != "bunch")
        refuse("I_MPI_PIN_ORDER", order, "bunch, compact, range or scatter");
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

bool follow_intel_pinning(JobPlan& job, const CommandLine& command) {
    const std::vector<Edit> edits = user_edits(command, 0, job.inherited);
    const bool is_asked =
        command.rules == Dialect::hydra || std::ranges::any_of(edits, [](const Edit& edit) {
            return edit.action == Edit::Action::set && edit.name.starts_with("I_MPI_PIN");
        });
    if (!is_asked && job.explanation.apps.at(0).personality != "intel")
        return false;
    try {
        const auto request = pinned(job.placement, apply_edits(job.inherited, edits, {}));
        job.placement = request.value_or(job.placement);
        return request.has_value();
    } catch (const Error& error) {
        if (is_asked)
            throw;
        job.explanation.warnings.push_back(std::string(error.what()) + ", so it is left unused");
        return false;
    }
}

} // namespace jobshell
