#include "shell/cli/option_values.hpp"

#include "support/error.hpp"
#include "support/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace jobshell::option_values {

void refuse(const OptionUse& use, std::string_view expected) {
    throw Error(fmt::format("{} takes {}, not '{}'", use.flag, expected, printable(use.value)));
}

void refuse_choice(const OptionUse& use, std::string_view choices) {
    const auto words = split(choices, ' ');
    throw Error(fmt::format("{} takes one of {}, not '{}'{}", use.flag, join(words, ", "),
                            printable(use.value), suggestion(printable(use.value), words)));
}

void refuse_contradiction(const OptionUse& use) {
    throw Error(fmt::format("{}{}{} contradicts an earlier option; it holds for the whole job",
                            use.flag, use.value.empty() ? "" : " ", printable(use.value)));
}

std::optional<uint32_t> positive(std::string_view text) {
    const uint64_t number = parse_unsigned(text).value_or(0);
    if (number == 0 || number > max_job_ranks)
        return std::nullopt;
    return static_cast<uint32_t>(number);
}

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

std::vector<uint32_t> indexes(const OptionUse& use, std::string_view list) {
    try {
        return parse_indexes(list);
    } catch (const Error& error) {
        throw Error(fmt::format("in {}: {}", use.flag, error.what()));
    }
}

std::optional<bool> truth(std::string_view text) {
    for (const char* word : {"1", "true", "yes", "on", "enable", "enabled"})
        if (same_ignoring_case(text, word))
            return true;
    for (const char* word : {"0", "false", "no", "off", "disable", "disabled"})
        if (same_ignoring_case(text, word))
            return false;
    return std::nullopt;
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

std::vector<std::string> quoted_words(std::string_view text) {
    std::vector<std::string> words;
    bool in_word = false;
    char quote = 0;
    for (const char letter : text) {
        if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true))
            words.emplace_back();
        if (quote == 0 && (letter == '"' || letter == '\''))
            quote = letter;
        else if (letter == quote)
            quote = 0;
        else
            words.back() += letter;
    }
    if (quote != 0)
        throw Error(fmt::format("a {} is not closed in: {}", quote, printable(text)));
    return words;
}

void tasks(OptionUse& use) {
    use.app.tasks = count(use);
}

void nodes(OptionUse& use) {
    settle(use, use.command.distribution.nodes, count(use));
}

void tasks_per_node(OptionUse& use) {
    settle(use, use.command.distribution.tasks_per_node, count(use));
}

void host_list(OptionUse& use) {
    use.command.host_sources.push_back({false, use.value, use.command.apps.size()});
}

void host_file(OptionUse& use) {
    use.command.host_sources.push_back({true, use.value, use.command.apps.size()});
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
