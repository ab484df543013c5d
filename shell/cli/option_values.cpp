#include "shell/cli/option_values.hpp"

#include "support/error.hpp"
#include "support/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace jobshell::option_values {
namespace {

// "verbose,cores" and "cores,v" are "cores", and ask for a report.
std::string without_verbosity(const OptionUse& use) {
    std::vector<std::string> words = split(lower_case(use.value), ',');
    use.job.settings.report_bindings |= std::erase(words, "verbose") + std::erase(words, "v") > 0;
    std::erase(words, "quiet");
    std::erase(words, "q");
    return join(words, ",");
}

// "map_cpu:0,4*2" or "mask_cpu:0x3,0xc": an entry for each local rank, or for several after a star.
void pin_to_listed_cpus(const OptionUse& use, const std::string& policy) {
    std::vector<Pin> pins;
    for (const std::string& entry : split(policy.substr(policy.find(':') + 1), ',')) {
        const size_t star = entry.find('*');
        const std::string text = entry.substr(0, star);
        const auto cpus = policy.starts_with("mask") ? cpus_in_mask(text) : indexes(use, text);
        const auto times = star == std::string::npos ? 1 : positive(entry.substr(star + 1));
        if (cpus.empty() || !times || pins.size() + *times > max_node_ranks)
            refuse(use, "a list such as map_cpu:0,4*2 or mask_cpu:0x3,0xc");
        pins.insert(pins.end(), *times, {{{CpuList::Numbering::kernel, cpus}}});
    }
    if (pins.empty())
        refuse(use, "CPUs after the colon");
    policies::pin(use, std::move(pins), PlacementRequest::Pinning::by_local_rank);
}

} // namespace

Assignment variable(const FlagValue& use) {
    const size_t equals = use.value.find('=');
    if (equals == 0)
        refuse(use, "a variable's name");
    if (equals == std::string::npos)
        return {use.value, std::nullopt, use.flag};
    return {use.value.substr(0, equals), use.value.substr(equals + 1), use.flag};
}

Assignment name_and_value(OptionUse& use) {
    Assignment assignment = variable(use);
    if (!assignment.value)
        assignment.value = use.take_word();
    return assignment;
}

std::string pattern(const OptionUse& use,
                    std::initializer_list<std::pair<char, std::string_view>> meanings) {
    std::string text;
    for (size_t at = 0; at < use.value.size(); ++at) {
        const bool is_escape = use.value[at] == '%' && at + 1 < use.value.size();
        at += is_escape ? 1 : 0;
        if (!is_escape || use.value[at] == '%') {
            text += use.value[at];
            continue;
        }
        const auto* const meaning =
            std::ranges::find(meanings, use.value[at], &std::pair<char, std::string_view>::first);
        if (meaning == meanings.end())
            throw Error(fmt::format("{} does not know '%{}'", use.flag,
                                    printable(use.value.substr(at, 1))));
        text += meaning->second;
    }
    return text;
}

void tasks(OptionUse& use) {
    use.app.tasks = count(use);
}

void nodes(OptionUse& use) {
    settle(use, use.job.mapping.distribution.nodes, count(use));
}

void tasks_per_node(OptionUse& use) {
    settle(use, use.job.mapping.distribution.tasks_per_node, count(use));
    use.job.mapping.overrides_slots |= use.flag == "-ppn" || use.flag == "-perhost"; // Hydra's
}

void host_list(OptionUse& use) {
    use.job.hosts.sources.push_back({false, use.value, use.job.apps.size()});
}

void host_file(OptionUse& use) {
    use.job.hosts.sources.push_back({true, use.value, use.job.apps.size()});
}

void input(OptionUse& use) {
    const auto rank = parse_unsigned(use.value);
    if (use.value == "all") {
        use.job.input = JobRequest::Input::all;
    } else if (use.value == "none") {
        use.job.input = JobRequest::Input::none;
    } else if (rank && *rank < max_job_ranks) {
        use.job.input = JobRequest::Input::one_rank;
        use.job.input_rank = static_cast<uint32_t>(*rank);
    } else {
        refuse(use, "a rank, all or none");
    }
}

void error_file(OptionUse& use) {
    use.job.settings.stdio.error_template = use.value;
    use.command.step.has_file_patterns = true;
}

void cpu_binding(OptionUse& use) {
    std::string policy = without_verbosity(use);
    if (!policy.empty()) // it wins over what --hint implies
        use.command.step.cpu_binding.clear();
    if (policy.starts_with("map_cpu:") || policy.starts_with("mask_cpu:"))
        return pin_to_listed_cpus(use, policy);
    if (policy.ends_with('s'))
        policy.pop_back();
    if (policy == "core" || policy == "thread" || policy == "socket" || policy == "ldom") {
        use.command.step.cpu_binding = policy == "ldom" ? "numa" : policy;
        return;
    }
    if (policy.starts_with("list:"))
        policy = "user:" + replaced(replaced(policy.substr(5), ",", "+"), ":", ",");
    else if (policy == "depth" || policy == "rank")
        policy = "rr";
    if (!policy.empty())
        policies::bind_to({{use.flag, policy == "no" ? "none" : policy}, use.job, use.stated});
}

void memory_binding(OptionUse& use) {
    const std::string policy = without_verbosity(use);
    if (policy != "local" && policy != "none" && policy != "no" && !policy.empty())
        refuse(use, "local or none");
    use.job.placement.memory = policy == "local" ? MemoryPolicy::local : MemoryPolicy::inherited;
}

} // namespace jobshell::option_values
