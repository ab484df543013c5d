#include "personalities/mpis/personality.hpp"

#include <array>

namespace jobshell {
namespace {

// An MPI comes before the one that it is derived from.
constexpr std::array table{&spectrum_personality, &openmpi_personality, &intel_personality,
                           &mpich_personality, &no_personality};

} // namespace

const Personality no_personality{"none", "no MPI", Protocol::unknown,
                                 [](const Library&) { return false; },
                                 [](const Context&, Setup&) {}};

// A script may start any MPI, so it gets what keeps each of them from running as singletons.
const Personality generic_personality{"generic", "any MPI", Protocol::unknown,
                                      [](const Library&) { return false; },
                                      [](const Context& context, Setup& setup) {
                                          openmpi_personality.apply(context, setup);
                                          intel_personality.apply(context, setup);
                                      }};

const Personality* find_personality(std::string_view name) {
    for (const Personality* personality : table)
        if (name == personality->name)
            return personality;
    return nullptr;
}

FoundMpi find_mpi(const LinkMap& links) {
    for (const Personality* personality : table)
        for (const Library& library : links.libraries())
            if (library.loaded_by != nullptr && personality->recognises(library))
                return {personality, &library};
    return {};
}

} // namespace jobshell
