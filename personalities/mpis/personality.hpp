#pragma once

#include "personalities/choice.hpp"
#include "personalities/libraries/link_map.hpp"
#include "personalities/setup.hpp"

#include <array>

namespace jobshell {

// What a personality may look at.
struct Context {
    const Options& options;
    const JobFacts& job;
    const AppFacts& app;
    const Environment& environment; // the task's, before this personality
    const Library* mpi;             // the program's MPI library, if it shows one
};

enum class Protocol { unknown, pmix, pmi };

struct Personality {
    const char* name;
    const char* title;
    Protocol protocol;
    bool (*recognises)(const Library&);
    void (*apply)(const Context&, Setup&);
    uint8_t tuning_subjects = Tunable::threads;
    std::string_view own_variables{}; // space-separated variable prefixes that no other MPI reads
    std::string_view also_runs{};     // a personality whose programs this one may be forced on
};

extern const Personality spectrum_personality, openmpi_personality, intel_personality,
    cray_personality, mpich_personality, torch_personality, no_personality, generic_personality;

// To add a personality, write one file that defines it, and name it here. An MPI comes before the
// one that it is derived from.
inline constexpr std::array personalities{
    &spectrum_personality, &openmpi_personality, &intel_personality, &cray_personality,
    &mpich_personality,    &torch_personality,   &no_personality};

// All that `-o mpi=` takes without a config, but for "auto".
std::vector<std::string> built_in_personality_names();

// Null for a name that stands for no MPI of its own: "auto", "mpitrampoline" or a site's.
const Personality* find_personality(std::string_view name);

// The generic personality applies all of these, since a wrapper may start any of their MPIs.
inline constexpr std::array wrapped_personalities{&openmpi_personality, &mpich_personality,
                                                  &intel_personality};

// Removes from a site's table what could affect a program of another MPI, and returns its names.
std::vector<std::string> keep_own_variables(const Personality& mpi, SitePersonality& table);

// Whether MPI_ROOT or the search path leads to a Spectrum MPI, as after loading its module.
bool is_spectrum_loaded(const Environment& environment);

// Whether Cray MPICH's module is loaded.
bool is_cray_mpich_loaded(const Environment& environment);

// Has tasks load jobshell's libpmi2.so and libpmi.so in place of the system's.
void use_own_libpmi(const Context& context, Setup& setup);

// Sets what jax.distributed.initialize() reads under Open MPI's mpirun.
void name_jax_coordinator(const Context& context, Setup& setup);

struct FoundMpi {
    const Personality* personality = nullptr;
    const Library* library = nullptr;
};
FoundMpi find_mpi(const LinkMap& links);

} // namespace jobshell
