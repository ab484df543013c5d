#include "shell/inspect/unwinder/process.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <utility>

namespace jobshell::inspect {
namespace {

constexpr std::string_view vdso = "[vdso]";

// DWARF's numbers for registers.
#if defined(__x86_64__)
constexpr uint32_t stack_pointer = 7;
constexpr uint32_t frame_pointer = 6;
constexpr uint32_t instruction_pointer = 16;
#elif defined(__aarch64__)
constexpr uint32_t stack_pointer = 31;
constexpr uint32_t frame_pointer = 29;
constexpr uint32_t link_register = 30;
#else
constexpr uint32_t stack_pointer = 1;
constexpr uint32_t frame_pointer = 31;
constexpr uint32_t link_register = 65;
#endif

// In the order of their addresses. Most of the files that an MPI process maps are data.
std::vector<Process::Module> modules_of(pid_t pid) {
    std::vector<Process::Module> mappings;
    std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
    for (std::string line; std::getline(maps, line);) {
        const size_t path_at = line.find_first_of("/[");
        if (path_at == std::string::npos)
            continue;
        char* rest = nullptr;
        const uint64_t start = std::strtoull(line.c_str(), &rest, 16);
        const uint64_t end = std::strtoull(rest + 1, &rest, 16);
        const bool has_code = rest[3] == 'x'; // " r-xp OFFSET"
        const bool is_first_page = std::strtoull(rest + 5, nullptr, 16) == 0;
        const std::string_view path = std::string_view(line).substr(path_at);
        // A linker may put several segments in the file's first page.
        if (mappings.empty() || mappings.back().path != path ||
            (is_first_page && start != mappings.back().end))
            mappings.push_back({start, end, std::string(path)});
        mappings.back().end = end;
        mappings.back().has_code |= has_code;
    }
    std::erase_if(mappings, [](const Process::Module& mapping) { return !mapping.has_code; });
    return mappings;
}

// All processes of a machine have the same vDSO, and another process's memory may be unreadable.
Elf* own_vdso() {
    auto* image = reinterpret_cast<char*>(getauxval(AT_SYSINFO_EHDR));
    if (image == nullptr)
        return nullptr;
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(image);
    static std::string copy(image, header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
    return elf_memory(copy.data(), copy.size());
}

// The C library's debug information is slow to load, and names only frames that are folded away.
int find_debuginfo(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                   const char* file, const char* link, GElf_Word checksum, char** found) {
    if (is_system_library(base_name(name)))
        return -1;
    return dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found);
}

// libdw 0.188 forgets rbx in each frame that does not save it, though the dynamic linker finds its
// frame by rbx. True if it did so in `frame`. `registers` follows the walk, to start it again
// there.
bool has_lost_register([[maybe_unused]] Dwfl_Frame* frame,
                       [[maybe_unused]] std::map<uint32_t, uint64_t>& registers) {
#if defined(__x86_64__)
    constexpr uint32_t rbx = 3;
    Dwarf_Word value = 0;
    for (uint32_t number = 0; number < instruction_pointer; ++number)
        if (dwfl_frame_reg(frame, number, &value) == 0)
            registers[number] = value;
    return registers.contains(rbx) && dwfl_frame_reg(frame, rbx, &value) != 0;
#else
    return false;
#endif
}

} // namespace

UnwindingRule unwinding_rule(Dwfl_Module* module, uint64_t address, Dwarf_Addr& bias) {
    Dwarf_Frame* rule = nullptr;
    for (const auto table : {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi})
        if (Dwarf_CFI* rules = table(module, &bias);
            dwarf_cfi_addrframe(rules, address - bias, &rule) == 0)
            break;
    return {rule, std::free};
}

bool is_system_library(std::string_view name) {
    return starts_with_any(name, {"libc.", "libc-", "libpthread", "librt.", "librt-", "libdl.",
                                  "libdl-", "libm.", "libm-", "ld-", "ld64.", "[vdso]"});
}

// libdw's view of a snapshot: a process with one thread.
const Dwfl_Thread_Callbacks Process::thread_callbacks{
    .next_thread = [](Dwfl*, void* self, void** thread) -> pid_t {
        return std::exchange(*thread, self) == nullptr ? static_cast<Process*>(self)->pid_ : 0;
    },
    .memory_read =
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
            const std::optional<uint64_t> found = static_cast<Process*>(self)->stack_word(address);
            *word = found.value_or(0);
            return found.has_value();
        },
    .set_initial_registers =
        [](Dwfl_Thread* thread, void* argument) {
            const auto& self = *static_cast<const Process*>(argument);
            for (const auto& [number, saved] : self.start_.registers) {
                const Dwarf_Word value = self.without_pointer_signature(saved);
                dwfl_thread_state_registers(thread, static_cast<int>(number), 1, &value);
            }
#if defined(__x86_64__) // the unwinding rule for PLT stubs reads it
            dwfl_thread_state_registers(thread, instruction_pointer, 1,
                                        &self.start_.program_counter);
#endif
            dwfl_thread_state_register_pc(thread, self.start_.program_counter);
            return true;
        },
};

