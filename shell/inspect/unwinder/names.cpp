#include "shell/inspect/unwinder/names.hpp"

#include "support/text.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace jobshell::inspect {
namespace {

bool drop_prefix(std::string& text, std::string_view prefix) {
    const bool has_it = text.starts_with(prefix) && text.size() > prefix.size();
    if (has_it)
        text.erase(0, prefix.size());
    return has_it;
}

// A procedure of a module, as GNU's, IBM's, Intel's and LLVM's compilers spell it.
std::string fortran_name(std::string name, bool may_be_fortran) {
    if (name == "MAIN__" || name == "MAIN_" || name == "_QQmain")
        return "MAIN";
    for (const char* separator : {"_MOD_", "_NMOD_"})
        if (name.find(separator) != std::string::npos && drop_prefix(name, "__"))
            return replaced(name, separator, "::");
    if (drop_prefix(name, "_QM"))
        return replaced(replaced(name, "P", "::"), "F", "::");
    const bool has_module = name.find("_mp_") != std::string::npos;
    if ((may_be_fortran || has_module) && name.ends_with('_') && !name.starts_with('_') &&
        name == lower_case(name))
        return replaced(name.substr(0, name.size() - 1), "_mp_", "::");
    return name;
}

// Where the bracket opens that closes at `at`.
size_t opening_bracket(const std::string& text, size_t at, char opens, char closes) {
    for (int depth = 0; at != std::string::npos; --at) {
        depth += static_cast<int>(text[at] == closes) - static_cast<int>(text[at] == opens);
        if (depth == 0)
            break;
    }
    return at;
}

} // namespace

std::string readable_name(std::string symbol, bool may_be_fortran) {
    symbol.resize(std::min(symbol.size(), symbol.find_first_of(".@", 1))); // .isra.0, @@GLIBC_2.2.5
    if (symbol.starts_with("_Z")) {
        const std::unique_ptr<char, void (*)(void*)> demangled(
            abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
        return demangled ? demangled.get() : symbol;
    }
    if (symbol.starts_with("PMPI_") || symbol.starts_with("PMPIX_") || symbol.starts_with("pmpi_"))
        symbol.erase(0, 1);
    return fortran_name(symbol, may_be_fortran);
}

std::string system_call_name(std::string symbol) {
    symbol = readable_name(symbol, false);
    if (symbol.starts_with("__libc_start"))
        return symbol;
    for (const char* prefix : {"__GI_", "__libc_", "_IO_", "__"})
        drop_prefix(symbol, prefix);
    return symbol == "gsignal" ? "raise" : replaced(symbol, "_nocancel", "");
}

std::string without_signature(const std::string& name) {
    const size_t closes = name.rfind(')');
    if (closes == std::string::npos || name.find_first_of(":}+", closes) != std::string::npos)
        return name;
    std::string bare = name.substr(0, opening_bracket(name, closes, '(', ')'));
    // Only a template's name has its result's type in front.
    if (bare.ends_with('>') && bare.find("operator") == std::string::npos) {
        for (size_t at = bare.size() - 1; at < bare.size(); --at) {
            if (bare[at] == ' ')
                return bare.substr(at + 1);
            if (bare[at] == '>' || bare[at] == ')')
                at = opening_bracket(bare, at, bare[at] == '>' ? '<' : '(', bare[at]);
            if (at == std::string::npos)
                break;
        }
    }
    return bare.empty() ? name : bare;
}

} // namespace jobshell::inspect
