#include "shell/inspect/registers.hpp"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstring>

namespace jobshell::inspect {
namespace {

// For each of DWARF's register numbers, the index in one of the kernel's lists of registers.
using RegisterOrder = std::map<uint32_t, size_t>;

#if defined(__x86_64__)
constexpr uint32_t dwarf_stack_pointer = 7;
constexpr uint32_t dwarf_program_counter = 16;
constexpr size_t context_offset = offsetof(mcontext_t, gregs);

// rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip
RegisterOrder numbered(std::initializer_list<size_t> indexes) {
    RegisterOrder order;
    for (const size_t index : indexes)
        order.emplace(order.size(), index);
    return order;
}

RegisterOrder ptrace_order() {
    return numbered({10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16});
}

RegisterOrder context_order() {
    return numbered({13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16});
}

RegisterOrder perf_order() {
    return numbered({0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8});
}
#elif defined(__powerpc64__) || defined(__aarch64__)
constexpr uint32_t dwarf_program_counter = ~0U; // DWARF has no number for it
#if defined(__powerpc64__)
constexpr uint32_t dwarf_stack_pointer = 1;
constexpr size_t context_offset = offsetof(mcontext_t, gp_regs);
#else
constexpr uint32_t dwarf_stack_pointer = 31;
constexpr size_t context_offset = offsetof(mcontext_t, regs);
#endif

RegisterOrder ptrace_order() {
    RegisterOrder order{{dwarf_program_counter, 32}};
    for (uint32_t number = 0; number < 32; ++number)
        order[number] = number;
#if defined(__powerpc64__)
    order[65] = 36; // the link register
#endif
    return order;
}

constexpr auto context_order = ptrace_order;
constexpr auto perf_order = ptrace_order;
#else
#error "jobshell knows the registers of x86-64, ppc64le and AArch64"
#endif

void set_from_list(ThreadSnapshot& thread, const RegisterOrder& order, const void* list) {
    for (const auto& [number, index] : order)
        std::memcpy(&thread.registers[number],
                    static_cast<const char*>(list) + index * sizeof(uint64_t), sizeof(uint64_t));
    thread.stack_pointer = thread.registers[dwarf_stack_pointer];
    thread.program_counter = thread.registers.extract(dwarf_program_counter).mapped();
}

} // namespace

bool read_registers(ThreadSnapshot& thread) {
    std::array<uint64_t, ELF_NGREG> list{};
    iovec place{list.data(), sizeof list};
    if (ptrace(PTRACE_GETREGSET, thread.id, NT_PRSTATUS, &place) != 0)
        return false;
    set_from_list(thread, ptrace_order(), list.data());
    return true;
}

void set_registers(ThreadSnapshot& thread, uint64_t stack_pointer, uint64_t program_counter) {
    thread.registers[dwarf_stack_pointer] = thread.stack_pointer = stack_pointer;
    thread.program_counter = program_counter;
}

void set_registers(ThreadSnapshot& thread, const mcontext_t& context) {
    set_from_list(thread, context_order(),
                  reinterpret_cast<const char*>(&context) + context_offset);
}

uint64_t perf_register_mask() {
    uint64_t mask = 0;
    for (const auto& [number, index] : perf_order())
        mask |= uint64_t{1} << index;
    return mask;
}

// A sample has no gaps for the registers that were not asked for.
void set_perf_registers(ThreadSnapshot& thread, std::span<const uint64_t> values) {
    static const RegisterOrder packed = [] {
        RegisterOrder order = perf_order();
        for (auto& [number, index] : order)
            index = std::popcount(perf_register_mask() & ((uint64_t{1} << index) - 1));
        return order;
    }();
    set_from_list(thread, packed, values.data());
}

void restart_interrupted_call([[maybe_unused]] pid_t thread) {
#if defined(__x86_64__)
    constexpr long restart_unless_handled = 514; // the kernel's ERESTARTNOHAND
    user_regs_struct registers{};
    if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0)
        return;
    const auto call = static_cast<long>(registers.orig_rax);
    // close and connect have had an effect by the time they fail, so they must not be restarted.
    if (call >= 0 && call != SYS_close && call != SYS_connect &&
        static_cast<long>(registers.rax) == -EINTR)
        ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), -restart_unless_handled);
#endif
}

} // namespace jobshell::inspect
