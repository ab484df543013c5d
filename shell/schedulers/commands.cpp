#include "shell/schedulers/commands.hpp"

#include "personalities/program.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/process/spawn.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

constexpr size_t largest_answer = 64 << 20;

bool is_plain(const std::string& word) {
    return !word.empty() && word[0] != '=' &&
           std::all_of(word.begin(), word.end(), [](char letter) {
               return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                      std::string_view("+,-./:=@_").find(letter) != std::string_view::npos;
           });
}

pid_t spawn_with_output(const Argv& argv, const Environment& environment, int output) {
    const Fd no_input(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"));
    try {
        return spawn({.program = find_program(argv[0], lookup(environment, "PATH"), "/"),
                      .argv = argv,
                      .environment = assignments(environment),
                      .descriptors = {no_input.get(), output, STDERR_FILENO},
                      .dies_with_shell = true});
    } catch (const Error& error) {
        throw Error(error.what()); // 126 and 127 are for the user's program
    }
}

} // namespace

Argv concatenated(Argv first, const Argv& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Argv shell_quoted(Argv words) {
    for (std::string& word : words) {
        if (is_plain(word))
            continue;
        std::string quoted = "'";
        for (const char letter : word) // csh expands '!' even inside quotes
            quoted += letter == '\'' || letter == '!' ? std::string{'\'', '\\', letter, '\''}
                                                      : std::string{letter};
        word = quoted + "'";
    }
    return words;
}

std::optional<std::string> program_if_present(const std::string& name,
                                              const Environment& environment) {
    try {
        return find_program(name, lookup(environment, "PATH"), std::filesystem::current_path());
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<std::string> scheduler_command(const std::string& name, const std::string& directory,
                                             const Environment& environment) {
    if (program_if_present(name, environment))
        return name;
    return directory.empty() ? std::nullopt
                             : program_if_present(directory + "/" + name, environment);
}

std::string output_of(const Argv& argv, const Environment& environment) {
    Pipe pipe = make_pipe();
    const pid_t child = spawn_with_output(argv, environment, pipe.write_end.get());
    pipe.write_end.close();
    std::string output = read_to_end(pipe.read_end.get(), largest_answer, argv[0] + "'s answer");
    int status = 0;
    // The shell's loop reaps every child, and may have reaped this one first.
    if (waitpid(child, &status, 0) < 0 ? output.empty() : status != 0)
        throw Error(join(shell_quoted(argv), " ") + " failed");
    return output;
}

} // namespace jobshell
