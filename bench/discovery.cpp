#include "bench/discovery.hpp"

#include "support/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

namespace jobshell::bench {
namespace {

namespace fs = std::filesystem;
using Family = Launcher::Family;
using Launchers = std::vector<Launcher>;

// The text by which --version identifies a launcher. The version number follows that text.
struct Signature {
    const char* text;
    const char* name;
    Family family;
};

constexpr Signature signatures[] = {
    {"(Open MPI)", "openmpi", Family::open_mpi},
    {"(OpenRTE)", "openmpi", Family::open_mpi},
    {"(PRRTE)", "prrte", Family::open_mpi},
    {"(IBM Spectrum MPI)", "spectrum", Family::open_mpi},
    {"HYDRA build details", "hydra", Family::hydra},
    {"Intel(R) MPI Library", "intel", Family::hydra},
    {"slurm", "srun", Family::slurm},
};

// Debian keeps several MPIs in one directory, so the specific names come first.
constexpr const char* usual_names[] = {"mpirun.openmpi", "mpiexec.hydra", "mpirun"};

Launchers front_ends(const std::vector<std::string>& users_options) {
    const auto with = [&](const char* name, std::vector<std::string> options,
                          const std::vector<Work>& works, std::vector<std::string> wrapper = {}) {
        Launcher launcher{name, Family::jobshell, {}, works};
        launcher.words = {jobshell_path()};
        launcher.wrapper = std::move(wrapper);
        options.insert(options.end(), users_options.begin(), users_options.end());
        for (const std::string& option : options)
            launcher.words.insert(launcher.words.end(), {"-o", option});
        return launcher;
    };
    const std::vector exchanges{Work::init, Work::fence, Work::modex};
    return {
        with("jobshell-native", {"pmix=native"}, exchanges),
        with("jobshell-openpmix", {"pmix=openpmix"}, exchanges),
        with("jobshell-pmi", {"mpi=none", "pmix=off", "pmi=on"}, exchanges),
        with("jobshell", {},
             {Work::launch, Work::hello, Work::output, Work::spawn, Work::mpi_spawn,
              Work::allreduce, Work::latency, Work::bandwidth}),
        with("jobshell-wrapped", {}, {Work::init, Work::fence, Work::modex, Work::hello}, {"env"}),
        with("jobshell-pool", {}, {Work::sweep}),
        with("jobshell-none", {"mpi=none"}, {Work::launch}),
    };
}

std::vector<fs::path> directories(const Environment& environment) {
    std::vector<fs::path> found;
    for (const std::string& directory : split(lookup(environment, "PATH").value_or(""), ':'))
        found.emplace_back(directory.empty() ? "." : directory);
    const auto on_path = static_cast<ptrdiff_t>(found.size());

    const auto home = lookup(environment, "HOME").value_or("");
    const auto cache = lookup(environment, "XDG_CACHE_HOME").value_or(home + "/.cache");
    const auto peers = lookup(environment, "JOBSHELL_PEERS").value_or(cache + "/jobshell-peers");
    std::error_code absent;
    for (const auto& peer : fs::directory_iterator(peers, absent))
        found.push_back(peer.path() / "bin");
    std::sort(found.begin() + on_path, found.end());
    return found;
}

bool is_executable(const fs::path& file) {
    return access(file.c_str(), X_OK) == 0;
}

std::string compiler_beside(fs::path launcher, Family family) {
    for (const char* name : {family == Family::hydra ? "mpicc.mpich" : "mpicc.openmpi", "mpicc"})
        if (is_executable(launcher.replace_filename(name)))
            return launcher;
    return {};
}

std::string first_version(const std::string& text, size_t from) {
    const size_t start = std::min(text.find_first_of("0123456789", from), text.size());
    return text.substr(start, text.find_first_not_of("0123456789.", start) - start);
}

class Search {
public:
    Search(const Settings& settings, const Environment& environment, Runner& runner)
        : found(front_ends(settings.jobshell_options)), environment_(environment), runner_(runner),
          time_limit_(std::max(settings.time_limit, Settings{}.time_limit)) {}

