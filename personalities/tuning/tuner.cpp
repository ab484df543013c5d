#include "personalities/tuning/tuner.hpp"

#include "personalities/client_copy.hpp"
#include "personalities/tuning/precedence.h"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

namespace jobshell {
namespace {

// A variable that is set if no node has any of the features. Rules for one variable add to its
// list of excluded components.
struct SparingRule {
    uint8_t subjects;
    Features features;
    const char* lacking; // the features, in words
    const char* variable;
    const char* value;
};

constexpr Features uses_ucx = feature::verbs | feature::gpu | feature::kernel_copy;

constexpr SparingRule sparing_rules[] = {
    {Tunable::open_mpi, feature::true_scale, "True Scale", "OMPI_MCA_mtl", "psm"},
    {Tunable::open_mpi, feature::omni_path, "Omni-Path", "OMPI_MCA_mtl", "psm2"},
    {Tunable::open_mpi, feature::fabric, "a fabric", "OMPI_MCA_mtl", "ofi"},
    {Tunable::open_mpi, feature::usnic, "usNIC", "OMPI_MCA_btl", "usnic"},
    {Tunable::open_mpi, feature::verbs, "RDMA", "OMPI_MCA_btl", "openib,uct"},
    {Tunable::open_mpi, feature::fabric, "a fabric", "OMPI_MCA_btl", "ofi"},
    {Tunable::open_mpi, uses_ucx, "RDMA, a GPU, knem or xpmem", "OMPI_MCA_pml", "ucx"},
    {Tunable::open_mpi, feature::gpu, "a GPU", "OMPI_MCA_accelerator", "cuda,rocm,ze"},
    {Tunable::mpich, feature::gpu, "a GPU", "MPIR_CVAR_ENABLE_GPU", "0"},
    // UCX needs its memory hooks only to keep its caches of registered and GPU memory valid.
    {Tunable::any_mpi, feature::any_hardware, "a fabric, a GPU, knem or xpmem", "UCX_MEM_EVENTS",
     "no"},
    // Each rank would scan the PCI bus, to find the devices that are nearest to it.
    {Tunable::any_mpi, feature::fabric | feature::gpu, "a fabric or a GPU", "HWLOC_COMPONENTS",
     "-pci,-linuxio,-opencl,-gl"},
    {Tunable::any_mpi, feature::fabric | feature::gpu, "a fabric or a GPU",
     "HWLOC_PLUGINS_BLACKLIST",
     "hwloc_pci,hwloc_opencl,hwloc_gl,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_levelzero"},
};

constexpr const char* ranks_outnumber_cpus = "tune: ranks outnumber CPUs";

std::vector<Edit> derived_settings(uint8_t subjects, Features features) {
    std::vector<Edit> settings;
    for (const SparingRule& rule : sparing_rules) {
        if ((rule.subjects & subjects) == 0 || (rule.features & features) != 0)
            continue;
        if (!settings.empty() && settings.back().name == rule.variable) {
            settings.back().value.append(",").append(rule.value);
            settings.back().origin.append(", nor ").append(rule.lacking);
            continue;
        }
        const bool is_list = std::string_view(rule.variable).starts_with("OMPI_MCA_");
        settings.push_back({Edit::Action::set, rule.variable,
                            std::string(is_list ? "^" : "") + rule.value,
                            std::string("tune: no node has ") + rule.lacking});
    }
    if ((features & feature::oversubscribed) != 0 && (subjects & Tunable::intel_mpi) != 0)
        settings.push_back({Edit::Action::set, "I_MPI_WAIT_MODE", "1", ranks_outnumber_cpus});
    return settings;
}

StatedSettings stated_in(const Environment& environment,
                         const std::optional<std::string>& parameter_files) {
    const auto variable = [](const char* name, const void* context) -> const char* {
        const auto& variables = *static_cast<const Environment*>(context);
        const auto found = variables.find(name);
        return found != variables.end() ? found->second.c_str() : nullptr;
    };
    return {variable, &environment, parameter_files ? parameter_files->c_str() : nullptr};
}

// The preload applies these settings once it sees which MPI the wrapper starts, and what the
// wrapper exported.
Edit handed_to_preload(const std::vector<Edit>& settings) {
    std::vector<std::string> words;
    std::vector<std::string> reasons;
    for (const Edit& setting : settings) {
        words.push_back(setting.name + "=" + setting.value);
        reasons.push_back(replaced(setting.origin, "tune:", setting.name + ", as"));
    }
    return {Edit::Action::set, TUNING_VARIABLE, join(words, " "),
            "tune: for when an MPI is loaded: " + join(reasons, "; ")};
}

} // namespace

Tuner::Tuner(Tunable app, Environment environment)
    : app_(std::move(app)), environment_(std::move(environment)) {
    if ((app_.subjects & Tunable::open_mpi) == 0 || app_.mpi_library.empty())
        return;
    const std::unique_ptr<char, void (*)(void*)> text(
        read_parameter_files(app_.mpi_library.c_str(), stated_in(environment_, {})), std::free);
    if (text)
        parameter_files_ = text.get();
    else // the unknown files may ask for any transport
        app_.subjects &= Tunable::threads;
}

bool Tuner::has_preload() const {
    return lookup(environment_, "LD_PRELOAD").value_or("").find("/libjobshell-pmix.so") !=
           std::string::npos;
}

std::vector<Edit> Tuner::edits(Features features) const {
    const std::vector<Edit> settings = derived_settings(app_.subjects, features);
    std::vector<Edit> edits;
    std::array<char, longest_setting> value{};
    if (!app_.mpi_library.empty()) {
        for (const Edit& setting : settings)
            if (settle_setting(setting.name.c_str(), setting.value.c_str(),
                               stated_in(environment_, parameter_files_), value.data()))
                edits.push_back({setting.action, setting.name, value.data(), setting.origin});
    } else if (!settings.empty() && has_preload()) {
        edits.push_back(handed_to_preload(settings));
    }

    // No setting makes MPICH yield as soon as it is idle.
    if ((features & feature::oversubscribed) == 0 || (app_.subjects & Tunable::mpich) == 0 ||
        environment_.contains("MPIR_CVAR_CH4_PROGRESS_THROTTLE"))
        return edits;
    edits.push_back({Edit::Action::set, YIELD_VARIABLE, "1", ranks_outnumber_cpus});
    if (!has_preload())
        edits.push_back({.action = Edit::Action::prepend,
                         .name = "LD_PRELOAD",
                         .value = app_.preload,
                         .origin = ranks_outnumber_cpus,
                         .copied = !can_be_preloaded(app_.preload)});
    return edits;
}

std::optional<Edit> Tuner::thread_share(uint32_t cpus, uint32_t tasks) const {
    if ((app_.subjects & Tunable::threads) == 0 || tasks < 2 ||
        environment_.contains("OMP_NUM_THREADS"))
        return std::nullopt;
    return Edit{Edit::Action::set, "OMP_NUM_THREADS", std::to_string(std::max(cpus / tasks, 1U)),
                fmt::format("tune: {} tasks share {} CPU{}", tasks, cpus, cpus == 1 ? "" : "s")};
}

} // namespace jobshell
