#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

using Duration = std::chrono::milliseconds;

// Keeps empty parts; empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

std::string replaced(std::string text, std::string_view from, std::string_view to);
std::string lower_case(std::string_view text);
bool same_ignoring_case(std::string_view a, std::string_view b);

// The null-terminated list that exec takes. It points into the strings.
std::vector<char*> c_strings(std::span<const std::string> strings);

// Decimal digits and nothing else.
std::optional<uint64_t> parse_unsigned(std::string_view text);

// "90", "90s", "250ms", "5m" or "1.5h"; more than zero.
std::optional<Duration> parse_duration(std::string_view text);
std::string duration_text(Duration duration);

// The candidate with the fewest edits from `word`; empty if there are no candidates.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

// "; did you mean X?" for the nearest candidate, with X between `quotes`; empty if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view quotes = "");

// Text from a task or a peer, cut to `limit` bytes, with control characters escaped.
std::string printable(std::string_view text, size_t limit = 200);

// A message as jobshell prints it: each line after "jobshell: ", with control characters escaped.
std::string own_lines(std::string_view message);

// From the kernel's generator, so fit for secrets.
std::string random_hex(size_t digits);

} // namespace jobshell
