#include "shell/inspect/unwinder/process.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <utility>

namespace jobshell::inspect {
namespace {

constexpr std::string_view vdso = "[vdso]";

struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    std::string path;
    bool has_code = false;
};

// Each file that has code, from its first page to its last. Most of an MPI process's are data.
std::vector<Mapping> mappings_of(pid_t pid) {
    std::vector<Mapping> mappings;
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
    std::erase_if(mappings, [](const Mapping& mapping) { return !mapping.has_code; });
    return mappings;
}

// Every process of a machine has the same one, and another's memory may be closed to us.
Elf* own_vdso() {
    auto* image = reinterpret_cast<char*>(getauxval(AT_SYSINFO_EHDR));
    if (image == nullptr)
        return nullptr;
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(image);
    static std::string copy(image, header->e_shoff + size_t{header->e_shnum} * header->e_shentsize);
    return elf_memory(copy.data(), copy.size());
}

// The C library's is slow to load, and names only frames that are folded away.
int find_debuginfo(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                   const char* file, const char* link, GElf_Word checksum, char** found) {
    if (is_system_library(base_name(name)))
        return -1;
    return dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found);
}

// libdw's view of a snapshot: a process with one thread.
const Dwfl_Thread_Callbacks snapshot_callbacks{
    .next_thread = [](Dwfl*, void* snapshot, void** thread) -> pid_t {
        return std::exchange(*thread, snapshot) == nullptr ? static_cast<Snapshot*>(snapshot)->pid
                                                           : 0;
    },
    .memory_read =
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* argument) {
            const auto& snapshot = *static_cast<const Snapshot*>(argument);
            const uint64_t offset = address - snapshot.memory_address;
            if (offset < snapshot.memory.size() &&
                snapshot.memory.size() - offset >= sizeof *word) {
                std::memcpy(word, snapshot.memory.data() + offset, sizeof *word);
                return true;
            }
            // Frames so far out have hardly changed since.
            const iovec here{word, sizeof *word};
            const iovec there{reinterpret_cast<void*>(address), sizeof *word};
            return process_vm_readv(snapshot.pid, &here, 1, &there, 1, 0) > 0;
        },
    .set_initial_registers =
        [](Dwfl_Thread* thread, void* argument) {
            const auto& snapshot = *static_cast<const Snapshot*>(argument);
            for (const auto& [number, value] : snapshot.registers)
                dwfl_thread_state_registers(thread, static_cast<int>(number), 1, &value);
            dwfl_thread_state_register_pc(thread, snapshot.program_counter);
            return true;
        },
};

} // namespace

bool is_system_library(std::string_view name) {
    for (const char* start : {"libc.", "libc-", "libpthread", "librt.", "librt-", "libdl.",
                              "libdl-", "libm.", "libm-", "ld-", "ld64.", "[vdso]"})
        if (name.starts_with(start))
            return true;
    return false;
}

Process::Process(pid_t pid) : pid_(pid), dwfl_(nullptr, dwfl_end) {
    static const Dwfl_Callbacks callbacks{.find_elf = find_elf, .find_debuginfo = find_debuginfo};
    dwfl_.reset(dwfl_begin(&callbacks));
    std::error_code gone;
    program_ = std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/exe", gone);
    for (const Mapping& mapping : mappings_of(pid)) {
        void** data = nullptr;
        if (dwfl_module_info(
                dwfl_report_module(dwfl_.get(), mapping.path.c_str(), mapping.start, mapping.end),
                &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) != nullptr)
            *data = this;
        for (const char* runtime :
             {"/libgfortran", "/libifcore", "/libxlf", "/libflang", "/libnvf."})
            has_fortran_ |= mapping.path.find(runtime) != std::string::npos;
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

std::vector<uint64_t> Process::unwind(const Snapshot& snapshot) {
    std::vector<uint64_t> addresses;
    const auto note_frame = [](Dwfl_Frame* frame, void* argument) -> int {
        auto& found = *static_cast<std::vector<uint64_t>*>(argument);
        Dwarf_Addr address = 0;
        bool is_exact = false; // or else it is a return address, just after the call
        if (!dwfl_frame_pc(frame, &address, &is_exact))
            return DWARF_CB_ABORT;
        found.push_back(is_exact ? address : address - 1);
        return found.size() < StackTree::most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
    };
    if (dwfl_attach_state(dwfl_.get(), nullptr, pid_, &snapshot_callbacks,
                          const_cast<Snapshot*>(&snapshot)))
        dwfl_getthread_frames(dwfl_.get(), pid_, note_frame, &addresses);
    return addresses;
}

Dwfl_Module* Process::module_at(uint64_t address) const {
    Dwfl_Module* module = dwfl_addrmodule(dwfl_.get(), address);
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    dwfl_module_info(module, nullptr, &start, &end, nullptr, nullptr, nullptr, nullptr);
    return address >= start && address < end ? module : nullptr;
}

} // namespace jobshell::inspect
