#include "shell/cli/policies.hpp"

#include "shell/cli/option_values.hpp"
#include "shell/cli/rank_files.hpp"

#include <fmt/core.h>

namespace jobshell::policies {
namespace {

namespace read = option_values;
using Order = Distribution::Order;
using Pinning = PlacementRequest::Pinning;

// A policy and its qualifiers. Open MPI 4 puts commas between those, and 5 colons.
std::vector<std::string> parts_of(const std::string& value) {
    return split(replaced(lower_case(value), ",", ":"), ':');
}

[[noreturn]] void refuse_qualifier(const OptionUse& use, const std::string& qualifier,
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

void apply_map_qualifier(OptionUse& use, const std::string& qualifier) {
    CommandLine& command = use.command;
    if (const auto count = read::positive(qualifier)) {
        follow_rules(use, Dialect::hydra);
        command.placement.set_size = *count;
    } else if (qualifier.starts_with("pe=") && read::positive(qualifier.substr(3))) {
        follow_rules(use, Dialect::mpirun);
        read::settle(use, command.cpus_per_rank, read::positive(qualifier.substr(3)).value_or(1));
    } else if (qualifier == "span") {
        follow_rules(use, Dialect::mpirun);
        command.distribution.spans = true;
    } else if (qualifier == "oversubscribe") {
        command.placement.oversubscribe = true;
    } else if (qualifier == "hwtcpus") {
        use.read({"--use-hwthread-cpus"});
    } else if (qualifier == "nolocal") {
        command.distribution.skips_this_machine = true;
    } else if (qualifier == "display") {
        command.display_map = true;
    } else if (!qualifier.empty() && qualifier != "nooversubscribe" && qualifier != "corecpus" &&
               qualifier != "inherit" && qualifier != "noinherit") {
        refuse_qualifier(
            use, qualifier,
            "PE=N, span, oversubscribe, nooversubscribe, hwtcpus, nolocal and a count");
    }
}

void map_by_pattern(OptionUse& use, const std::string& count, const std::string& object) {
    CommandLine& command = use.command;
    const auto each = read::positive(count);
    const Level level = level_named(object).value_or(Level::none);
    if (!each || level == Level::none)
        read::refuse(use, "ppr:N:OBJECT, where OBJECT is node, socket, numa, l3cache or core");
    if (level == Level::node) {
        read::settle(use, command.distribution.tasks_per_node, *each);
        return;
    }
    follow_rules(use, Dialect::mpirun);
    if (command.placement.tasks_per_set != 0 && command.placement.tasks_per_set != *each)
        read::refuse_contradiction(use);
    read::settle(use, command.map_policy, std::string(level_name(level)));
    command.placement.map_by = level;
    command.placement.tasks_per_set = *each;
}

void map_to_listed_cores(OptionUse& use, const std::string& list, bool one_each) {
    const std::vector<uint32_t> cores = read::indexes(use, list);
    std::vector<Pin> pins(one_each ? cores.size() : 1);
    for (size_t index = 0; index < pins.size(); ++index)
        pins[index].cpus.push_back(
            {CpuList::Numbering::cores, one_each ? std::vector{cores[index]} : cores});
    follow_rules(use, Dialect::mpirun);
    pin(use, std::move(pins), Pinning::by_local_rank);
}

// "0+2,1,4-7": an entry for each local rank.
void bind_to_listed_cpus(OptionUse& use, const std::string& list) {
    std::vector<Pin> pins;
    for (const std::string& entry : split(list, ','))
        pins.emplace_back().cpus.push_back(
            {CpuList::Numbering::kernel, read::indexes(use, replaced(entry, "+", ","))});
    if (pins.empty())
        read::refuse(use, "CPUs after 'user:', as in user:0+1,2+3");
    follow_rules(use, Dialect::hydra);
    pin(use, std::move(pins), Pinning::first_local_ranks);
}

void apply_bind_qualifier(OptionUse& use, const std::string& qualifier) {
    PlacementRequest& placement = use.command.placement;
    if (const auto count = read::positive(qualifier)) {
        follow_rules(use, Dialect::hydra);
        placement.bind_count = *count;
    } else if (qualifier == "overload-allowed" || qualifier == "overload" ||
               qualifier == "oversubscribe-allowed") {
        placement.overload = PlacementRequest::Overload::allow;
    } else if (qualifier == "report") {
        use.command.report_bindings = true;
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

void follow_rules(OptionUse& use, Dialect rules) {
    const Dialect earlier = use.command.binding_rules.value_or(
        use.command.rules == Dialect::jsrun ? Dialect::jsrun : rules);
    if (earlier != rules)
        throw Error(fmt::format("{} {} is {}'s way to place tasks, and does not go with {}'s",
                                use.flag, printable(use.value), dialect_name(rules),
                                dialect_name(earlier)));
    use.command.binding_rules = rules;
}

void pin(OptionUse& use, std::vector<Pin> pins, Pinning pinning) {
    PlacementRequest& placement = use.command.placement;
    if (!placement.pins.empty())
        read::refuse_contradiction(use);
    placement.pins = std::move(pins);
    if (placement.pinning != Pinning::one_cpu_each)
        placement.pinning = pinning;
}

void map_by(OptionUse& use) {
    CommandLine& command = use.command;
    std::string value = use.value;
    const auto file = take_setting(value, "file=", '\0');
    const auto cores = take_setting(value, "pe-list=", ':');
    std::vector<std::string> parts = parts_of(value);
    const bool ordered = cores && std::erase(parts, "ordered") > 0;
    parts.resize(std::max<size_t>(parts.size(), 3));
    const std::string policy = parts[0];
    const bool is_pattern = policy == "ppr";
    for (size_t index = is_pattern ? 3 : 1; index < parts.size(); ++index)
        apply_map_qualifier(use, parts[index]);
    if (cores)
        map_to_listed_cores(use, *cores, ordered);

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
        use.read({"-hostfile", *file});
    read::settle(use, command.map_policy,
                 level == Level::none ? policy : std::string(level_name(level)));
    command.distribution.cyclic = policy == "node";
    command.distribution.sequential = policy == "seq";
    command.placement.map_by = level;
}

void rank_by(OptionUse& use) {
    CommandLine& command = use.command;
    std::vector<std::string> parts = parts_of(use.value);
    // Open MPI 5's "span" and "fill" stand alone, and mean the objects that tasks are mapped to.
    const bool spans = std::erase(parts, "span") > 0;
    const bool fills = std::erase(parts, "fill") > 0;
    const std::string policy = parts.empty() ? "" : parts[0];
    const Level level = level_named(policy).value_or(Level::none);
    if (parts.size() > 1 || (level == Level::none && policy != "slot" && !policy.empty()) ||
        (spans && fills))
        read::refuse_choice(use, rank_choices);
    read::settle(use, command.rank_policy, lower_case(use.value));
    command.distribution.order = level == Level::node        ? Order::by_node
                                 : spans && policy != "slot" ? Order::by_object
                                                             : Order::by_slot;
    command.placement.rank_by = level == Level::node ? Level::none : level;
    command.placement.ranks_fill = fills && policy != "slot" && level != Level::node;
    if (policy != "slot" && level != Level::node)
        follow_rules(use, Dialect::mpirun);
}

void bind_to(OptionUse& use) {
    CommandLine& command = use.command;
    const std::string value = lower_case(use.value);
    if (value.starts_with("user:")) {
        read::settle(use, command.bind_policy, value);
        return bind_to_listed_cpus(use, value.substr(5));
    }
    if (value == "cpu-list" || value == "cpu-list:ordered") {
        read::settle(use, command.bind_policy, value);
        if (value != "cpu-list")
            command.placement.pinning = Pinning::one_cpu_each;
        return;
    }
    const std::vector<std::string> parts = parts_of(value);
    const bool round_robin = parts[0] == "rr";
    const auto level = round_robin ? Level::hwthread : level_named(parts[0]);
    if (!level)
        read::refuse_choice(use, bind_choices);
    read::settle(use, command.bind_policy, round_robin ? "rr" : std::string(level_name(*level)));
    command.placement.bind_to = level;
    command.placement.kernel_order = round_robin;
    if (round_robin)
        follow_rules(use, Dialect::hydra);
    for (size_t index = 1; index < parts.size(); ++index)
        apply_bind_qualifier(use, parts[index]);
}

void cpus_per_rank(OptionUse& use) {
    follow_rules(use, Dialect::mpirun);
    read::settle(use, use.command.cpus_per_rank, read::count(use));
}

void cpu_set(OptionUse& use) {
    map_to_listed_cores(use, use.value, false);
}

} // namespace jobshell::policies
