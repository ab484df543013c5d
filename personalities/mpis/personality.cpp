#include "personalities/mpis/personality.hpp"

#include <algorithm>

namespace jobshell {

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

std::vector<std::string> built_in_personality_names() {
    std::vector<std::string> names(personalities.size());
    std::ranges::transform(personalities, names.begin(), &Personality::name);
    names.emplace_back("mpitrampoline");
    return names;
}

const Personality* find_personality(std::string_view name) {
    for (const Personality* personality : personalities)
        if (name == personality->name)
            return personality;
    return nullptr;
}

FoundMpi find_mpi(const LinkMap& links) {
    for (const Personality* personality : personalities)
        for (const Library& library : links.libraries())
            if (library.loaded_by != nullptr && personality->recognises(library))
                return {personality, &library};
    return {};
}

} // namespace jobshell
