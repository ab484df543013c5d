#pragma once

// What the tests of the command line, the hosts and placement share.

#include "shell/plan/planner.hpp"
#include "support/error.hpp"

#include <catch2/catch.hpp>

#include <filesystem>
#include <fstream>

namespace jobshell::test {

using Catch::Matchers::Contains;
using Words = std::vector<std::string>;

// The line may begin with another launcher's name.
inline CommandLine parse(const std::string& line) {
    const Words words = split(line, ' ');
    if (words.empty() || dialect_of(words[0]) == Dialect::jobshell)
        return parse_command_line(words);
    return parse_command_line({words.begin() + 1, words.end()}, words[0]);
}

inline Plan plan_for(const std::string& line, Environment environment = {},
                     const Words& joined = {}) {
    environment.emplace("PATH", "/usr/bin:/bin");
    environment.emplace("XDG_CONFIG_HOME", "/nonexistent");
    return make_plan(parse(line), {environment, own_caller().directory}, joined);
}

class TemporaryFile {
public:
    explicit TemporaryFile(const std::string& text) { std::ofstream(path) << text; }
    TemporaryFile(const TemporaryFile&) = delete;
    TemporaryFile& operator=(const TemporaryFile&) = delete;
    ~TemporaryFile() { std::remove(path.c_str()); }

    const std::string path = std::filesystem::temp_directory_path() / ("plan-" + random_hex(12));
};

} // namespace jobshell::test
