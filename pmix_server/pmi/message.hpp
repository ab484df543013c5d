#pragma once

// PMI-2's messages: a length in six characters, then `cmd=NAME;key=value;`.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell::pmi {

constexpr size_t length_field_size = 6;

// In order, since a spawn repeats keys for each of its programs.
using Pairs = std::vector<std::pair<std::string, std::string>>;

// Nothing unless it is a number, with blanks on either side.
std::optional<size_t> parse_length(std::string_view field);

// Nothing unless `body` is a list of pairs that begins with `cmd`.
std::optional<Pairs> parse_message(std::string_view body);

// With the length in front.
std::string encode_message(const Pairs& pairs);

const std::string* find_value(const Pairs& pairs, std::string_view key);

} // namespace jobshell::pmi
