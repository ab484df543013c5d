#pragma once

// The one header that an end-to-end test needs:
//
//     Sandbox box;
//     const Result result = box.jobshell({"-n", "2", "echo", "hello"});
//     CHECK(result.out == "hello\nhello\n");
//     CHECK(box.leftovers() == "");
//
// A check that fails shows the last command, with its status and output.

#include "harness/machine.hpp"
#include "harness/process.hpp"
#include "harness/programs.hpp"

#include <catch2/catch.hpp>

#include <set>

namespace jobshell::test {

using Catch::Matchers::Contains;

// A scratch directory to run commands in. They get a clean environment with a HOME and a TMPDIR of
// their own, and a PATH that has the directory's bin, the jobshell under test and the test
// programs. All that they leave, running or on disk, goes with the sandbox.
class Sandbox {
public:
    Sandbox();
    Sandbox(const Sandbox&) = delete;
    Sandbox& operator=(const Sandbox&) = delete;
    ~Sandbox();

    Environment environment;

    // Names are relative to the directory. Writing makes missing folders and returns the path.
    std::string path(const std::string& name = "") const;
    std::string write(const std::string& name, std::string_view text) const;
    std::string script(const std::string& name, const std::string& bash_text) const;
    std::string read(const std::string& name) const;
    bool exists(const std::string& name) const;

    Result run(const Words& argv, const std::string& input = "");
    Result jobshell(const Words& arguments, const std::string& input = "");
    Result bash(const std::string& text, const Words& arguments = {}); // these become "$@"
    Process start(const Words& argv, const std::string& input = "");
    Process start_on_terminal(const Words& argv);

    // Live processes that came from here, on any node.
    std::vector<pid_t> processes() const;

    // Those processes, and new files in TMPDIR and /dev/shm, one to a line. Cleaning up may outlast
    // a command, so this waits a while for there to be none.
    std::string leftovers() const;

private:
    Process launch(const Command& command);
    std::set<std::string> shared_memory_files() const;
    std::string present_leftovers() const;

    std::string root_;
    std::set<std::string> earlier_shared_memory_;
    std::optional<Catch::ScopedMessage> last_command_;
};

} // namespace jobshell::test
