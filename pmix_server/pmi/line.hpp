#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace jobshell::pmi {

constexpr size_t max_line_size = 4096;
constexpr size_t max_key_size = 256;
constexpr size_t max_value_size = 1024;

// The NAME=VALUE words of a PMI-1 line, which the result points into.
using Fields = std::map<std::string_view, std::string_view>;

// Nothing if a word has no "=". A `value` or `message` runs to the end of the line.
std::optional<Fields> parse_line(std::string_view line);

struct NameRequest {
    std::string_view command; // publish_name, unpublish_name or lookup_name
    std::string_view service;
    std::string_view port;
};

// Clients send a service's name and its port as they are, blanks included, so such a line is not
// one of words. Nothing for any other line.
std::optional<NameRequest> parse_name_request(std::string_view line);

} // namespace jobshell::pmi
