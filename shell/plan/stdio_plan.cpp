#include "shell/plan/stdio_plan.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

RankSet input_ranks(const CommandLine& command, uint32_t size) {
    if (command.input != CommandLine::Input::one_rank)
        return command.input == CommandLine::Input::all ? RankSet::range(0, size) : RankSet();
    if (command.input_rank >= size)
        throw Error(fmt::format("--stdin names rank {}, but the last rank is {}",
                                command.input_rank, size - 1));
    return RankSet::range(command.input_rank, 1);
}

std::string label_for(const CommandLine& command, const std::string& stream) {
    if (!command.label_template.empty())
        return command.label_template;
    const bool is_open_mpis = command.dialect == Dialect::mpirun && command.rules != Dialect::hydra;
    if (!command.label) // what follows a time stamp
        return is_open_mpis ? "<" + stream + ">:" : command.timestamps ? " " : "{{rank}}: ";
    if (is_open_mpis)
        return "[1,{{rank}}]<" + stream + ">:";
    return command.rules == Dialect::hydra ? "[{{rank}}] " : "{{rank}}: ";
}

std::string file_for(const CommandLine& command, const std::string& stated,
                     const std::string& stream, uint32_t size) {
    if (!command.output_directory.empty() && stated.empty())
        return fmt::format("{}/1/rank.{{{{rank:{}}}}}/{}", command.output_directory,
                           std::to_string(size).size(), stream);
    if (!command.files_by_rank || stated.find("{{rank}}") != std::string::npos)
        return stated;
    return stated.empty() ? stream + ".{{host}}.{{job}}.{{rank}}" : stated + ".{{rank}}";
}

} // namespace

Stdio plan_stdio(const CommandLine& command, const Caller& caller, const Options& options,
                 uint32_t size) {
    Stdio stdio;
    stdio.label = command.label || command.timestamps;
    stdio.output_label = label_for(command, "stdout");
    stdio.error_label = label_for(command, "stderr");
    stdio.timestamps = command.timestamps;
    stdio.merges_error = command.merges_error;
    stdio.output_template =
        caller.absolute(file_for(command, command.output_template, "stdout", size));
    if (!command.merges_error)
        stdio.error_template =
            caller.absolute(file_for(command, command.error_template, "stderr", size));
    stdio.files_also_print = command.files_also_print;
    stdio.stdin_ranks = input_ranks(command, size);
    stdio.pty = options.pty == PtyChoice::automatic
                    ? caller.stdout_is_terminal || command.dialect == Dialect::mpirun
                    : options.pty == PtyChoice::on;
    return stdio;
}

} // namespace jobshell
