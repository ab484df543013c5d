#include "bench/programs.hpp"

#include "support/error.hpp"
#include "support/installation.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace jobshell::bench {
namespace {

namespace fs = std::filesystem;

constexpr Duration time_to_compile = std::chrono::minutes(2);

std::string make_directory_in(const fs::path& parent) {
    std::string path = parent / "jobshell-bench.XXXXXX";
    if (mkdtemp(path.data()) == nullptr)
        throw system_error("cannot make a directory in " + parent.string());
    return path;
}

} // namespace

Programs::Programs(bool for_other_hosts)
    : binaries_(
          make_directory_in(for_other_hosts ? fs::current_path() : fs::temp_directory_path())) {
    temporary_ = for_other_hosts ? make_directory_in(fs::temp_directory_path()) : binaries_;
}

Programs::~Programs() {
    std::error_code ignored;
    fs::remove_all(temporary_, ignored);
    fs::remove_all(binaries_, ignored);
}

std::optional<std::string> Programs::build_hello(const Launcher& launcher, Environment environment,
                                                 Runner& runner) {
    if (launcher.mpi_compiler.empty())
        return "there is no mpicc beside it";
    const std::string hello = fmt::format("{}/hello{}", binaries_, hello_of_mpi_.size());
    // A wrapper from a binary distribution names the compiler of the machine that built it.
    for (const char* compiler : {"OMPI_CC", "MPICH_CC"})
        environment.emplace(compiler, "cc");
    Command compile{{launcher.mpi_compiler, "-o", hello, installation::private_file("hello.c")},
                    environment};
    // Not every wrapper records where its library is.
    const fs::path libraries = fs::path(launcher.mpi_compiler).parent_path().parent_path() / "lib";
    if (fs::exists(libraries / "libmpi.so"))
        compile.words.push_back("-Wl,-rpath," + libraries.string());
    const Outcome outcome = runner.run(compile, time_to_compile);
    if (!outcome.succeeded())
        return launcher.mpi_compiler + " failed with " + outcome.complaint();
    hello_of_mpi_[launcher.name] = hello;
    return {};
}

std::vector<std::string> Programs::words(const Case& what, Side side, Duration budget) const {
    if (what.work == Work::launch)
        return {"true"};
    if (what.work == Work::hello)
        return {hello_of_mpi_.at(what.mpi)};
    if (what.runs_mpi())
        return {hello_of_mpi_.at(what.mpi), name_of(what.work),
                std::to_string(what.passes_messages() ? budget.count() : what.ranks)};
    if (what.work == Work::sweep)
        return {installation::private_file("jobshell-probe"), "sweep", std::to_string(what.ranks),
                std::to_string(what.jobs)};
    std::vector<std::string> words{installation::private_file("jobshell-probe"),
                                   side == Side::floor ? "floor" : name_of(what.work),
                                   std::to_string(what.ranks), std::to_string(what.bytes),
                                   std::to_string(budget.count())};
    if (side == Side::floor && !what.hosts.empty())
        words.push_back(what.hosts[0]);
    return words;
}

} // namespace jobshell::bench
