#include "shell/cli/option_table.hpp"

namespace jobshell {
namespace {

std::span<const Option> options_of(Dialect table) {
    switch (table) {
    case Dialect::mpirun:
        return open_mpi_options();
    case Dialect::hydra:
        return hydra_options();
    case Dialect::jsrun:
        return jsrun_options();
    case Dialect::srun:
        return srun_options();
    default:
        return own_options();
    }
}

// The tables to search, in order. The first table that has a spelling decides what it means.
std::vector<Dialect> tables_of(Dialect dialect) {
    switch (dialect) {
    case Dialect::mpirun:
        return {Dialect::mpirun, Dialect::jobshell, Dialect::hydra};
    case Dialect::hydra:
        return {Dialect::hydra, Dialect::jobshell, Dialect::mpirun};
    case Dialect::jsrun:
        return {Dialect::jsrun, Dialect::jobshell};
    case Dialect::srun:
        return {Dialect::srun, Dialect::jobshell};
    default:
        return {Dialect::jobshell, Dialect::mpirun, Dialect::hydra, Dialect::jsrun, Dialect::srun};
    }
}

std::string_view without_dashes(std::string_view flag) {
    return flag.substr(flag.starts_with("--") ? 2 : 1);
}

bool is_spelled(const Option& option, std::string_view name, bool is_own_table) {
    for (std::string_view rest = option.spellings; !rest.empty();) {
        const std::string_view spelling = rest.substr(0, rest.find(' '));
        rest.remove_prefix(std::min(spelling.size() + 1, rest.size()));
        const bool marked = spelling.starts_with('!');
        if ((is_own_table || !marked) && without_dashes(spelling.substr(marked ? 1 : 0)) == name)
            return true;
    }
    return false;
}

} // namespace

FoundOption find_option(std::string_view flag, Dialect dialect) {
    for (const Dialect table : tables_of(dialect))
        for (const Option& option : options_of(table))
            if (is_spelled(option, without_dashes(flag), table == dialect))
                return {&option, table};
    return {};
}

std::vector<ShownOption> option_table(Dialect dialect) {
    std::vector<ShownOption> shown;
    for (const Dialect table : tables_of(dialect)) {
        for (const Option& option : options_of(table)) {
            std::vector<std::string> names = option.names();
            std::erase_if(names, [&](const std::string& name) {
                return find_option(name, dialect).option != &option;
            });
            if (!names.empty())
                shown.push_back({option, table, std::move(names)});
        }
    }
    return shown;
}

} // namespace jobshell
