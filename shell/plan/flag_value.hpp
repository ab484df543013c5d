#pragma once

// Readers for the value of an option, of a spawn's info key or of a host file's setting. Each
// throws an Error that names the flag as it was written.

#include "support/text.hpp"

namespace jobshell {

struct FlagValue {
    std::string flag;
    std::string value;
};

namespace option_values {

[[noreturn]] void refuse(const FlagValue& use, std::string_view expected);
[[noreturn]] void refuse_choice(const FlagValue& use, std::string_view choices);
[[noreturn]] void refuse_contradiction(const FlagValue& use);

std::optional<uint32_t> positive(std::string_view text);
uint32_t count(const FlagValue& use);
Duration duration(const FlagValue& use);
std::string one_of(const FlagValue& use, std::string_view choices);
std::vector<uint32_t> indexes(const FlagValue& use, std::string_view list);

// "1", "true", "yes", "on" and their opposites, in any case.
std::optional<bool> truth(std::string_view text);

// jsrun's "packed" (0), "cyclic" (1) or "plane:N".
std::optional<uint32_t> tasks_per_turn(const std::string& distribution);

// Splits at the blanks that are outside quotes.
std::vector<std::string> quoted_words(std::string_view text);

// "0xf0" or "f0". Empty for a malformed mask.
std::vector<uint32_t> cpus_in_mask(std::string_view mask);

// For an option that applies to the whole job, and so must not be given two different values.
template <class Value>
void settle(const FlagValue& use, std::optional<Value>& setting, const Value& value) {
    if (setting.value_or(value) != value)
        refuse_contradiction(use);
    setting = value;
}

} // namespace option_values
} // namespace jobshell
