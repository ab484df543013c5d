#include "shell/inspect/mpir.hpp"

#include <atomic>
#include <set>
#include <string>
#include <vector>

// The interface fixes these names and types. The build exports them, so they survive stripping.
extern "C" {

struct MPIR_PROCDESC {
    const char* host_name;
    const char* executable_name;
    int pid;
};

MPIR_PROCDESC* volatile MPIR_proctable = nullptr;
volatile int MPIR_proctable_size = 0;
volatile int MPIR_being_debugged = 0;
volatile int MPIR_debug_state = 0;

// A debugger only checks that these exist. They say that jobshell is no rank, and releases the
// tasks itself.
int MPIR_i_am_starter = 0;
int MPIR_partial_attach_ok = 0;

[[gnu::noinline]] void MPIR_Breakpoint() {
    asm volatile("" ::: "memory"); // keeps the call, and the stores before it
}
}

namespace jobshell::mpir {
namespace {

enum State : int { spawned = 1, aborting = 2 };

void announce(State state) {
    MPIR_debug_state = state;
    MPIR_Breakpoint();
}

} // namespace

bool is_being_debugged() {
    return MPIR_being_debugged != 0;
}

void publish(std::span<const Process> processes) {
    static std::set<std::string, std::less<>> names;
    static std::vector<MPIR_PROCDESC> table;
    const auto kept = [](std::string_view name) {
        const auto found = names.find(name);
        return (found != names.end() ? found : names.emplace(name).first)->c_str();
    };
    MPIR_proctable_size = 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    table.clear();
    for (const Process& process : processes)
        table.push_back({kept(process.host), kept(process.executable), process.pid});
    std::atomic_signal_fence(std::memory_order_seq_cst);
    MPIR_proctable = table.data();
    MPIR_proctable_size = static_cast<int>(table.size());
}

void announce_start() {
    announce(spawned);
}

void announce_abort() {
    announce(aborting);
}

} // namespace jobshell::mpir
