#include "shell/cli/command_line.hpp"

#include "lua-free-config/options.hpp"
#include "shell/cli/option_values.hpp"
#include "shell/plan/rank_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace jobshell {
namespace {

using Words = std::span<const std::string>;

std::string pop(Words& words) {
    std::string word = words.front();
    words = words.subspan(1);
    return word;
}

bool is_option(const std::string& word) {
    return word.size() > 1 && word[0] == '-' && word != "--";
}

// -n4 and -ompi=none; and in some dialects, any value of a short option.
bool has_glued_value(std::string_view flag, Dialect dialect) {
    const Option* option =
        flag.size() > 2 ? find_option(flag.substr(0, 2), dialect).option : nullptr;
    if (option == nullptr || option->value == Option::Value::none ||
        (!option->takes_word() && dialect != Dialect::srun))
        return false;
    if (option->value == Option::Value::setting)
        return is_option_key(flag.substr(2));
    return rules_of(dialect).glues_values || (flag[2] >= '0' && flag[2] <= '9');
}

std::vector<std::string> option_names(Dialect dialect) {
    std::vector<std::string> names;
    for (const ShownOption& option : option_table(dialect))
        if (option.group != Option::Group::refused)
            names.insert(names.end(), option.names().begin(), option.names().end());
    return names;
}

[[noreturn]] void refuse_unknown(const std::string& flag, Dialect dialect) {
    if (flag.starts_with("-N") && flag.find_first_not_of("0123456789", 2) == std::string::npos)
        throw Error("-N means nodes to srun and tasks per node to mpirun; say which with --nodes N "
                    "or --ppn N");
    const std::string shown = printable(flag);
    std::vector<std::string> meanings;
    for (const Dialect other : other_launchers) {
        const auto [option, table] = find_option(flag, other);
        if (option == nullptr || table != other)
            continue;
        const std::string usual = option->names().front();
        const bool has_long_form =
            usual.size() > flag.size() && option->group < Option::Group::inert;
        meanings.push_back(fmt::format("{} under the name {}", has_long_form ? usual : "an option",
                                       dialect_name(other)));
    }
    if (!meanings.empty())
        throw Error(
            fmt::format("unknown option {}; it stands for {}", shown, join(meanings, ", and ")));
    std::vector<std::string> names = option_names(dialect);
    if (shown.starts_with("-o")) // -o mpi is meant rather than --mpi
        std::erase(names, "--mpi");
    for (const OptionKey& key : option_keys())
        names.push_back(fmt::format("-o {}", key.name));
    throw Error(fmt::format("unknown option {}{}", shown, suggestion(shown, names)));
}

void read_option(Words& words, CommandLine& command, AppRequest& app, Dialect dialect) {
    const std::string word = pop(words);
    const size_t equals = word.find('=');
    OptionUse use{
        {{word.substr(0, equals), ""}, command.job, command.policies}, command, app, words};
    std::optional<std::string> attached;
    if (equals != std::string::npos)
        attached = word.substr(equals + 1);
    const Option* option = find_option(use.flag, dialect).option;
    if (option == nullptr && has_glued_value(use.flag, dialect)) {
        use.flag.resize(2);
        attached = word.substr(2);
        option = find_option(use.flag, dialect).option;
    }

    if (option == nullptr)
        refuse_unknown(use.flag, dialect);
    if (option->group == Option::Group::refused)
        throw Error(fmt::format("{} is not supported: {}", use.flag, option->help));
    if (attached && option->value == Option::Value::none)
        throw Error(use.flag + " takes no value");
    if (attached || option->takes_word()) {
        use.value = attached ? *attached : use.take_word();
        if (use.value.empty() && option->value != Option::Value::text_or_empty)
            throw Error(use.flag + " takes no empty value");
    }
    if (option->group == Option::Group::inert) {
        command.job.notes.push_back(use.flag + " changes nothing under jobshell");
        return;
    }
    // mpirun's -c is not jobshell's.
    command.stated.insert(option->apply == option_values::tasks ? "-n" : option->names().front());
    option->apply(use);
}

// MPICH and Intel MPI also install Hydra as mpirun, and their scripts use options that Open MPI's
// mpirun would refuse.
bool is_only_hydras(const std::string& word) {
    constexpr std::string_view names[] = {
        "ppn", "perhost", "genv",      "genvall",      "env",
        "f",   "hosts",   "bootstrap", "prepend-rank", "print-rank-map"};
    const std::string flag = word.substr(0, word.find('='));
    return find_option(flag, Dialect::mpirun).table == Dialect::hydra ||
           std::ranges::find(names, flag.substr(1)) != std::end(names);
}

class Parser {
public:
    explicit Parser(Dialect dialect) {
        command_.dialect = command_.rules = dialect;
        if (dialect == Dialect::jsrun)
            command_.policies.style = BindingStyle::resource_sets;
        if (dialect == Dialect::srun) {
            command_.job.input = JobRequest::Input::all;
            command_.job.settings.keep_going = true;
        }
    }

