#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

// What the loader reads in a program or a library.
struct ElfFile {
    std::pair<uint64_t, uint64_t> identity; // device and inode
    std::pair<int, int> architecture;       // class and machine
    std::string interpreter;                // empty for a static program
    std::string soname;
    std::vector<std::string> needed;
    std::optional<std::string> rpath;
    std::optional<std::string> runpath;
    bool uses_system_directories = true;
};

// Nothing for a file that is missing, unreadable, not ELF or damaged.
std::optional<ElfFile> read_elf(const std::string& path);

struct Symbol {
    std::string name;
    bool defined;
};

// The file's dynamic symbols that begin with one of `prefixes`.
std::vector<Symbol> dynamic_symbols(const std::string& path,
                                    const std::vector<std::string_view>& prefixes);
bool defines_symbol(const std::string& path, std::string_view prefix);

} // namespace jobshell
