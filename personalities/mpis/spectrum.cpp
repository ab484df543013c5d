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
constexpr uint64_t stack_bytes = 10 << 20;

bool recognises(const Library& library) {
    return library.short_name().starts_with("libmpi_ibm.so");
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
    if (context.mpi != nullptr && recognises(*context.mpi) && !context.mpi->path.empty())
        return fs::canonical(context.mpi->path).parent_path().parent_path();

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

void set_mca(Setup& setup, std::initializer_list<std::pair<const char*, const char*>> parameters) {
    for (const auto& [name, value] : parameters)
        setup.set(std::string("OMPI_MCA_") + name, value);
}

// What Spectrum's own mpirun sets.
void use_pami(Setup& setup, const fs::path& root) {
    set_mca(setup, {{"pml", "pami"},
                    {"osc", "pami"},
                    {"btl", "self"},
                    {"coll_hcoll_enable", "0"},
                    {"memory", "patcher"},
                    {"mpi_leave_pinned", "1"},
                    {"coll_tuned_priority", "-1"},
                    {"coll_hcoll_priority", "-1"},
                    {"opal_signal", "7,8,11"},
                    {"mca_base_component_show_load_errors", "0"},
                    {"pmix", "^s1,s2,cray,isolated"}});
    setup.set("OPAL_PREFIX", root);
    setup.set("PMIX_INSTALL_PREFIX", root);
    setup.set("HWLOC_PLUGINS_PATH", root / "lib/hwloc");
    for (const char* collective : {"BCAST", "ALLTOALLV", "GATHER", "IALLTOALL"})
        setup.set(std::string("SMPI_HCOLL_ENABLE_") + collective, "0");
}

// What Flux sets, with a point-to-point layer other than PAMI.
void avoid_pami(Setup& setup, SpectrumTransport transport) {
    if (transport == SpectrumTransport::tcp)
        set_mca(setup, {{"pml", "ob1"}, {"osc", "^pami"}, {"btl", "self,vader,tcp"}});
    else
        set_mca(setup, {{"pml", transport == SpectrumTransport::ucx ? "ucx" : "yalla"},
                        {"osc", "pt2pt"},
                        {"btl", "self"}});
    set_mca(setup, {{"coll_hcoll_enable", "0"}});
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
        if (pami) // mpirun's name for it, which its daemons turn into LD_PRELOAD
            setup.set("OMPI_LD_PRELOAD_POSTPEND_DISTRO", hook);
    }
}

void use_root(Setup& setup, const Options& options, const fs::path& root) {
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
        use_pami(setup, root);
    preload_cuda_hook(setup, options, root, pami);
}

void apply(const Context& context, Setup& setup) {
    const Options& options = context.options;
    setup.remove(context.job.inherited, {"OMPI_*", "JSM_*", "PMIX_*"});
    openmpi_personality.apply(context, setup);
    setup.set_rank_variable("JSM_NAMESPACE_RANK", "{{rank}}");
    setup.set_rank_variable("JSM_NAMESPACE_SIZE", "{{size}}");
    setup.set_rank_variable("JSM_NAMESPACE_LOCAL_RANK", "{{local_rank}}");
    setup.set_rank_variable("JSM_NAMESPACE_LOCAL_SIZE", "{{local_size}}");
    setup.limit(RLIMIT_STACK, stack_bytes);

    const SpectrumTransport transport = options.spectrum_transport;
    if (const std::optional<fs::path> root = find_root(context, setup))
        use_root(setup, options, *root);
    else if (transport == SpectrumTransport::pami)
        throw Error("spectrum.transport=pami, but no Spectrum MPI root was found; name one with "
                    "-o spectrum.root=DIR");
    if (transport != SpectrumTransport::automatic && transport != SpectrumTransport::pami)
        avoid_pami(setup, transport);
    if (options.spectrum_gpu)
        setup.set("OMPI_MCA_pml_pami_enable_cuda", "1");
}

} // namespace

// An Open MPI program may stand in for one built with Spectrum MPI.
const Personality spectrum_personality{"spectrum", "Spectrum MPI", Protocol::pmix, recognises,
                                       apply,      "SMPI_ PAMI_",  "openmpi"};

} // namespace jobshell
