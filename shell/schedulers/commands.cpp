#include "shell/schedulers/commands.hpp"

#include "personalities/program.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

namespace jobshell {
namespace {

bool is_plain(const std::string& word) {
    return !word.empty() && word[0] != '=' &&
           std::all_of(word.begin(), word.end(), [](char letter) {
               return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                      std::string_view("+,-./:=@_").find(letter) != std::string_view::npos;
           });
}

std::vector<char*> pointers_to(Argv& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::transform(words.begin(), words.end(), pointers.begin(),
                   [](std::string& word) { return word.data(); });
    return pointers;
}

pid_t spawn_with_output(Argv argv, const Environment& environment, int output) {
    std::string program;
    try {
        program = find_program(argv[0], lookup(environment, "PATH"), "/");
    } catch (const Error& error) {
        throw Error(error.what()); // 126 and 127 are for the user's program
    }
    Argv variables = assignments(environment);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child = 0;
    const int error = posix_spawn(&child, program.c_str(), &actions, nullptr,
                                  pointers_to(argv).data(), pointers_to(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        throw system_error("cannot run " + program, error);
    return child;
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

std::string output_of(const Argv& argv, const Environment& environment) {
    Pipe pipe = make_pipe();
    const pid_t child = spawn_with_output(argv, environment, pipe.write_end.get());
    pipe.write_end.close();
    std::string output;
    std::array<char, 4096> block{};
    while (const ssize_t count =
               checked(read(pipe.read_end.get(), block.data(), block.size()), "cannot read a pipe"))
        output.append(block.data(), count);
    int status = 0;
    waitpid(child, &status, 0);
    if (status != 0)
        throw Error(join(shell_quoted(argv), " ") + " failed");
    return output;
}

} // namespace jobshell
