#include "shell/inspect/unwinder/python_finder.hpp"

namespace jobshell::inspect {

std::optional<PythonInterpreter> PythonFinder::find(Process& process) {
    // A program may hold copies of a libpython's variables, but not its functions.
    for (const Process::Module& module : process.modules()) {
        if (module.path != process.program() && !base_name(module.path).starts_with("libpython"))
            continue;
        const auto [file, is_new] = files_.try_emplace({module.path, module.end - module.start});
        Offsets& offsets = file->second;
        for (int index = is_new ? dwfl_module_getsymtab(module.handle) - 1 : 0; index > 0;
             --index) {
            GElf_Sym symbol{};
            GElf_Addr address = 0;
            const char* name = dwfl_module_getsym_info(module.handle, index, &symbol, &address,
                                                       nullptr, nullptr, nullptr);
            if (name != nullptr && symbol.st_shndx != SHN_UNDEF &&
                starts_with_any(name, {"_PyRuntime", "Py_", "PyFrame_GetCode"}))
                offsets[name] = address - module.start;
        }
        if (!offsets.contains("Py_IsInitialized"))
            continue;
        PythonInterpreter python{base_name(module.path)};
        if (offsets.contains("_PyRuntime"))
            python.runtime = module.start + offsets["_PyRuntime"];
        // Py_Version exists from 3.11 on. Older versions are recognised by the symbols that each
        // added.
        if (offsets.contains("Py_Version"))
            python.minor_version = process.memory()
                                       .number_at<uint8_t>(module.start + offsets["Py_Version"] + 2)
                                       .value_or(0);
        else if (offsets.contains("PyFrame_GetCode"))
            python.minor_version = offsets.contains("Py_NewRef") ? 10 : 9;
        return python;
    }
    return std::nullopt;
}

} // namespace jobshell::inspect
