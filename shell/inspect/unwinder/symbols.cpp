#include "shell/inspect/unwinder/symbols.hpp"

#include "shell/inspect/unwinder/names.hpp"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

namespace jobshell::inspect {
namespace {

constexpr size_t longest_name = 2000;

// Clang writes no index of addresses, so the units may have to be searched.
Dwarf_Die* unit_at(Dwfl_Module* module, uint64_t address, Dwarf_Addr& bias) {
    Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
    if (unit != nullptr && dwarf_haspc(unit, address - bias) > 0)
        return unit;
    for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;)
        if (dwarf_haspc(unit, address - bias) > 0)
            break;
    return unit;
}

// libdw's own search looks into no namespace or Fortran module. This finds the functions that
// have been inlined at an address, outermost first.
bool find_inlined(Dwarf_Die* scope, uint64_t address, std::vector<Dwarf_Die>& inlined) {
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_namespace || tag == DW_TAG_module) {
            if (find_inlined(&child, address, inlined))
                return true;
        } else if (dwarf_haspc(&child, address) > 0) {
            if (tag == DW_TAG_inlined_subroutine)
                inlined.push_back(child);
            find_inlined(&child, address, inlined);
            return true;
        }
    }
    return false;
}

std::string inlined_name(Dwarf_Die* function, bool is_fortran) {
    Dwarf_Attribute attribute;
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name})
        if (const char* text = dwarf_formstring(dwarf_attr_integrate(function, name, &attribute)))
            return readable_name(text, is_fortran);
    return "??";
}

Dwarf_Word number_of(Dwarf_Die* entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

void locate(Frame& frame, const char* path, uint64_t line) {
    frame.file = path != nullptr && line != 0 ? base_name(path) : "";
    frame.line = frame.file.empty() ? 0 : line;
}

// Splits `call` into the functions that were inlined at the address, innermost first.
std::vector<Call> with_sources(Call call, Dwfl_Module* module, uint64_t address, bool is_fortran) {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = unit_at(module, address, bias);
    if (unit == nullptr)
        return {call};
    std::vector<Dwarf_Die> inlined;
    find_inlined(unit, address - bias, inlined);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);

    std::vector<Call> calls;
    for (Dwarf_Die& callee : inlined) {
        locate(call.frame,
               dwarf_filesrc(files, number_of(&callee, DW_AT_call_file), nullptr, nullptr),
               number_of(&callee, DW_AT_call_line));
        calls.push_back(call);
        call.frame.function = inlined_name(&callee, is_fortran).substr(0, longest_name);
        call.has_symbol = true;
    }
    Dwarf_Line* line = dwarf_getsrc_die(unit, address - bias);
    int number = 0;
    dwarf_lineno(line, &number);
    locate(call.frame, dwarf_linesrc(line, nullptr, nullptr), number);
    calls.push_back(call);
    std::reverse(calls.begin(), calls.end());
    return calls;
}

// The start of the stretch of code that one unwinding rule covers, which is mostly a function's
// body.
uint64_t start_of_body(Dwfl_Module* module, uint64_t address) {
    Dwarf_Addr bias = 0;
    const UnwindingRule rule = unwinding_rule(module, address, bias);
    if (!rule)
        return address;
    Dwarf_Addr start = 0;
    dwarf_frame_info(rule.get(), &start, nullptr, nullptr);
    return start + bias;
}

// "python3.13t" or "libpython3.9.so.1.0", a compiled module of the standard library, or the library
// through which ctypes calls.
bool is_part_of_cpython(const std::string& path, const std::string& name) {
    return name.substr(0, name.find_last_not_of("0123456789.td") + 1).ends_with("python") ||
           starts_with_any(name, {"libpython", "libffi"}) ||
           path.find("/lib-dynload/") != std::string::npos;
}

Call::In kind_of_file(const Process& process, const std::string& path, const std::string& name) {
    if (is_part_of_cpython(path, name))
        return Call::In::interpreter;
    if (path == process.program())
        return Call::In::program;
    if (is_mpi_library(path))
        return Call::In::mpi_library;
    if (starts_with_any(name,
                        {"libgomp", "libomp.", "libomp-", "libiomp5", "libnvomp", "libxlsmp"}))
        return Call::In::openmp_runtime;
    return is_system_library(name) ? Call::In::system_library : Call::In::library;
}

std::vector<Call> look_up(const Process& process, Dwfl_Module* module, const std::string& path,
                          uint64_t address) {
    Call call;
    call.frame.library = replaced(base_name(path), " (deleted)", "");
    call.in = kind_of_file(process, path, call.frame.library);
    const bool is_users = call.in == Call::In::program || call.in == Call::In::library;

    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name =
        dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
    // In a stripped file, the nearest symbol may be some other function's.
    call.has_symbol = name != nullptr && offset < symbol.st_size;
    Dwarf_Addr bias = 0;
    if (dwfl_module_getelf(module, &bias) == nullptr)
        dwfl_module_info(module, nullptr, &bias, nullptr, nullptr, nullptr, nullptr, nullptr);
    if (!call.has_symbol)
        call.frame.function = fmt::format("{}+{:#x}", call.frame.library, address - bias);
    else if (call.in == Call::In::system_library)
        call.frame.function = system_call_name(name);
    else
        call.frame.function =
            readable_name(name, is_users && process.has_fortran()).substr(0, longest_name);
    if (call.in == Call::In::mpi_library && call.frame.function == "raise") // the crash handler's
        call.in = Call::In::system_library;
    return is_users ? with_sources(call, module, address, process.has_fortran())
                    : std::vector{call};
}

} // namespace

std::vector<Call> Symbols::calls_at(const std::shared_ptr<Process>& process,
                                    const std::vector<uint64_t>& addresses) {
    std::vector<Call> calls;
    for (const uint64_t address : addresses) {
        const Process::Module* module = process->module_at(address);
        if (module == nullptr) { // generated code, or a broken stack
            calls.emplace_back().frame.function = "??";
            continue;
        }
        File& file = files_
                         .try_emplace({module->path, module->end - module->start},
                                      File{process, module->handle, module->start})
                         .first->second;
        const auto calls_there = [&](uint64_t place) -> const std::vector<Call>& {
            std::vector<Call>& known = file.calls[place];
            if (known.empty())
                known = look_up(*file.first_user, file.module, module->path, place);
            return known;
        };
        uint64_t place = address - module->start + file.start;
        // Use the function's start, or ranks that are busy in one stripped function would each show
        // a different offset.
        if (calls.empty() && !calls_there(place).front().has_symbol)
            place = start_of_body(file.module, place);
        const std::vector<Call>& here = calls_there(place);
        calls.insert(calls.end(), here.begin(), here.end());
    }
    std::reverse(calls.begin(), calls.end());
    return calls;
}

} // namespace jobshell::inspect
