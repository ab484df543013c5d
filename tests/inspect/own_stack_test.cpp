// The unwinder, on stacks that this process captures of itself. That needs no ptrace, so it also
// runs under qemu-user.

#include "shell/inspect/registers.hpp"
#include "shell/inspect/unwinder/stack_reader.hpp"

#include <catch2/catch.hpp>
#include <fcntl.h>

#include <csetjmp>
#include <csignal>
#include <utility>

using namespace jobshell;
using namespace jobshell::inspect;
using Catch::Matchers::Contains;
using Catch::Matchers::EndsWith;

namespace {

std::vector<ThreadSnapshot> captured;
sigjmp_buf after_capture;
int* volatile nowhere;
void (*volatile no_function)();
volatile int calls_made;

void capture(int /*signal*/, siginfo_t* /*cause*/, void* context) {
    ThreadSnapshot& thread = captured.emplace_back(ThreadSnapshot{getpid()});
    set_registers(thread, static_cast<ucontext_t*>(context)->uc_mcontext);
    thread.stack_address = thread.stack_pointer - 128; // an epilogue leaves saved registers there
    // Byte by byte, since a sanitizer's memcpy would object to the gaps between variables.
    const auto copy = [&](const volatile char* from) __attribute__((no_sanitize("address"))) {
        for (const char* end = reinterpret_cast<char*>(environ); from < end; ++from)
            thread.stack += *from;
    };
    copy(reinterpret_cast<const char*>(thread.stack_address));
}

void capture_and_leave(int signal, siginfo_t* cause, void* context) {
    capture(signal, cause, context);
    siglongjmp(after_capture, 1);
}

} // namespace

// Like a PLT stub from lld, or from any linker on AArch64, this has no unwinding rule.
extern "C" void fault_without_rule();
asm(".pushsection .text\n.balign 16\n.globl fault_without_rule\nfault_without_rule:\n"
#if defined(__x86_64__)
    "movl $1, 0\n"
#elif defined(__aarch64__)
    "mov x0, #0\nstr w0, [x0]\n"
#else
    "li 3, 0\nstw 3, 0(3)\n"
#endif
    ".type fault_without_rule, %function\n.size fault_without_rule, . - fault_without_rule\n"
    ".popsection");

// Each does something after its call, so that the call is no jump.
extern "C" __attribute__((noinline, no_sanitize("undefined"))) void write_to_null() {
    *nowhere = 1;
}

extern "C" [[gnu::noinline]] void call_null() {
    no_function();
    calls_made = calls_made + 1;
}

extern "C" [[gnu::noinline]] void inner_step(void (*last)()) {
    last();
    calls_made = calls_made + 1;
}

extern "C" [[gnu::noinline]] void outer_step(void (*last)(), size_t scratch_size) {
    auto* scratch =
        static_cast<volatile char*>(__builtin_alloca(scratch_size)); // needs a frame pointer
    scratch[0] = 0;
    inner_step(last);
    calls_made = calls_made + scratch[0];
}

namespace {

// One snapshot for each time that `last` raises the signal.
std::vector<ThreadSnapshot> snapshots_in(void (*last)(), int signal) {
    struct sigaction action {};
    struct sigaction earlier {};
    action.sa_sigaction = signal == SIGSEGV ? capture_and_leave : capture;
    action.sa_flags = SA_SIGINFO;
    sigaction(signal, &action, &earlier);
    if (sigsetjmp(after_capture, 1) == 0)
        outer_step(last, 100 + calls_made);
    sigaction(signal, &earlier, nullptr);
    return std::exchange(captured, {});
}

ThreadSnapshot snapshot_in(void (*last)()) {
    return snapshots_in(last, SIGSEGV).at(0);
}

std::string functions_of(const ThreadSnapshot& thread) {
    const Answer answer = StackReader(true).answer({0, getpid(), true, {thread}},
                                                   Fd(open("/proc/self/mem", O_RDONLY)));
    std::vector<std::string> functions;
    for (const Frame& frame : answer.stacks.at(0))
        functions.push_back(frame.function + (frame.file == "own_stack_test.cpp" ? "@" : ""));
    return join(functions, " ");
}

} // namespace

