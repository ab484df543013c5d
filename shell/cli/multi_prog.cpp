// The file of srun's --multi-prog, with lines such as "0,2-3 ./worker part%o".

#include "shell/cli/srun.hpp"
#include "shell/hosts/host_list.hpp"

#include <fmt/core.h>

#include <utility>

namespace jobshell {
namespace {

// %t is the rank, and %o its place among the line's ranks. Single quotes keep them as they are.
std::vector<std::string> words_for(const std::string& command, Rank rank, size_t offset) {
    std::vector<std::string> parts = split(command, '\'');
    for (size_t outside = 0; outside < parts.size(); outside += 2)
        parts[outside] = replaced(replaced(parts[outside], "%t", std::to_string(rank)), "%o",
                                  std::to_string(offset));
    return option_values::quoted_words(join(parts, "'"));
}

using Programs = std::map<Rank, std::vector<std::string>>;

void read_program_line(const std::string& line, std::optional<uint32_t> tasks, Programs& programs) {
    const std::string list = split_words(line).at(0);
    const std::string command = line.substr(line.find(list) + list.size());
    if (split_words(command).empty())
        throw Error("expected ranks and a program");
    if (list == "*" && !tasks)
        throw Error("'*' needs -n");
    std::vector<Rank> ranks = list == "*" ? std::vector<Rank>() : parse_indexes(list);
    for (Rank rank = 0; list == "*" && rank < *tasks; ++rank)
        if (!programs.contains(rank))
            ranks.push_back(rank);
    for (size_t offset = 0; offset < ranks.size(); ++offset)
        if (!programs.emplace(ranks[offset], words_for(command, ranks[offset], offset)).second)
            throw Error(fmt::format("rank {} has a program already", ranks[offset]));
}

} // namespace

void read_multi_prog(JobRequest& job) {
    if (job.apps.size() > 1)
        throw Error("--multi-prog names the programs, so the command line must name no other");
    const AppRequest model = std::exchange(job.apps, {})[0];
    const std::string& path = model.argv[0];
    Programs programs;
    for_each_line(path, [&](std::string_view line) {
        read_program_line(std::string(line), model.tasks, programs);
    });
    const uint32_t tasks = model.tasks.value_or(std::max<size_t>(programs.size(), 1));
    for (Rank rank = 0; rank < tasks; ++rank) {
        if (!programs.contains(rank))
            throw Error(fmt::format("{} gives rank {} no program", path, rank));
        std::vector<std::string>& argv = programs[rank];
        argv.insert(argv.end(), model.argv.begin() + 1, model.argv.end());
        if (job.apps.empty() || job.apps.back().argv != argv) {
            job.apps.push_back(model);
            job.apps.back().argv = argv;
            job.apps.back().tasks = 0;
        }
        ++*job.apps.back().tasks;
    }
}

} // namespace jobshell
