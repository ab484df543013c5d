// The launcher's part of MPI_Comm_spawn: the calls that Open MPI makes, without its transports.
#include "pmix_status.hpp"
#include "timing.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace jobshell::probe {
namespace {

using Procs = std::vector<pmix_proc_t>;

Procs everyone(const char* parent, const char* child, unsigned children) {
    Procs procs(children + 1);
    for (unsigned index = 0; index <= children; ++index) {
        std::snprintf(procs[index].nspace, sizeof(pmix_nspace_t), "%s",
                      index == 0 ? parent : child);
        procs[index].rank = index == 0 ? 0 : index - 1;
    }
    return procs;
}

// As in MPI_Init, each rank publishes an address.
std::unique_ptr<Channel> start_up(pmix_proc_t& self) {
    auto job = open_pmix();
    job->publish("address", "here");
    job->collect();
    // A second Init only gets `self`, since PMIx counts Init calls.
    check(PMIx_Init(&self, nullptr, 0), "PMIx_Init");
    check(PMIx_Finalize(nullptr, 0), "PMIx_Finalize");
    return job;
}

void connect(const Procs& procs) {
    check(PMIx_Connect(procs.data(), procs.size(), nullptr, 0), "PMIx_Connect");
}

void part(const Procs& procs, Channel& job) {
    check(PMIx_Fence(procs.data(), procs.size(), nullptr, 0), "PMIx_Fence");
    job.finalize();
}

} // namespace

Samples time_spawn(char* probe, unsigned children) {
    pmix_proc_t self{};
    const auto job = start_up(self);
    std::string work = "spawned";
    std::string directory = std::filesystem::current_path();
    std::array<char*, 4> argv{probe, work.data(), self.nspace};
    // The children must load the same libpmix, which a launcher may have named here.
    const char* libraries = std::getenv("LD_LIBRARY_PATH");
    std::string variable = "LD_LIBRARY_PATH=";
    variable += libraries != nullptr ? libraries : "";
    std::array<char*, 2> variables{variable.data()};
    pmix_app_t app{.cmd = probe,
                   .argv = argv.data(),
                   .env = variables.data(),
                   .cwd = directory.data(),
                   .maxprocs = static_cast<int>(children)};

    const auto start = Clock::now();
    pmix_nspace_t child{};
    check(PMIx_Spawn(nullptr, 0, &app, 1, child), "PMIx_Spawn");
    const Procs procs = everyone(self.nspace, child, children);
    connect(procs);
    Samples samples{{Clock::now() - start}};
    part(procs, *job);
    return samples;
}

void answer_spawn(const char* parent) {
    pmix_proc_t self{};
    const auto job = start_up(self);
    const Procs procs = everyone(parent, self.nspace, job->size());
    connect(procs);
    part(procs, *job);
}

} // namespace jobshell::probe
