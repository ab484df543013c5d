#pragma once

// The values of --map-by, --rank-by and --bind-to, in Open MPI's and Hydra's forms. Command lines,
// spawns and host files all use them.

#include "shell/model/request.hpp"
#include "shell/plan/flag_value.hpp"

namespace jobshell {

// The ways to bind tasks, besides jobshell's own. Their options do not mix.
enum class BindingStyle : uint8_t { open_mpi, hydra, resource_sets };

// The policies that a job has stated so far, kept in order to refuse a later one that conflicts.
struct StatedPolicies {
    std::optional<BindingStyle> style;
    std::optional<std::string> map_by;
    std::optional<std::string> rank_by;
    std::optional<std::string> bind_to;
    std::optional<uint32_t> cpus_per_rank; // Open MPI's PE
};

// One policy, and the job that it is for.
struct PolicyUse : FlagValue {
    JobRequest& job;
    StatedPolicies& stated;
};

namespace policies {

constexpr std::string_view map_choices =
    "slot node core socket numa l3cache hwthread seq dist ppr:N:node ppr:N:socket";
constexpr std::string_view rank_choices = "slot node core socket numa l3cache hwthread";
constexpr std::string_view bind_choices = "none hwthread core l3cache socket numa rr user:LIST";

std::optional<Level> level_named(std::string_view name);

// Notes that the option belongs to one style, and refuses it beside another's.
void follow_style(const PolicyUse& use, BindingStyle style);

// These hold for the whole job, so each refuses to replace a value that differs.
void map_by(const PolicyUse& use);
void rank_by(const PolicyUse& use);
void bind_to(const PolicyUse& use);
void cpus_per_rank(const PolicyUse& use);
void count_hwthreads(const PolicyUse& use);
void cpu_set(const PolicyUse& use);
void pin(const PolicyUse& use, std::vector<Pin> pins, PlacementRequest::Pinning pinning);

} // namespace policies
} // namespace jobshell
