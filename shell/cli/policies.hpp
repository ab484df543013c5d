#pragma once

// The values of --map-by, --rank-by and --bind-to, in Open MPI's and Hydra's forms.

#include "shell/cli/option_table.hpp"

namespace jobshell::policies {

constexpr std::string_view map_choices =
    "slot node core socket numa l3cache hwthread seq ppr:N:node ppr:N:socket";
constexpr std::string_view rank_choices = "slot node core socket numa l3cache hwthread";
constexpr std::string_view bind_choices = "none hwthread core l3cache socket numa rr user:LIST";

std::optional<Level> level_named(std::string_view name);

// Notes that the option is of one launcher's kind, and refuses another's beside it.
void follow_rules(OptionUse& use, Dialect rules);

// These hold for the whole job, so each refuses to replace a value that differs.
void map_by(OptionUse& use);
void rank_by(OptionUse& use);
void bind_to(OptionUse& use);
void cpus_per_rank(OptionUse& use);
void cpu_set(OptionUse& use);
void pin(OptionUse& use, std::vector<Pin> pins, PlacementRequest::Pinning pinning);

} // namespace jobshell::policies
