#include "shell/plan/flag_value.hpp"

#include "shell/hosts/host_list.hpp"
#include "support/error.hpp"
#include "support/layout.hpp"

#include <fmt/core.h>

#include <utility>

namespace jobshell::option_values {

void refuse(const FlagValue& use, std::string_view expected) {
    throw Error(fmt::format("{} takes {}, not '{}'", use.flag, expected, printable(use.value)));
}

void refuse_choice(const FlagValue& use, std::string_view choices) {
    const auto words = split(choices, ' ');
    throw Error(fmt::format("{} takes one of {}, not '{}'{}", use.flag, join(words, ", "),
                            printable(use.value), suggestion(printable(use.value), words)));
}

void refuse_contradiction(const FlagValue& use) {
    throw Error(fmt::format("{}{}{} contradicts an earlier option; it holds for the whole job",
                            use.flag, use.value.empty() ? "" : " ", printable(use.value)));
}

std::optional<uint32_t> positive(std::string_view text) {
    const uint64_t number = parse_unsigned(text).value_or(0);
    if (number == 0 || number > max_job_ranks)
        return std::nullopt;
    return static_cast<uint32_t>(number);
}

uint32_t count(const FlagValue& use) {
    if (const auto number = positive(use.value))
        return *number;
    refuse(use, fmt::format("a whole number from 1 to {}", max_job_ranks));
}

Duration duration(const FlagValue& use) {
    if (const auto parsed = parse_duration(use.value))
        return *parsed;
    refuse(use, "a time such as 90, 90s, 5m or 1.5h");
}

std::string one_of(const FlagValue& use, std::string_view choices) {
    const auto words = split(choices, ' ');
    if (std::find(words.begin(), words.end(), use.value) == words.end())
        refuse_choice(use, choices);
    return use.value;
}

std::vector<uint32_t> indexes(const FlagValue& use, std::string_view list) {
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

std::optional<uint32_t> tasks_per_turn(const std::string& distribution) {
    if (distribution.starts_with("plane:"))
        return positive(distribution.substr(6));
    if (distribution == "packed" || distribution == "cyclic")
        return distribution == "cyclic" ? 1 : 0;
    return std::nullopt;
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

std::vector<uint32_t> cpus_in_mask(std::string_view mask) {
    constexpr std::string_view digits = "0123456789abcdef";
    mask.remove_prefix(mask.starts_with("0x") ? 2 : 0);
    std::vector<uint32_t> cpus;
    if (mask.find_first_not_of(digits) != std::string_view::npos)
        return cpus;
    for (uint32_t cpu = 0; cpu < 4 * mask.size(); ++cpu)
        if ((digits.find(mask[mask.size() - 1 - cpu / 4]) >> cpu % 4 & 1) != 0)
            cpus.push_back(cpu);
    return cpus;
}

} // namespace jobshell::option_values
