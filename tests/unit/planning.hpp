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

inline CommandLine parse(const std::string& line) {
    return parse_command_line(split(line, ' '));
}

inline Plan plan_for(const std::string& line, Environment environment = {},
                     const Words& joined = {}) {
    environment.emplace("PATH", "/usr/bin:/bin");
    environment.emplace("XDG_CONFIG_HOME", "/nonexistent");
    return make_plan(parse(line), environment, joined);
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
