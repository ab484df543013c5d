#pragma once

#include "shell/plan/policies.hpp"

namespace jobshell {

// Which launcher's meaning an option has where the launchers disagree.
enum class Dialect : uint8_t { jobshell, mpirun, hydra, jsrun, srun };

constexpr Dialect other_launchers[] = {Dialect::mpirun, Dialect::hydra, Dialect::jsrun,
                                       Dialect::srun};

// What a launcher does where its options say nothing.
struct DialectRules {
    std::string_view name;
    MappingRules mapping = {};
    std::optional<BindingStyle> binding = std::nullopt;
    std::string_view label = "{{rank}}: ";  // STREAM stands for stdout or stderr
    std::string_view after_timestamp = " "; // where lines have no label
    bool lists_select_from_files = false;
    bool follows_srun = false;
    bool gives_terminals = false; // as the tasks' stdout
    bool spares_daemons = false;
    bool glues_values = false; // any value may follow a short option directly
    bool has_one_app = false;  // ':' is an argument like any other
};

// In the order of Dialect.
inline constexpr DialectRules dialect_table[] = {
    {.name = "jobshell", .follows_srun = true},
    {.name = "mpirun",
     .mapping = {.core_slots = MappingRules::CoreSlots::bare_in_file,
                 .apps = MappingRules::Apps::in_sequence,
                 .local_host_first = true,
                 .spreads_excess = true,
                 .neighbours = MappingRules::Neighbours::ignored},
     .binding = BindingStyle::open_mpi,
     .label = "[1,{{rank}}]<STREAM>:",
     .after_timestamp = "<STREAM>:",
     .lists_select_from_files = true,
     .gives_terminals = true,
     .spares_daemons = true},
    {.name = "mpiexec.hydra",
     .mapping = {.apps = MappingRules::Apps::apart_if_listed,
                 .goes_round = true,
                 .neighbours = MappingRules::Neighbours::ignored},
     .binding = BindingStyle::hydra,
     .label = "[{{rank}}] ",
     .spares_daemons = true},
    {.name = "jsrun",
     .mapping = {.core_slots = MappingRules::CoreSlots::without_limit,
                 .neighbours = MappingRules::Neighbours::awaited},
     .binding = BindingStyle::resource_sets,
     .glues_values = true,
     .has_one_app = true},
    {.name = "srun",
     .mapping = {.spreads_excess = true, .neighbours = MappingRules::Neighbours::awaited},
     .label = "{{rank:>last}}: ",
     .follows_srun = true,
     .glues_values = true},
};

constexpr const DialectRules& rules_of(Dialect dialect) {
    return dialect_table[static_cast<size_t>(dialect)];
}

constexpr std::string_view dialect_name(Dialect dialect) {
    return rules_of(dialect).name;
}

// `called_as` is argv[0].
constexpr Dialect dialect_of(std::string_view called_as) {
    const std::string_view name = called_as.substr(called_as.rfind('/') + 1);
    for (size_t index = 0; index < std::size(dialect_table); ++index)
        if (name == dialect_table[index].name)
            return static_cast<Dialect>(index);
    return name == "oshrun" ? Dialect::mpirun : Dialect::jobshell;
}

} // namespace jobshell
