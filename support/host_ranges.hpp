#pragma once

// The bracket notation for many names: n[01-04,07].

#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

constexpr size_t max_hosts = 100'000;

// Splits at the commas that are outside brackets.
std::vector<std::string> split_host_list(std::string_view list);

// The names that one pattern stands for, in order, with zero padding kept. Throws for a malformed
// pattern, and for more than max_hosts names before making them.
std::vector<std::string> expand_range(std::string_view pattern);

// The same for a comma-separated list of patterns.
std::vector<std::string> expand_ranges(std::string_view list);

// A list that expands to `names`.
std::string compress_ranges(const std::vector<std::string>& names);

} // namespace jobshell
