// The unwinder, on stacks that this process captures of itself. That needs no ptrace, so it also
// runs under qemu-user.

#include "shell/inspect/registers.hpp"
#include "shell/inspect/unwinder/stack_reader.hpp"

#include <catch2/catch.hpp>
#include <fcntl.h>

#include <csetjmp>
#include <csignal>

using namespace jobshell;
using namespace jobshell::inspect;
using Catch::Matchers::EndsWith;

namespace {

ThreadSnapshot captured;
sigjmp_buf after_capture;
int* volatile nowhere;
void (*volatile no_function)();
volatile int calls_made;

void capture(int /*signal*/, siginfo_t* /*cause*/, void* context) {
    captured = {getpid()};
    set_registers(captured, static_cast<ucontext_t*>(context)->uc_mcontext);
    captured.stack_address = captured.stack_pointer;
    // Byte by byte, since a sanitizer's memcpy would object to the gaps between variables.
    const auto copy = [](const volatile char* from) __attribute__((no_sanitize("address"))) {
        for (const char* end = reinterpret_cast<char*>(environ); from < end; ++from)
            captured.stack += *from;
    };
    copy(reinterpret_cast<const char*>(captured.stack_pointer));
    siglongjmp(after_capture, 1);
}

} // namespace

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

ThreadSnapshot snapshot_in(void (*last)()) {
    struct sigaction action {};
    struct sigaction earlier {};
    action.sa_sigaction = capture;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &earlier);
    if (sigsetjmp(after_capture, 1) == 0)
        outer_step(last, 100 + calls_made);
    sigaction(SIGSEGV, &earlier, nullptr);
    return captured;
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
