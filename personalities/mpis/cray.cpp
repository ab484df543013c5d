// Cray MPICH ignores PMI_FD and loads libpmi2.so. Cray's libpmi2 knows only Cray's launchers, and
// under any other runs each rank as a singleton.

#include "personalities/mpis/personality.hpp"

#include "personalities/client_copy.hpp"
#include "support/error.hpp"

#include <algorithm>
#include <filesystem>

namespace jobshell {
namespace {

// Cray MPICH has a library for each compiler, such as libmpi_gnu_123.so.12.
bool is_cray_mpich(const Library& library) {
    const std::string name = library.short_name();
    return std::ranges::any_of(
        std::array{"cray", "gnu", "intel", "nvidia", "amd", "aocc"}, [&](const char* compiler) {
            return name.starts_with(std::string("libmpi_") + compiler) && name.ends_with(".so.12");
        });
}

bool finds_libpmi_by_rpath(const Library& mpi) {
    return std::ranges::any_of(mpi.dependencies, [](const Library* library) {
        return library->rule == Rule::rpath &&
               (library->name.starts_with("libpmi.") || library->name.starts_with("libpmi2."));
    });
}

void set_up_cray_mpich(const Context& context, Setup& setup) {
    if (context.mpi == nullptr)
        generic_personality.apply(context, setup);
    else
        mpich_personality.apply(context, setup);
    setup.reads_topology_file = false;
    if (context.mpi != nullptr || !is_cray_mpich_loaded(context.environment))
        use_own_libpmi(context, setup);
}

} // namespace

bool is_cray_mpich_loaded(const Environment& environment) {
    return environment.contains("CRAY_MPICH_DIR") || environment.contains("CRAY_MPICH_VERSION");
}

void use_own_libpmi(const Context& context, Setup& setup) {
    if (context.options.pmi == PmiChoice::off)
        return;
    const auto directory = std::filesystem::path(context.job.native_client).replace_filename("pmi");
    setup.prepend("LD_LIBRARY_PATH", directory);
    if (context.mpi == nullptr || !finds_libpmi_by_rpath(*context.mpi))
        return;
    // DT_RPATH outranks the search path, but not a preload.
    if (!can_be_preloaded(directory))
        throw Error("this Cray MPICH needs jobshell's libpmi2.so preloaded, and jobshell's path "
                    "has a space or a colon; install it elsewhere");
    setup.prepend("LD_PRELOAD", directory / "libpmi2.so.0");
}

const Personality cray_personality{
    "cray",           "Cray MPICH",     Protocol::pmi, is_cray_mpich, set_up_cray_mpich,
    Tunable::threads, "MPICH_ FI_CXI_", "mpich"};

} // namespace jobshell