TEST_CASE("a stack is unwound from a leaf function to main, with its lines") {
    const std::string functions = functions_of(snapshot_in(write_to_null));
    CHECK(functions.starts_with("main "));
    CHECK_THAT(functions, EndsWith(" outer_step@ inner_step@ write_to_null@"));
}

TEST_CASE("a call through a null pointer is traced to its caller") {
    CHECK_THAT(functions_of(snapshot_in(call_null)), EndsWith(" inner_step@ call_null@ ??"));
}

TEST_CASE("a stub that has no unwinding rule is traced to its caller") {
    const std::string functions = functions_of(snapshot_in(fault_without_rule));
    CHECK(functions.starts_with("main "));
    CHECK_THAT(functions, Contains(" outer_step@ inner_step@ fault_without_rule"));
}

#ifdef __x86_64__
// Sets the trap flag for the first call of getpgrp, which passes through a PLT stub and the dynamic
// linker. GCC's intrinsics for the flags would move the stack pointer and not say so in the rules.
extern "C" void single_step_library_call();
asm(R"(
    .pushsection .text
    .globl single_step_library_call
single_step_library_call:
    .cfi_startproc
    pushfq
    pushfq
    orq $0x100, (%rsp)
    popfq
    .cfi_adjust_cfa_offset 8
    call getpgrp@PLT
    popfq
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .popsection
)");

TEST_CASE("a stack is whole at every instruction of a library call") {
    const std::vector<ThreadSnapshot> steps = snapshots_in(single_step_library_call, SIGTRAP);
    REQUIRE(steps.size() > 5);
    Process process(getpid(), Fd(open("/proc/self/mem", O_RDONLY)));
    const std::vector<uint64_t> last = process.unwind(steps.back());
    REQUIRE(last.size() > 5);
    const std::vector<uint64_t> callers(last.begin() + 1, last.end());
    for (const ThreadSnapshot& step : steps) {
        CAPTURE(step.program_counter - process.module_at(step.program_counter)->start);
        const std::vector<uint64_t> addresses = process.unwind(step);
        REQUIRE(std::ranges::search(addresses, callers).size() == callers.size());
    }
}
#endif

// That is all that /proc tells of a thread that must not be stopped.
TEST_CASE("a stack pointer and a program counter are enough to reach main") {
    ThreadSnapshot thread = snapshot_in(write_to_null);
    thread.registers.clear();
    set_registers(thread, thread.stack_pointer, thread.program_counter);
    const std::string functions = functions_of(thread);
    CHECK(functions.starts_with("main "));
#ifdef __x86_64__
    CHECK_THAT(functions, EndsWith(" outer_step@ inner_step@ write_to_null@"));
#else // the leaf's caller was in the link register
    CHECK_THAT(functions, EndsWith(" outer_step@ ?? write_to_null@"));
#endif
}

#ifdef __ARM_FEATURE_PAC_DEFAULT
TEST_CASE("the stacks above have signed return addresses") {
    const ThreadSnapshot thread = snapshot_in(write_to_null);
    uint64_t saved = 0;
    std::memcpy(&saved, &thread.stack[thread.registers.at(29) - thread.stack_address + 8], 8);
    const uint64_t address = saved & ((uint64_t{1} << 48) - 1);
    CHECK(address - reinterpret_cast<uint64_t>(&outer_step) < 1000);
    // A signature has 7 bits, so one in 128 is zero. That will not be so for all these.
    size_t signed_words = 0;
    for (size_t at = 0; at + 8 <= thread.stack.size(); at += 8) {
        std::memcpy(&saved, &thread.stack[at], 8);
        signed_words += saved >> 48 != 0 && saved >> 24 << 40 == address >> 24 << 40;
    }
    CHECK(signed_words > 0);
}
#endif
