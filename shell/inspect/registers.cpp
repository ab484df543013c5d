#include "shell/inspect/registers.hpp"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <cerrno>
#include <cstddef>

namespace jobshell::inspect {
namespace {

// The kernel's general registers, and where DWARF's are among them.
using Registers = std::array<uint64_t, ELF_NGREG>;

#if defined(__x86_64__)
constexpr uint32_t dwarf_stack_pointer = 7;
constexpr size_t program_counter_index = offsetof(user_regs_struct, rip) / sizeof(uint64_t);

std::map<uint32_t, uint64_t> by_dwarf_number(const Registers& registers) {
    // rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip
    std::map<uint32_t, uint64_t> numbered;
    for (const size_t index : {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16})
        numbered.emplace(numbered.size(), registers[index]);
    return numbered;
}
#elif defined(__powerpc64__) || defined(__aarch64__)
#if defined(__powerpc64__)
constexpr uint32_t dwarf_stack_pointer = 1;
#else
constexpr uint32_t dwarf_stack_pointer = 31;
#endif
constexpr size_t program_counter_index = 32;

std::map<uint32_t, uint64_t> by_dwarf_number(const Registers& registers) {
    std::map<uint32_t, uint64_t> numbered;
    for (uint32_t number = 0; number < 32; ++number)
        numbered[number] = registers[number];
#if defined(__powerpc64__)
    numbered[65] = registers[36]; // the link register
#endif
    return numbered;
}
#else
#error "jobshell knows the registers of x86-64, ppc64le and AArch64"
#endif

bool get_registers(pid_t thread, Registers& registers) {
    iovec place{registers.data(), sizeof registers};
    return ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &place) == 0;
}

} // namespace

bool read_registers(pid_t thread, Snapshot& snapshot) {
    Registers registers{};
    if (!get_registers(thread, registers))
        return false;
    snapshot.registers = by_dwarf_number(registers);
    set_registers(snapshot, snapshot.registers[dwarf_stack_pointer],
                  registers[program_counter_index]);
    return true;
}

void set_registers(Snapshot& snapshot, uint64_t stack_pointer, uint64_t program_counter) {
    snapshot.registers[dwarf_stack_pointer] = snapshot.stack_pointer = stack_pointer;
    snapshot.program_counter = program_counter;
}

void restart_interrupted_call([[maybe_unused]] pid_t thread) {
#if defined(__x86_64__)
    constexpr long restart_unless_handled = 514; // the kernel's ERESTARTNOHAND
    user_regs_struct registers{};
    if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0)
        return;
    const auto call = static_cast<long>(registers.orig_rax);
    // These two have had an effect by the time they fail.
    if (call >= 0 && call != SYS_close && call != SYS_connect &&
        static_cast<long>(registers.rax) == -EINTR)
        ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), -restart_unless_handled);
#endif
}

} // namespace jobshell::inspect