Process::Process(pid_t pid, Fd memory)
    : pid_(pid), memory_(std::move(memory)), modules_(modules_of(pid)), dwfl_(nullptr, dwfl_end) {
    static const Dwfl_Callbacks callbacks{.find_elf = find_elf, .find_debuginfo = find_debuginfo};
    dwfl_.reset(dwfl_begin(&callbacks));
    std::error_code gone;
    program_ = std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/exe", gone);
    for (Module& module : modules_) {
        module.handle =
            dwfl_report_module(dwfl_.get(), module.path.c_str(), module.start, module.end);
        module.is_mpi = is_mpi_library(module.path);
        void** data = nullptr;
        if (dwfl_module_info(module.handle, &data, nullptr, nullptr, nullptr, nullptr, nullptr,
                             nullptr) != nullptr)
            *data = this;
        has_fortran_ |= starts_with_any(
            base_name(module.path), {"libgfortran", "libifcore", "libxlf", "libflang", "libnvf."});
    }
    dwfl_report_end(dwfl_.get(), nullptr, nullptr);
}

// /proc reaches the files of a container, and a program that has been built again since it started.
int Process::find_elf(Dwfl_Module* module, void** process, const char* name, Dwarf_Addr base,
                      char** file_name, Elf** elf) {
    if (name == vdso) {
        *elf = own_vdso();
        return -1;
    }
    const auto& self = *static_cast<const Process*>(*process);
    const std::string folder = "/proc/" + std::to_string(self.pid_);
    const std::string path = name == self.program_ ? folder + "/exe" : folder + "/root" + name;
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return dwfl_linux_proc_find_elf(module, process, name, base, file_name, elf);
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file >= 0)
        *file_name = strdup(name); // separate debug information is looked for beside it
    return file;
}

const Process::Module* Process::module_at(uint64_t address) const {
    const auto found = std::ranges::upper_bound(modules_, address, {}, &Module::end);
    return found != modules_.end() && found->start <= address ? &*found : nullptr;
}

// Words beyond the copied stack are read live. Such outer frames have hardly changed since the
// copy.
std::optional<uint64_t> Process::stack_word(uint64_t address) {
    const uint64_t offset = address - thread_.stack_address;
    std::optional<uint64_t> word = 0;
    if (offset < thread_.stack.size() && thread_.stack.size() - offset >= sizeof *word)
        std::memcpy(&*word, thread_.stack.data() + offset, sizeof *word);
    else
        word = memory_.number_at(address);
    return word ? std::optional(without_pointer_signature(*word)) : word;
}

// With pointer authentication, a saved return address has a signature in its top bits. libdw does
// not say which words are return addresses, so this takes any that then points into a module.
uint64_t Process::without_pointer_signature(uint64_t word) const {
#if defined(__aarch64__)
    uint64_t bare = word;
    // xpaclri, which processors without the feature ignore
    asm("mov x30, %0\n hint #7\n mov %0, x30" : "+r"(bare) : : "x30");
    if (module_at(bare) != nullptr)
        return bare;
#endif
    return word;
}

