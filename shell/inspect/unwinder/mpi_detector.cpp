#include "shell/inspect/unwinder/mpi_detector.hpp"

#include <bit>

namespace jobshell::inspect {

Answer MpiDetector::answer(const ProcessSnapshot& snapshot, Fd memory) {
    KnownProcess& known = processes_[snapshot.rank];
    const auto outermost_module = [&] {
        known.process->memory().forget();
        const std::vector<uint64_t> addresses = known.process->unwind(snapshot.threads.at(0), true);
        const auto is_known = [&](uint64_t address) { return known.process->module_at(address); };
        return !addresses.empty() && std::ranges::all_of(addresses, is_known)
                   ? known.process->module_at(addresses.back())
                   : nullptr;
    };
    const Process::Module* module = known.pid == snapshot.pid ? outermost_module() : nullptr;
    // The address may be in a library that was loaded since. It may also be in generated code,
    // which is never found, so the list of modules is read again ever more rarely.
    if (module == nullptr)
        ++known.misses;
    if (module == nullptr && (known.pid != snapshot.pid || std::has_single_bit(known.misses) ||
                              known.misses % 64 == 0)) {
        known.pid = snapshot.pid;
        known.process = std::make_unique<Process>(snapshot.pid, std::move(memory));
        module = outermost_module();
    }
    return {.rank = snapshot.rank, .is_in_mpi = module != nullptr && module->is_mpi};
}

} // namespace jobshell::inspect