    CommandLine parse(Words words) {
        read_segments(words);
        if (only_informs())
            return command_;
        if (!command_.app_file.empty())
            read_app_file();
        else
            command_.job.apps.push_back(app_);
        if (!command_.job.explicit_sets.path.empty())
            read_resource_file(command_.job);
        share_hydra_globals();
        check_command_line(command_);
        return command_;
    }

private:
    bool only_informs() const {
        return command_.action == CommandLine::Action::help ||
               command_.action == CommandLine::Action::help_all ||
               command_.action == CommandLine::Action::version;
    }

    // Leaves the last segment in app_.
    void read_segments(Words words) {
        for (;; pop(words)) {
            while (!words.empty() && is_option(words[0]) && !only_informs()) {
                if (command_.rules == Dialect::mpirun && is_only_hydras(words[0]))
                    command_.rules = Dialect::hydra;
                read_option(words, command_, app_, command_.dialect);
            }
            const bool has_dashes = !words.empty() && words[0] == "--";
            const bool verbatim = has_dashes || command_.action == CommandLine::Action::pool ||
                                  rules_of(command_.dialect).has_one_app;
            if (has_dashes)
                pop(words);
            while (!words.empty() && (verbatim || words[0] != ":"))
                app_.argv.push_back(pop(words));
            if (words.empty() || only_informs())
                return;
            command_.job.apps.push_back(std::exchange(app_, {}));
        }
    }

    // A line without a program holds options for the next.
    void read_app_file() {
        const std::string file = std::exchange(command_.app_file, "");
        if (!command_.job.apps.empty() || !app_.argv.empty())
            throw Error(printable(file) +
                        " names the programs, so the command line must name none");
        const std::string directory = app_.directory;
        for_each_host_line(file, [&](std::string_view line) {
            std::vector<std::string> words = option_values::quoted_words(line);
            if (words.back() == ":")
                words.pop_back();
            read_segments(words);
            if (!command_.app_file.empty())
                throw Error("a file of apps cannot name another");
            if (!app_.argv.empty())
                command_.job.apps.push_back(std::exchange(app_, {.directory = directory}));
        });
        if (command_.job.apps.empty())
            throw Error(printable(file) + " names no program");
    }

    void share_hydra_globals() {
        const AppRequest first = command_.job.apps[0];
        const uint32_t gpus = command_.rules == Dialect::jsrun
                                  ? 0
                                  : std::exchange(command_.job.placement.gpus_per_set, 0);
        for (AppRequest& app : command_.job.apps) {
            if (app.directory.empty() &&
                (command_.rules == Dialect::hydra || command_.stated.contains("-gwdir")))
                app.directory = first.directory;
            if (app.search_path.empty() && command_.stated.contains("-gpath"))
                app.search_path = first.search_path;
            if (app.gpus_per_task == 0)
                app.gpus_per_task = gpus;
        }
    }