    Launchers found;

    void add_given(const std::string& text) {
        const size_t equals = text.find('=');
        if (equals == std::string::npos || is_executable(text))
            return add_given_program(text);
        Launcher launcher{text.substr(0, equals), Family::given,
                          split(text.substr(equals + 1), ' ')};
        std::erase(launcher.words, "");
        if (launcher.name.empty() || launcher.words.empty())
            throw Error(fmt::format("--launcher: '{}' is not NAME=COMMAND", printable(text)));
        add(launcher);
    }

    // Where a directory has a launcher under a specific name, its `mpirun` is only an alias.
    void look_in(const fs::path& directory) {
        const auto known = static_cast<ptrdiff_t>(found.size());
        bool any = false;
        for (const std::string_view name : usual_names)
            if (is_executable(directory / name) && !(any && name == "mpirun")) {
                any = true;
                identify(directory / name);
            }
        if (is_executable(directory / "prte") && is_executable(directory / "prun"))
            add({"prun", Family::prun, {fs::absolute(directory / "prun")}, {Work::sweep}});
        if (environment_.contains("SLURM_JOB_ID") && is_executable(directory / "srun"))
            identify(directory / "srun");
        const auto is_second_copy = [](const Launcher& other) { return other.name.ends_with('+'); };
        found.erase(std::remove_if(found.begin() + known, found.end(), is_second_copy),
                    found.end());
    }

private:
    void add_given_program(const std::string& program) {
        fs::path file = program;
        if (!file.has_parent_path())
            for (const fs::path& directory : directories(environment_))
                if (!is_executable(file) && is_executable(directory / program))
                    file = directory / program;
        if (!is_executable(file))
            throw system_error("--launcher: " + printable(program));
        if (!identify(file))
            throw Error(fmt::format("--launcher: {} is not Open MPI's, Hydra or srun; give it as "
                                    "NAME=COMMAND",
                                    printable(program)));
    }

    bool identify(const fs::path& file) {
        if (!seen_.insert(fs::canonical(file)).second)
            return true;
        const std::string path = fs::absolute(file);
        const std::string answer =
            runner_.run({{path, "--version"}, environment_}, time_limit_).output;
        for (const auto& [text, name, family] : signatures) {
            const size_t at = answer.find(text);
            if (at == std::string::npos)
                continue;
            if (family == Family::slurm) {
                const std::vector works{Work::init, Work::fence, Work::modex, Work::launch,
                                        Work::output};
                add({"srun-pmix", family, {path, "--mpi=pmix"}, works});
                add({"srun-pmi2", family, {path, "--mpi=pmi2"}, works});
                add({"srun-steps", family, {path, "--mpi=none"}, {Work::sweep}});
            } else {
                add({fmt::format("{}-{}", name, first_version(answer, at)),
                     family,
                     {path},
                     {},
                     compiler_beside(path, family)});
            }
            return true;
        }
        return false;
    }

    void add(Launcher launcher) {
        const auto is_taken = [&](const Launcher& other) { return other.name == launcher.name; };
        while (std::any_of(found.begin(), found.end(), is_taken))
            launcher.name += '+';
        found.push_back(std::move(launcher));
    }

    const Environment& environment_;
    Runner& runner_;
    Duration time_limit_;
    std::set<fs::path> seen_;
};

} // namespace

Launchers find_launchers(const Settings& settings, const Environment& environment, Runner& runner) {
    Search search(settings, environment, runner);
    for (const std::string& launcher : settings.launchers)
        search.add_given(launcher);
    for (const fs::path& directory : directories(environment))
        search.look_in(directory);
    search.found.push_back({"floor", Family::floor, {}, {Work::fence, Work::sweep}});
    return std::move(search.found);
}

} // namespace jobshell::bench
