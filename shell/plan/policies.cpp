#include "shell/plan/policies.hpp"

#include "shell/plan/rank_files.hpp"

#include <fmt/core.h>

#include <utility>

namespace jobshell::policies {
namespace {

namespace read = option_values;
using Order = Distribution::Order;
using Pinning = PlacementRequest::Pinning;

// A policy and its qualifiers. Open MPI 4 puts commas between those, and 5 colons.
std::vector<std::string> parts_of(const std::string& value) {
    return split(replaced(lower_case(value), ",", ":"), ':');
}

[[noreturn]] void refuse_qualifier(const PolicyUse& use, const std::string& qualifier,
                                   std::string_view known) {
    throw Error(fmt::format("{} {}: the qualifier '{}' is none of {}", use.flag,
                            printable(use.value), printable(qualifier), known));
}

// "pe-list=0,2-3" holds commas, and "file=NAME" anything, so they are taken out first.
std::optional<std::string> take_setting(std::string& value, std::string_view key, char ending) {
    const size_t start = lower_case(value).find(key);
    if (start == std::string::npos)
        return std::nullopt;
    const size_t end = std::min(value.find(ending, start), value.size());
    std::string setting = value.substr(start + key.size(), end - start - key.size());
    value.erase(start, end - start);
    return setting;
}

void apply_map_qualifier(const PolicyUse& use, const std::string& qualifier) {
    if (const auto count = read::positive(qualifier)) {
        follow_style(use, BindingStyle::hydra);
        use.job.placement.set_size = *count;
    } else if (qualifier.starts_with("pe=") && read::positive(qualifier.substr(3))) {
        follow_style(use, BindingStyle::open_mpi);
        read::settle(use, use.stated.cpus_per_rank,
                     read::positive(qualifier.substr(3)).value_or(1));
    } else if (qualifier == "span") {
        follow_style(use, BindingStyle::open_mpi);
        use.job.mapping.distribution.spans = true;
    } else if (qualifier == "oversubscribe") {
        use.job.placement.oversubscribe = true;
    } else if (qualifier == "hwtcpus") {
        count_hwthreads(use);
    } else if (qualifier == "nolocal") {
        use.job.settings.excludes_this_machine = true;
    } else if (qualifier == "display") {
        use.job.settings.display_map = true;
    } else if (!qualifier.empty() && qualifier != "nooversubscribe" && qualifier != "corecpus" &&
               qualifier != "inherit" && qualifier != "noinherit") {
        refuse_qualifier(
            use, qualifier,
            "PE=N, span, oversubscribe, nooversubscribe, hwtcpus, nolocal and a count");
    }
}

void map_by_pattern(const PolicyUse& use, const std::string& count, const std::string& object) {
    const auto each = read::positive(count);
    const Level level = level_named(object).value_or(Level::none);
    if (!each || level == Level::none)
        read::refuse(use, "ppr:N:OBJECT, where OBJECT is node, socket, numa, l3cache or core");
    if (level == Level::node) {
        read::settle(use, use.job.mapping.distribution.tasks_per_node, *each);
        return;
    }
    follow_style(use, BindingStyle::open_mpi);
    if (use.job.placement.tasks_per_set != 0 && use.job.placement.tasks_per_set != *each)
        read::refuse_contradiction(use);
    read::settle(use, use.stated.map_by, std::string(level_name(level)));
    use.job.placement.map_by = level;
    use.job.placement.tasks_per_set = *each;
}

// With :span, the hosts share the tasks evenly.
void map_by_distance(const PolicyUse& use, const std::string& device) {
    follow_style(use, BindingStyle::open_mpi);
    read::settle(use, use.stated.map_by, std::string("dist"));
    use.job.placement.map_by = Level::numa;
    use.job.placement.near_device = device;
    Distribution& distribution = use.job.mapping.distribution;
    distribution.cyclic = std::exchange(distribution.spans, false);
    if (distribution.order == Order::as_mapped)
        distribution.order = Order::by_slot;
}

void map_to_listed_cores(const PolicyUse& use, const std::string& list, bool one_each) {
    const std::vector<uint32_t> cores = read::indexes(use, list);
    std::vector<Pin> pins(one_each ? cores.size() : 1);
    for (size_t index = 0; index < pins.size(); ++index)
        pins[index].cpus.push_back(
            {CpuList::Numbering::cores, one_each ? std::vector{cores[index]} : cores});
    follow_style(use, BindingStyle::open_mpi);
    pin(use, std::move(pins), Pinning::by_local_rank);
}

// "0+2,1,4-7": an entry for each local rank.
void bind_to_listed_cpus(const PolicyUse& use, const std::string& list) {
    std::vector<Pin> pins;
    for (const std::string& entry : split(list, ','))
        pins.emplace_back().cpus.push_back(
            {CpuList::Numbering::kernel, read::indexes(use, replaced(entry, "+", ","))});
    if (pins.empty())
        read::refuse(use, "CPUs after 'user:', as in user:0+1,2+3");
    follow_style(use, BindingStyle::hydra);
    pin(use, std::move(pins), Pinning::first_local_ranks);
}

void apply_bind_qualifier(const PolicyUse& use, const std::string& qualifier) {
    PlacementRequest& placement = use.job.placement;
    if (const auto count = read::positive(qualifier)) {
        follow_style(use, BindingStyle::hydra);
        placement.bind_count = *count;
    } else if (qualifier == "overload-allowed" || qualifier == "overload" ||
               qualifier == "oversubscribe-allowed") {
        placement.overload = PlacementRequest::Overload::allow;
    } else if (qualifier == "report") {
        use.job.settings.report_bindings = true;
    } else if (qualifier != "if-supported" && qualifier != "no-overload") {
        refuse_qualifier(use, qualifier, "overload-allowed, if-supported, report and a count");
    }
}

} // namespace

std::optional<Level> level_named(std::string_view name) {
    constexpr std::pair<std::string_view, Level> aliases[] = {
        {"package", Level::socket},   {"board", Level::node},       {"machine", Level::node},
        {"l1dcache", Level::l1cache}, {"l2ucache", Level::l2cache}, {"l3ucache", Level::l3cache}};
    for (const auto& [alias, level] : aliases)
        if (name == alias)
            return level;
    for (auto number = static_cast<int>(Level::node); number >= 0; --number)
        if (name == level_name(static_cast<Level>(number)))
            return static_cast<Level>(number);
    return std::nullopt;
}

void follow_style(const PolicyUse& use, BindingStyle style) {
    constexpr std::string_view launchers[] = {"mpirun", "mpiexec.hydra", "jsrun"};
    if (use.stated.style.value_or(style) != style)
        throw Error(fmt::format("{} {} is {}'s way to place tasks, and does not go with {}'s",
                                use.flag, printable(use.value),
                                launchers[static_cast<size_t>(style)],
                                launchers[static_cast<size_t>(*use.stated.style)]));
    use.stated.style = style;
}

void pin(const PolicyUse& use, std::vector<Pin> pins, Pinning pinning) {
    PlacementRequest& placement = use.job.placement;
    if (!placement.pins.empty())
        read::refuse_contradiction(use);
    placement.pins = std::move(pins);
    if (placement.pinning != Pinning::one_cpu_each)
        placement.pinning = pinning;
}

void map_by(const PolicyUse& use) {
    std::string value = use.value;
    const auto file = take_setting(value, "file=", '\0');
    const auto cores = take_setting(value, "pe-list=", ':');
    const auto device = take_setting(value, "device=", ':');
    std::vector<std::string> parts = parts_of(value);
    const bool ordered = cores && std::erase(parts, "ordered") > 0;
    parts.resize(std::max<size_t>(parts.size(), 3));
    // Only Open MPI 5 has this qualifier. It maps by hardware thread, and ranks object by object.
    const bool has_hwtcpus = std::ranges::count(parts, "hwtcpus") > 0;
    const std::string policy = parts[0].empty() && has_hwtcpus && !cores ? "hwthread" : parts[0];
    const bool is_pattern = policy == "ppr";
    for (size_t index = is_pattern ? 3 : 1; index < parts.size(); ++index)
        apply_map_qualifier(use, parts[index]);
    if (cores)
        map_to_listed_cores(use, *cores, ordered);

    if (policy == "dist")
        return map_by_distance(use, device.value_or("auto"));
    if (device)
        refuse_qualifier(use, "device=", "those of " + policy);
    if (is_pattern)
        return map_by_pattern(use, parts[1], parts[2]);
    if (policy == "rankfile" && file)
        return read_rank_file(use, *file);
    if (policy.empty()) // Open MPI 5's :OVERSUBSCRIBE
        return;
    const Level level = policy == "node" ? Level::none : level_named(policy).value_or(Level::none);
    if (level == Level::none && policy != "slot" && policy != "node" && policy != "seq")
        read::refuse_choice(use, map_choices);
    if (file && policy != "seq")
        refuse_qualifier(use, "file=", "those of " + policy);
    if (file)
        use.job.hosts.sources.push_back({true, *file, use.job.apps.size()});
    read::settle(use, use.stated.map_by,
                 level == Level::none ? policy : std::string(level_name(level)));
    use.job.mapping.distribution.cyclic = policy == "node";
    use.job.mapping.distribution.sequential = policy == "seq";
    use.job.placement.map_by = level;
    use.job.placement.ranks_fill |= has_hwtcpus && level != Level::none && !use.stated.rank_by;
}

void rank_by(const PolicyUse& use) {
    std::vector<std::string> parts = parts_of(use.value);
    // Open MPI 5's "span" and "fill" stand alone, and mean the objects that tasks are mapped to.
    const bool spans = std::erase(parts, "span") > 0;
    const bool fills = std::erase(parts, "fill") > 0;
    const std::string policy = parts.empty() ? "" : parts[0];
    const Level level = level_named(policy).value_or(Level::none);
    if (parts.size() > 1 || (level == Level::none && policy != "slot" && !policy.empty()) ||
        (spans && fills))
        read::refuse_choice(use, rank_choices);
    read::settle(use, use.stated.rank_by, lower_case(use.value));
    use.job.mapping.distribution.order = level == Level::node        ? Order::by_node
                                         : spans && policy != "slot" ? Order::by_object
                                                                     : Order::by_slot;
    use.job.placement.rank_by = level == Level::node ? Level::none : level;
    use.job.placement.ranks_fill = fills && policy != "slot" && level != Level::node;
    if (policy != "slot" && level != Level::node)
        follow_style(use, BindingStyle::open_mpi);
}

void bind_to(const PolicyUse& use) {
    const std::string value = lower_case(use.value);
    if (value.starts_with("user:")) {
        read::settle(use, use.stated.bind_to, value);
        return bind_to_listed_cpus(use, value.substr(5));
    }
    if (value == "cpu-list" || value == "cpu-list:ordered") {
        read::settle(use, use.stated.bind_to, value);
        if (value != "cpu-list")
            use.job.placement.pinning = Pinning::one_cpu_each;
        return;
    }
    const std::vector<std::string> parts = parts_of(value);
    const bool round_robin = parts[0] == "rr";
    const auto level = round_robin ? Level::hwthread : level_named(parts[0]);
    if (!level)
        read::refuse_choice(use, bind_choices);
    read::settle(use, use.stated.bind_to, round_robin ? "rr" : std::string(level_name(*level)));
    use.job.placement.bind_to = level;
    use.job.placement.kernel_order = round_robin;
    if (round_robin)
        follow_style(use, BindingStyle::hydra);
    for (size_t index = 1; index < parts.size(); ++index)
        apply_bind_qualifier(use, parts[index]);
}

void cpus_per_rank(const PolicyUse& use) {
    follow_style(use, BindingStyle::open_mpi);
    read::settle(use, use.stated.cpus_per_rank, read::count(use));
}

void count_hwthreads(const PolicyUse& use) {
    follow_style(use, BindingStyle::open_mpi);
    use.job.placement.counts_hwthreads = true;
}

void cpu_set(const PolicyUse& use) {
    map_to_listed_cores(use, use.value, false);
}

} // namespace jobshell::policies
