#include "personalities/mpis/personality.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <utility>

namespace jobshell {

const Personality no_personality{"none",
                                 "no MPI",
                                 Protocol::unknown,
                                 [](const Library&) { return false; },
                                 [](const Context&, Setup&) {},
                                 0};

// A script may start any MPI, so it gets the settings that keep every MPI from running as
// singletons.
const Personality generic_personality{"generic",
                                      "any MPI",
                                      Protocol::unknown,
                                      [](const Library&) { return false; },
                                      [](const Context& context, Setup& setup) {
                                          openmpi_personality.apply(context, setup);
                                          intel_personality.apply(context, setup);
                                          if (is_cray_mpich_loaded(context.environment))
                                              use_own_libpmi(context, setup);
                                      },
                                      Tunable::threads | Tunable::any_mpi};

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

std::vector<std::string> keep_own_variables(const Personality& mpi, SitePersonality& table) {
    const std::vector<std::string> prefixes = split(mpi.own_variables, ' ');
    std::vector<std::string> left_out;
    std::erase_if(table.variables, [&](const SitePersonality::Variable& variable) {
        const bool is_own = std::ranges::any_of(
            prefixes, [&](const std::string& prefix) { return variable.name.starts_with(prefix); });
        if (!is_own && std::ranges::count(left_out, variable.name) == 0)
            left_out.push_back(variable.name);
        return !is_own;
    });
    for (const SitePersonality::Rlimit& limit : std::exchange(table.rlimits, {}))
        left_out.push_back("rlimit." + std::string(rlimit_name(limit.resource)));
    return left_out;
}

FoundMpi find_mpi(const LinkMap& links) {
    for (const Personality* personality : personalities)
        for (const Library& library : links.libraries())
            if (library.loaded_by != nullptr && personality->recognises(library))
                return {personality, &library};
    return {};
}

} // namespace jobshell