std::vector<uint64_t> Process::unwind(const ThreadSnapshot& thread, bool ends_in_mpi) {
    thread_ = thread;
    ends_in_mpi_ = ends_in_mpi;
    if (!std::exchange(is_attached_, true))
        dwfl_attach_state(dwfl_.get(), nullptr, pid_, &thread_callbacks, this);
    const uint64_t innermost = thread.program_counter;
    const Module* module = module_at(innermost);
    const bool has_jumped_astray = module == nullptr && !memory_.bytes_at(innermost, 1);
    // Some linkers write no rule for PLT stubs, and libdw would then skip the stub's callers.
    Dwarf_Addr bias = 0;
    const bool may_be_stub = module != nullptr && !(ends_in_mpi && module->is_mpi) &&
                             !unwinding_rule(module->handle, innermost, bias);
    if (has_jumped_astray || may_be_stub) {
        return_from_frameless_call();
        std::vector<uint64_t> addresses = walk_or_guess();
        if (has_jumped_astray || is_whole(addresses)) {
            addresses.insert(addresses.begin(), innermost);
            return addresses;
        }
        thread_ = thread;
    }
    return walk_or_guess();
}

std::vector<uint64_t> Process::walk_or_guess() {
    std::vector<uint64_t> addresses = walk();
    if (!addresses.empty() && !thread_.registers.contains(frame_pointer) && !is_whole(addresses))
        guess_missing_registers(addresses);
    return addresses;
}

// A call of a stub, or through a null or wild pointer, has left nothing but its return address.
void Process::return_from_frameless_call() {
#if defined(__x86_64__)
    thread_.program_counter = stack_word(thread_.stack_pointer).value_or(1) - 1;
    thread_.registers[stack_pointer] += sizeof(uint64_t);
#else
    thread_.program_counter = without_pointer_signature(thread_.registers[link_register]) - 1;
#endif
}

bool Process::is_whole(const std::vector<uint64_t>& addresses) const {
    const Module* last = addresses.empty() ? nullptr : module_at(addresses.back());
    if (ends_in_mpi_ && last != nullptr && last->is_mpi)
        return true;
    if (addresses.size() <= 2)
        return false;
#if defined(__x86_64__)
    // The rules for _start and for the start of a thread leave the return address undefined.
    if (last == nullptr)
        return false;
    Dwarf_Addr bias = 0;
    const UnwindingRule rule = unwinding_rule(last->handle, addresses.back(), bias);
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    dwarf_frame_register(rule.get(), instruction_pointer, room.data(), &operations, &count);
    return count == 0 && operations == room.data();
#else
    // A stack begins in the C library, or in the _start that calls it.
    return std::any_of(addresses.end() - 2, addresses.end(), [&](uint64_t address) {
        const Module* module = module_at(address);
        return module != nullptr && is_system_library(base_name(module->path));
    });
#endif
}

// Of a thread that was not stopped, only the stack pointer and the program counter are known.
#if defined(__x86_64__)
// False if the instruction that ends at `call_end` is a direct call of some other function.
bool Process::may_call(uint64_t call_end, uint64_t callee) {
    constexpr uint8_t direct_call = 0xe8;
    if (memory_.number_at<uint8_t>(call_end - 4) != direct_call)
        return true;
    const uint64_t target = call_end + 1 + memory_.number_at<int32_t>(call_end - 3).value_or(0);
    const auto function_at = [&](uint64_t address) -> uint64_t {
        const Module* module = module_at(address);
        GElf_Off offset = 0;
        GElf_Sym symbol{};
        const bool is_named =
            module != nullptr && dwfl_module_addrinfo(module->handle, address, &offset, &symbol,
                                                      nullptr, nullptr, nullptr) != nullptr;
        return is_named && offset < symbol.st_size ? address - offset : 0;
    };
    return function_at(target) == 0 || function_at(callee) == 0 || function_at(callee) == target;
}

