// The launcher's part of MPI_Comm_spawn: the calls that Open MPI makes, without its transports.
#include "pmix_status.hpp"
#include "timing.hpp"

#include <array>
#include <cstdio>

namespace jobshell::probe {
namespace {

using Jobs = std::array<pmix_proc_t, 2>;

Jobs both_jobs(const char* parent, const char* child) {
    Jobs jobs{{{{}, PMIX_RANK_WILDCARD}, {{}, PMIX_RANK_WILDCARD}}};
    std::snprintf(jobs[0].nspace, sizeof jobs[0].nspace, "%s", parent);
    std::snprintf(jobs[1].nspace, sizeof jobs[1].nspace, "%s", child);
    return jobs;
}

void connect(const Jobs& jobs) {
    check(PMIx_Connect(jobs.data(), jobs.size(), nullptr, 0), "PMIx_Connect");
}

void part(const Jobs& jobs) {
    check(PMIx_Disconnect(jobs.data(), jobs.size(), nullptr, 0), "PMIx_Disconnect");
    check(PMIx_Finalize(nullptr, 0), "PMIx_Finalize");
}

} // namespace

Samples time_spawn(char* probe, unsigned children) {
    pmix_proc_t self{};
    check(PMIx_Init(&self, nullptr, 0), "PMIx_Init");
    std::string work = "spawned";
    std::array<char*, 4> argv{probe, work.data(), self.nspace};
    pmix_app_t app{};
    app.cmd = probe;
    app.argv = argv.data();
    app.maxprocs = static_cast<int>(children);

    const auto start = Clock::now();
    pmix_nspace_t child{};
    check(PMIx_Spawn(nullptr, 0, &app, 1, child), "PMIx_Spawn");
    const Jobs jobs = both_jobs(self.nspace, child);
    connect(jobs);
    Samples samples{{Clock::now() - start}};
    part(jobs);
    return samples;
}

void answer_spawn(const char* parent) {
    pmix_proc_t self{};
    check(PMIx_Init(&self, nullptr, 0), "PMIx_Init");
    const Jobs jobs = both_jobs(parent, self.nspace);
    connect(jobs);
    part(jobs);
}

} // namespace jobshell::probe