    CommandLine command_;
    AppRequest app_;
};

const Option& option_with_default(const std::string& name) {
    const Option* option = find_option("--" + name, Dialect::jobshell).option;
    const std::string shown = printable(name);
    if (option == nullptr && is_option_key(name))
        throw Error(fmt::format("'{}' belongs under [options]", shown));
    if (option == nullptr) {
        std::vector<std::string> names = option_names(Dialect::jobshell);
        for (std::string& known : names)
            known.erase(0, known.find_first_not_of('-'));
        throw Error(fmt::format("unknown option '{}'{}", shown, suggestion(shown, names, "'")));
    }
    const std::string usual = option->names().front();
    if (option->group == Option::Group::app || option->group == Option::Group::about ||
        usual == "--pool" || usual == "--join" || usual == "--config" || usual == "-o" ||
        usual == "--erf_input" || usual == "-gpus-per-proc")
        throw Error(fmt::format("'{}' cannot have a default", shown));
    return *option;
}

// Whether the command line has made the choice that the option would make.
bool is_settled(const CommandLine& command, const Option& option) {
    const std::string usual = option.names().front();
    const bool has_own_binding = command.rules == Dialect::jsrun || command.policies.bind_to ||
                                 !command.step.cpu_binding.empty() ||
                                 !command.job.placement.pins.empty();
    return (command.stated.contains(usual) && option.group != Option::Group::environment) ||
           (usual == "--bind-to" && has_own_binding) ||
           ((usual == "-H" || usual == "-f") && !command.job.hosts.sources.empty()) ||
           (usual == "--ppn" && command.job.placement.tasks_per_set > 0);
}

} // namespace

void read_options(Words words, CommandLine& command, AppRequest& app, Dialect dialect) {
    while (!words.empty()) {
        if (!is_option(words[0]))
            throw Error(fmt::format("'{}' is not an option", printable(words[0])));
        read_option(words, command, app, dialect);
    }
}

std::string OptionUse::take_word() {
    if (following_words.empty())
        throw Error(flag + (value.empty() ? "" : " " + printable(value)) + " needs a value");
    return pop(following_words);
}

void OptionUse::read(const std::vector<std::string>& options, Dialect dialect) {
    constexpr unsigned deepest = 8;
    if (++command.nesting > deepest)
        throw Error(fmt::format("{} is nested deeper than the limit of {}", flag, deepest));
    read_options(options, command, app, dialect);
    --command.nesting;
}

CommandLine parse_command_line(const std::vector<std::string>& words, std::string_view called_as) {
    return Parser(dialect_of(called_as)).parse(words);
}

void apply_default(CommandLine& command, const std::string& name,
                   const std::vector<std::string>& values) {
    const Option& option = option_with_default(name);
    std::vector<std::string> words;
    for (const std::string& value : values) {
        const auto is_on = option.takes_word() ? true : option_values::truth(value);
        if (!is_on)
            throw Error(fmt::format("'{}' takes true or false, not '{}'", name, printable(value)));
        if (*is_on)
            words.push_back("--" + name + (option.takes_word() ? "=" + value : ""));
    }
    CommandLine alone;
    AppRequest variables;
    read_options(words, alone, variables, Dialect::jobshell); // throws for a wrong value
    if (is_settled(command, option))
        return;

    CommandLine with_default = command;
    std::vector<AppRequest> apps =
        std::exchange(with_default.job.apps, {}); // so that default hosts go to the first app
    std::vector<Assignment>& first = apps[0].job_variables;
    first.insert(first.begin(), variables.job_variables.begin(), variables.job_variables.end());
    try {
        read_options(words, with_default, variables, Dialect::jobshell);
        with_default.job.apps = std::move(apps);
        check_command_line(with_default);
    } catch (const Error&) {
        command.job.notes.push_back("the default for " + name + " gives way to the command line");
        return;
    }
    with_default.stated.insert(option.names().front());
    command = std::move(with_default);
}

} // namespace jobshell
