#include "shell/cli/command_line.hpp"

#include "lua-free-config/options.hpp"
#include "shell/cli/option_table.hpp"
#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

using Words = std::span<const std::string>;

std::string pop(Words& words) {
    std::string word = words.front();
    words = words.subspan(1);
    return word;
}

std::string_view without_dashes(std::string_view flag) {
    return flag.substr(flag.starts_with("--") ? 2 : 1);
}

const Option* find_option(std::string_view flag) {
    for (const Option& option : option_table())
        for (const std::string& name : option.names())
            if (without_dashes(name) == without_dashes(flag))
                return &option;
    return nullptr;
}

// -n4, -c2, -g1 and -ompi=none.
bool has_glued_value(std::string_view flag) {
    if (flag.size() < 3)
        return false;
    if (flag[1] == 'o')
        return is_option_key(flag.substr(2));
    return std::string_view("ncg").find(flag[1]) != std::string_view::npos && flag[2] >= '0' &&
           flag[2] <= '9';
}

[[noreturn]] void refuse_unknown(const std::string& flag) {
    if (flag.starts_with("-N") && flag.find_first_not_of("0123456789", 2) == std::string::npos)
        throw Error("-N means nodes to srun and tasks per node to mpirun; say which with --nodes N "
                    "or --ppn N");
    std::vector<std::string> names;
    for (const Option& option : option_table())
        for (const std::string& name : option.names())
            names.push_back(name);
    for (const OptionKey& key : option_keys())
        names.push_back(fmt::format("-o {}", key.name));
    const std::string shown = printable(flag);
    throw Error(fmt::format("unknown option {}; did you mean {}?", shown, nearest(shown, names)));
}

void read_option(Words& words, CommandLine& command, AppRequest& app) {
    const std::string word = pop(words);
    const size_t equals = word.find('=');
    OptionUse use{command, app, word.substr(0, equals), "", words};
    std::optional<std::string> attached;
    if (equals != std::string::npos)
        attached = word.substr(equals + 1);
    if (find_option(use.flag) == nullptr && has_glued_value(use.flag)) {
        use.flag.resize(2);
        attached = word.substr(2);
    }

    const Option* option = find_option(use.flag);
    if (option == nullptr)
        refuse_unknown(use.flag);
    if (attached && option->value == Option::Value::none)
        throw Error(use.flag + " takes no value");
    if (attached || option->takes_word()) {
        use.value = attached ? *attached : use.take_word();
        if (use.value.empty())
            throw Error(use.flag + " takes no empty value");
    }
    command.stated.insert(option->names().front());
    option->apply(use);
}

bool only_informs(const CommandLine& command) {
    return command.action == CommandLine::Action::help ||
           command.action == CommandLine::Action::version;
}

// Stops before the ':' that ends the segment, if there is one.
AppRequest read_segment(Words& words, CommandLine& command) {
    AppRequest app;
    while (!words.empty() && words[0].size() > 1 && words[0][0] == '-' && words[0] != "--" &&
           !only_informs(command))
        read_option(words, command, app);
    const bool has_dashes = !words.empty() && words[0] == "--";
    const bool verbatim = has_dashes || command.action == CommandLine::Action::pool;
    if (has_dashes)
        pop(words);
    while (!words.empty() && (verbatim || words[0] != ":"))
        app.argv.push_back(pop(words));
    return app;
}

void check_app(const CommandLine& command, size_t index) {
    const AppRequest& app = command.apps[index];
    const bool several = command.apps.size() > 1;
    if (app.argv.empty())
        throw Error(several ? fmt::format("app {} has no program; ':' stands between two", index)
                            : "no program to run; jobshell --help shows the usage");
    if (several && !app.tasks)
        throw Error(fmt::format("with several apps each needs -n, and app {} ({}) has none", index,
                                printable(app.argv[0])));
    if (app.cores_per_task > 0 && !app.tasks && !command.distribution.tasks_per_node)
        throw Error("-c is cores per task and needs -n or --ppn; for a number of tasks, as in Open "
                    "MPI's -c, use -n");
    if (app.cores_per_task > 0 && command.placement.bind_to == Level::none)
        throw Error("-c binds each task, which --bind-to none forbids");
}

void allow_only(const CommandLine& command, std::string_view action, std::string_view allowed) {
    const auto names = split(allowed, ' ');
    for (const std::string& name : command.stated)
        if (name != action && std::ranges::find(names, name) == names.end())
            throw Error(fmt::format("{} does not go with {}, which takes {}", name, action,
                                    join(names, ", ")));
}

void check(const CommandLine& command) {
    for (const char* inquiry : {"--ps", "--stacks"}) {
        if (!command.stated.contains(inquiry))
            continue;
        allow_only(command, inquiry, "--job -v");
        if (!command.apps[0].argv.empty() || command.apps.size() > 1)
            throw Error(fmt::format("{} takes no program; --job ID names a job", inquiry));
        return;
    }
    if (!command.job_id.empty())
        throw Error("--job names the job for --ps or --stacks");
    if (command.stated.contains("--pool")) {
        allow_only(command, "--pool", "-H -f --nodes --ppn --launcher -o --config --report -v");
        if (command.apps[0].argv.empty())
            throw Error("--pool needs a command, such as a script that starts jobs");
        return;
    }
    for (size_t index = 0; index < command.apps.size(); ++index)
        check_app(command, index);
    if (command.join && (!command.host_sources.empty() || command.launcher != "auto"))
        throw Error("under --join the outer launcher has chosen the hosts; leave out -H, -f and "
                    "--launcher");
}

} // namespace

std::string OptionUse::take_word() {
    if (following_words.empty())
        throw Error(flag + (value.empty() ? "" : " " + printable(value)) + " needs a value");
    return pop(following_words);
}

CommandLine parse_command_line(const std::vector<std::string>& words, std::string_view called_as) {
    CommandLine command;
    command.dialect = dialect_of(called_as);
    command.hosts_select_from_file = command.dialect == Dialect::mpirun;
    command.follows_srun = command.dialect == Dialect::jobshell;
    for (Words rest = words;; pop(rest)) {
        command.apps.push_back(read_segment(rest, command));
        if (only_informs(command))
            return command;
        if (rest.empty())
            break;
    }
    check(command);
    return command;
}

} // namespace jobshell
