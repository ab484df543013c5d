#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment own_environment();
std::optional<std::string> lookup(const Environment& environment, std::string_view name);

// The NAME=VALUE strings that execve takes.
std::vector<std::string> assignments(const Environment& environment);

} // namespace jobshell