// The frame pointer points at a saved frame pointer, just below a return address.
void Process::guess_missing_registers(std::vector<uint64_t>& addresses) {
    int tries_left = 64;
    for (uint64_t at = thread_.stack_pointer;
         tries_left > 0 && at + 2 * sizeof at <= thread_.stack_address + thread_.stack.size();
         at += sizeof at) {
        const uint64_t return_address = stack_word(at + sizeof at).value_or(0);
        if (module_at(return_address) == nullptr ||
            (!ends_in_mpi_ && !may_call(return_address - 1, addresses.back())))
            continue;
        --tries_left;
        thread_.registers[frame_pointer] = at;
        if (std::vector<uint64_t> guessed = walk(); is_whole(guessed))
            return addresses.swap(guessed);
    }
}
#else
// Both ABIs chain their frames. This follows the chain until the unwinding tables can take over.
// Nothing if no chain starts at `link`.
std::vector<uint64_t> Process::walk_from_link(uint64_t link, int& tries_left) {
    std::vector<uint64_t> addresses;
    for (; tries_left > 0; --tries_left) {
        const uint64_t callers_frame = stack_word(link).value_or(0);
#if defined(__aarch64__)
        const uint64_t return_address = stack_word(link + sizeof link).value_or(0);
#else
        const uint64_t return_address = stack_word(callers_frame + 2 * sizeof link).value_or(0);
#endif
        if (callers_frame <= link || module_at(return_address) == nullptr)
            break;
        thread_.registers = {{stack_pointer, callers_frame}, {frame_pointer, callers_frame}};
        thread_.program_counter = return_address - 1;
        if (const std::vector<uint64_t> rest = walk(); is_whole(rest)) {
            addresses.insert(addresses.end(), rest.begin(), rest.end());
            return addresses;
        }
        addresses.push_back(return_address - 1);
        link = callers_frame;
    }
    return {};
}

// A function whose address was only in the link register is lost, and stands as address 0.
void Process::guess_missing_registers(std::vector<uint64_t>& addresses) {
    int tries_left = 64;
    const uint64_t end = thread_.stack_address + thread_.stack.size();
    for (uint64_t at = thread_.stack_pointer; tries_left > 0 && at < end; at += sizeof at) {
        const std::vector<uint64_t> rest = walk_from_link(at, tries_left);
        if (rest.empty())
            continue;
        // The chain may start among the frames that are known already.
        const auto known = std::ranges::find(addresses, rest[0]);
        if (known == addresses.end() && addresses.size() == 1)
            addresses.push_back(0);
        else
            addresses.erase(known, addresses.end());
        addresses.insert(addresses.end(), rest.begin(), rest.end());
        return;
    }
}
#endif

std::vector<uint64_t> Process::walk() {
    struct Walk {
        Process& process;
        bool is_in_handler;
        bool restarts = false;
        std::vector<uint64_t> addresses;
    } state{*this, thread_.reraises_fault};
    const auto note_frame = [](Dwfl_Frame* frame, void* argument) -> int {
        auto& [process, is_in_handler, restarts, addresses] = *static_cast<Walk*>(argument);
        if (std::exchange(restarts, false))
            return DWARF_CB_OK; // it is noted already
        Dwarf_Addr address = 0;
        bool is_exact = false; // or else it is a return address, just after the call
        if (!dwfl_frame_pc(frame, &address, &is_exact))
            return DWARF_CB_ABORT;
        address -= is_exact ? 0 : 1;
        const Module* module = process.module_at(address);
        // The kernel's frame for a signal is exact, and so is the frame that it interrupted.
        if (is_exact && !addresses.empty() && std::exchange(is_in_handler, false)) {
            addresses.clear();
            return DWARF_CB_OK;
        }
        addresses.push_back(address);
        const bool is_enough = addresses.size() >= StackTree::most_frames ||
                               (process.ends_in_mpi_ && module != nullptr && module->is_mpi);
        process.start_.program_counter = address;
        restarts = !is_enough && has_lost_register(frame, process.start_.registers);
        return is_enough || restarts ? DWARF_CB_ABORT : DWARF_CB_OK;
    };
    start_ = {thread_.program_counter, thread_.registers};
    while (dwfl_getthread_frames(dwfl_.get(), pid_, note_frame, &state) == DWARF_CB_ABORT &&
           state.restarts) {
    }
    return std::move(state.addresses);
}

} // namespace jobshell::inspect
