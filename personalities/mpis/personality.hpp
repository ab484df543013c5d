#pragma once

#include "personalities/choice.hpp"
#include "personalities/libraries/link_map.hpp"
#include "personalities/setup.hpp"

namespace jobshell {

// What a personality may look at.
struct Context {
    const Options& options;
    const JobFacts& job;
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
    std::string_view also_runs{}; // a personality whose programs this one may be forced on
};

extern const Personality spectrum_personality;
extern const Personality openmpi_personality;
extern const Personality intel_personality;
extern const Personality mpich_personality;
extern const Personality generic_personality;
extern const Personality no_personality;

// Null for a name that stands for no MPI of its own: "auto", "mpitrampoline" or a site's.
const Personality* find_personality(std::string_view name);

struct FoundMpi {
    const Personality* personality = nullptr;
    const Library* library = nullptr;
};
FoundMpi find_mpi(const LinkMap& links);

} // namespace jobshell
