#include "personalities/mpis/personality.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <filesystem>

namespace jobshell {
namespace {

namespace fs = std::filesystem;

constexpr const char* default_root = "/opt/ibm/spectrum_mpi";
constexpr uint64_t smallest_stack_bytes = 10 << 20; // job scripts for PAMI raise the usual 8 MiB

// Charm++ links PAMI with no MPI library.
bool is_spectrum(const Library& library) {
    const std::string name = library.short_name();
    return name.starts_with("libmpi_ibm.so") || name.starts_with("libpami.so");
}

// PAMI lies one folder deeper than the MPI.
fs::path root_of_library(const std::string& path) {
    const fs::path directory = fs::canonical(path).parent_path();
    const bool is_pami = directory.filename().native().starts_with("pami");
    return (is_pami ? directory.parent_path() : directory).parent_path();
}

std::optional<fs::path> root_in(const Environment& environment) {
    std::vector<std::string> directories{lookup(environment, "MPI_ROOT").value_or("") + "/lib"};
    for (std::string& directory : split(lookup(environment, "LD_LIBRARY_PATH").value_or(""), ':'))
        directories.push_back(std::move(directory));
    for (const std::string& directory : directories)
        if (directory != "/lib" && is_present(directory + "/libmpi_ibm.so.3"))
            return fs::absolute(directory + "/..").lexically_normal().parent_path();
    return std::nullopt;
}

// The absolute name of an existing directory.
std::optional<fs::path> as_root(const std::string& directory) {
    if (directory.empty() || !is_present(directory + "/"))
        return std::nullopt;
    const fs::path root = fs::absolute(directory + "/").lexically_normal();
    return root.parent_path();
}

std::optional<fs::path> find_root(const Context& context, Setup& setup) {
    if (const std::string& stated = context.options.spectrum_root; !stated.empty()) {
        if (std::optional<fs::path> root = as_root(stated))
            return root;
        throw Error(fmt::format("spectrum.root: {} is not a directory", printable(stated)));
    }
    if (context.mpi != nullptr && is_spectrum(*context.mpi) && !context.mpi->path.empty())
        return root_of_library(context.mpi->path);
    if (std::optional<fs::path> root = root_in(context.environment))
        return root;

    const std::string mpi_root = lookup(context.environment, "MPI_ROOT").value_or("");
    if (std::optional<fs::path> root = as_root(mpi_root))
        return root;
    const std::string stale =
        mpi_root.empty() ? ""
                         : fmt::format("MPI_ROOT={} is not a directory; ", printable(mpi_root));
    std::optional<fs::path> root = as_root(default_root);
    if (!root)
        setup.warnings.push_back(stale + "no Spectrum MPI root found, so running without its "
                                         "libraries; name one with -o spectrum.root=DIR");
    else if (!stale.empty())
        setup.warnings.push_back(stale + "using " + default_root);
    return root;
}

using McaParameters = std::initializer_list<std::pair<const char*, const char*>>;

void set_mca(Setup& setup, McaParameters parameters) {
    for (const auto& [name, value] : parameters)
        setup.set(std::string("OMPI_MCA_") + name, value);
}

void default_mca(Setup& setup, McaParameters parameters) {
    for (const auto& [name, value] : parameters)
        setup.set_default(std::string("OMPI_MCA_") + name, value);
}

// An outer launcher's variables would override this personality's, and look just like a user's
// tunings.
bool is_under_outer_launcher(const Environment& inherited) {
    return std::ranges::any_of(std::array{"JSM_NAMESPACE_RANK", "JSM_JSRUN_PORT", "PMIX_RANK",
                                          "PMIX_NAMESPACE", "PMIX_ID", "OMPI_COMM_WORLD_RANK"},
                               [&](const char* mark) { return inherited.contains(mark); });
}

// What Spectrum's own mpirun sets.
void use_pami(const Context& context, Setup& setup, const fs::path& root) {
    const McaParameters layers{{"pml", "pami"}, {"osc", "pami"}, {"btl", "self"}};
    if (context.options.spectrum_transport == SpectrumTransport::pami)
        set_mca(setup, layers);
    else if (is_under_outer_launcher(context.job.inherited) ||
             lookup(context.job.inherited, "OMPI_MCA_pml").value_or("pami") == "pami")
        default_mca(setup, layers); // another layer could reach no peer with these
    default_mca(setup, {{"coll_hcoll_enable", "0"},
                        {"memory", "patcher"},
                        {"mpi_leave_pinned", "1"},
                        {"coll_tuned_priority", "-1"},
                        {"opal_signal", "7,8,11"},
                        {"mca_base_component_show_load_errors", "0"}});
    // Open MPI discards a component whose priority is below zero.
    if (lookup(context.environment, "OMPI_MCA_coll_hcoll_enable").value_or("0") == "0")
        default_mca(setup, {{"coll_hcoll_priority", "-1"}});
    setup.set("OPAL_PREFIX", root);
    setup.set("PMIX_INSTALL_PREFIX", root);
    setup.set_default("HWLOC_PLUGINS_PATH", root / "lib/hwloc");
    for (const char* collective : {"BCAST", "ALLTOALLV", "GATHER", "IALLTOALL"})
        setup.set_default(std::string("SMPI_HCOLL_ENABLE_") + collective, "0");
}

// What Flux sets, with a point-to-point layer other than PAMI.
void avoid_pami(Setup& setup, SpectrumTransport transport) {
    if (transport == SpectrumTransport::tcp)
        set_mca(setup, {{"pml", "ob1"}, {"osc", "^pami"}, {"btl", "self,vader,tcp"}});
    else
        set_mca(setup, {{"pml", transport == SpectrumTransport::ucx ? "ucx" : "yalla"},
                        {"osc", "pt2pt"},
                        {"btl", "self"}});
    default_mca(setup, {{"coll_hcoll_enable", "0"}});
}

void preload_cuda_hook(Setup& setup, const Options& options, const fs::path& root, bool pami) {
    const std::string hook = root / "lib/libpami_cudahook.so";
    if (!options.spectrum_gpu_hook)
        return;
    if (!is_present(hook)) {
        if (options.spectrum_gpu)
            setup.warnings.push_back("spectrum.gpu is on, but there is no " + printable(hook));
    } else if (hook.find_first_of(" :") != std::string::npos) {
        setup.warnings.push_back("cannot preload " + printable(hook) +
                                 ": its path has a space or a colon");
    } else {
        setup.prepend("LD_PRELOAD", hook);
        if (pami) // mpirun's variable, which its daemons turn into LD_PRELOAD
            setup.set("OMPI_LD_PRELOAD_POSTPEND_DISTRO", hook);
    }
}

// Spectrum's launchers preload Darshan and similar tools this way. An outer launcher may have done
// so already.
void add_users_preloads(const Environment& environment, Setup& setup) {
    const std::string preloaded = lookup(environment, "LD_PRELOAD").value_or("");
    const auto missing = [&](const char* name) {
        const std::string list = lookup(environment, name).value_or("");
        return preloaded.find(list) == std::string::npos ? list : "";
    };
    if (const std::string first = missing("OMPI_LD_PRELOAD_PREPEND"); !first.empty())
        setup.prepend("LD_PRELOAD", first);
    if (const std::string last = missing("OMPI_LD_PRELOAD_POSTPEND"); !last.empty())
        setup.append("LD_PRELOAD", last);
}

void use_root(const Context& context, Setup& setup, const fs::path& root) {
    const Options& options = context.options;
    const SpectrumTransport transport = options.spectrum_transport;
    const fs::path pami_directory = root / "lib" / options.spectrum_pami_dir;
    const bool has_pami = is_present(pami_directory);
    if (transport == SpectrumTransport::pami && !has_pami)
        throw Error(fmt::format("spectrum.transport=pami, but there is no {}; name PAMI's "
                                "directory with -o spectrum.pami-dir=NAME",
                                printable(pami_directory.native())));
    const bool pami = has_pami && (transport == SpectrumTransport::automatic ||
                                   transport == SpectrumTransport::pami);
    setup.set("MPI_ROOT", root);
    // Other MPIs' modules set MPI_ROOT too, and their libraries must not be put first.
    if (!has_pami && !is_present(root / "lib/libmpi_ibm.so.3"))
        return;
    if (!has_pami && transport == SpectrumTransport::automatic)
        setup.warnings.push_back("there is no " + printable(pami_directory.native()) +
                                 ", so running without PAMI's settings; see -o spectrum.pami-dir");

    setup.set("OPAL_LIBDIR", root / "lib");
    setup.prepend("LD_LIBRARY_PATH",
                  (has_pami ? pami_directory.native() + ":" : "") + (root / "lib").native());
    if (pami)
        use_pami(context, setup, root);
    preload_cuda_hook(setup, options, root, pami);
}

void set_up_spectrum(const Context& context, Setup& setup) {
    const Options& options = context.options;
    if (is_under_outer_launcher(context.job.inherited))
        setup.remove(context.job.inherited, {"OMPI_*", "JSM_*", "PMIX_*"});
    // A script may start another MPI even where Spectrum is loaded.
    (context.mpi == nullptr ? generic_personality : openmpi_personality).apply(context, setup);
    setup.set_rank_variable("JSM_NAMESPACE_RANK", "{{rank}}");
    setup.set_rank_variable("JSM_NAMESPACE_SIZE", "{{size}}");
    setup.set_rank_variable("JSM_NAMESPACE_LOCAL_RANK", "{{local_rank}}");
    setup.set_rank_variable("JSM_NAMESPACE_LOCAL_SIZE", "{{local_size}}");
    setup.limit(RLIMIT_STACK, smallest_stack_bytes, true);

    const SpectrumTransport transport = options.spectrum_transport;
    if (const std::optional<fs::path> root = find_root(context, setup))
        use_root(context, setup, *root);
    else if (transport == SpectrumTransport::pami)
        throw Error("spectrum.transport=pami, but no Spectrum MPI root was found; name one with "
                    "-o spectrum.root=DIR");
    if (transport != SpectrumTransport::automatic && transport != SpectrumTransport::pami)
        avoid_pami(setup, transport);
    if (options.spectrum_gpu)
        setup.set("OMPI_MCA_pml_pami_enable_cuda", "1");
    add_users_preloads(context.environment, setup);
}

} // namespace

bool is_spectrum_loaded(const Environment& environment) {
    return root_in(environment).has_value();
}

// An Open MPI program may stand in for one built with Spectrum MPI.
const Personality spectrum_personality{"spectrum",    "Spectrum MPI",  Protocol::pmix,
                                       is_spectrum,   set_up_spectrum, Tunable::threads,
                                       "SMPI_ PAMI_", "openmpi"};

} // namespace jobshell
