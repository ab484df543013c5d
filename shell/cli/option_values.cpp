#include "shell/cli/option_values.hpp"

#include "support/error.hpp"
#include "support/layout.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell::option_values {
namespace {

[[noreturn]] void refuse(const OptionUse& use, std::string_view expected) {
    throw Error(fmt::format("{} takes {}, not '{}'", use.flag, expected, printable(use.value)));
}

[[noreturn]] void refuse_choice(const OptionUse& use, std::string_view choices) {
    const auto words = split(choices, ' ');
    throw Error(fmt::format("{} takes one of {}, not '{}'; did you mean {}?", use.flag,
                            join(words, ", "), printable(use.value),
                            nearest(printable(use.value), words)));
}

std::optional<uint32_t> positive(std::string_view text) {
    const uint64_t number = parse_unsigned(text).value_or(0);
    if (number == 0 || number > max_job_ranks)
        return std::nullopt;
    return static_cast<uint32_t>(number);
}

std::optional<Level> level_named(std::string_view name) {
    if (name == "package") // Open MPI 5's word
        return Level::socket;
    for (const Level level :
         {Level::none, Level::hwthread, Level::core, Level::numa, Level::socket})
        if (name == level_name(level))
            return level;
    return std::nullopt;
}

template <class Value>
void settle(const OptionUse& use, std::optional<Value>& setting, const Value& value) {
    if (setting.value_or(value) != value)
        throw Error(fmt::format("{} {} contradicts an earlier option; it holds for the whole job",
                                use.flag, printable(use.value)));
    setting = value;
}

} // namespace

uint32_t count(const OptionUse& use) {
    if (const auto number = positive(use.value))
        return *number;
    refuse(use, fmt::format("a whole number from 1 to {}", max_job_ranks));
}

Duration duration(const OptionUse& use) {
    if (const auto parsed = parse_duration(use.value))
        return *parsed;
    refuse(use, "a time such as 90, 90s, 5m or 1.5h");
}

std::string one_of(const OptionUse& use, std::string_view choices) {
    const auto words = split(choices, ' ');
    if (std::find(words.begin(), words.end(), use.value) == words.end())
        refuse_choice(use, choices);
    return use.value;
}

Assignment variable(const OptionUse& use) {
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

void nodes(OptionUse& use) {
    settle(use, use.command.distribution.nodes, count(use));
}

void tasks_per_node(OptionUse& use) {
    settle(use, use.command.distribution.tasks_per_node, count(use));
}

void map_by(OptionUse& use) {
    CommandLine& command = use.command;
    auto parts = split(lower_case(use.value), ':');
    if (parts.size() > 1 && parts.back() == "oversubscribe") {
        command.placement.oversubscribe = true;
        parts.pop_back();
    }
    const std::string policy = join(parts, ":");
    if (policy.empty()) // Open MPI 5's :OVERSUBSCRIBE
        return;
    const bool per_node = parts.size() == 3 && parts[0] == "ppr" && parts[2] == "node";
    if (const auto each = per_node ? positive(parts[1]) : std::nullopt) {
        settle(use, command.distribution.tasks_per_node, *each);
        return;
    }
    if (policy.find(":pe=") != std::string::npos)
        throw Error(use.flag + " takes no PE=N; give each task its cores with -c N");
    const Level level = level_named(policy).value_or(Level::none);
    if (level == Level::none && policy != "slot" && policy != "node")
        refuse_choice(use, map_choices);
    settle(use, command.map_policy, policy);
    command.distribution.cyclic = policy == "node";
    command.placement.map_by = level;
}

void bind_to(OptionUse& use) {
    const auto level = level_named(lower_case(use.value));
    if (!level)
        refuse_choice(use, bind_choices);
    settle(use, use.command.placement.bind_to, *level);
}

void input(OptionUse& use) {
    const auto rank = parse_unsigned(use.value);
    if (use.value == "all") {
        use.command.input = CommandLine::Input::all;
    } else if (use.value == "none") {
        use.command.input = CommandLine::Input::none;
    } else if (rank && *rank < max_job_ranks) {
        use.command.input = CommandLine::Input::one_rank;
        use.command.input_rank = static_cast<uint32_t>(*rank);
    } else {
        refuse(use, "a rank, all or none");
    }
}

} // namespace jobshell::option_values
