#pragma once

// Host names are compared as text and never resolved, so a local job needs no DNS.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

std::string machine_name();

// The index of the host that `name` means. Letter case is ignored, and failing an exact match, so
// is a domain that only one of the two names has.
std::optional<size_t> find_host(const std::vector<std::string>& hosts, std::string_view name);

} // namespace jobshell
