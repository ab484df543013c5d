#include "personalities/libraries/elf_file.hpp"

#include "support/fd.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <memory>

namespace jobshell {
namespace {

constexpr size_t max_dynamic_entries = 4096;
constexpr size_t max_string_bytes = 1 << 17;

struct OpenElf {
    explicit OpenElf(const std::string& path)
        : fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) { // a FIFO must not hold us up
        if (!fd || fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode))
            return;
        elf_version(EV_CURRENT);
        elf.reset(elf_begin(fd.get(), ELF_C_READ_MMAP, nullptr));
        if (gelf_getehdr(elf.get(), &header) == nullptr)
            elf.reset();
    }

    Fd fd;
    struct stat status {};
    GElf_Ehdr header{};
    std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, elf_end};
};

std::string_view bytes_of(const Elf_Data* data) {
    if (data == nullptr || data->d_buf == nullptr)
        return {};
    return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::optional<std::string_view> string_at(std::string_view strings, uint64_t offset) {
    if (offset >= strings.size())
        return std::nullopt;
    const std::string_view rest = strings.substr(offset, max_string_bytes);
    const size_t end = rest.find('\0');
    return end == std::string_view::npos ? std::nullopt : std::optional(rest.substr(0, end));
}

// Like the loader, this goes by segments: section headers may have been stripped.
class Segments {
public:
    explicit Segments(const OpenElf& file) : elf_(file.elf.get()) {
        GElf_Phdr segment;
        for (int index = 0; index < file.header.e_phnum && gelf_getphdr(elf_, index, &segment);
             ++index)
            segments_.push_back(segment);
    }

    bool has(uint32_t type) const { return first(type) != segments_.end(); }

    Elf_Data* contents(uint32_t type, Elf_Type as) const {
        return has(type) ? chunk(first(type)->p_offset, first(type)->p_filesz, as) : nullptr;
    }

    std::string_view bytes_at(uint64_t address, uint64_t size) const {
        for (const GElf_Phdr& segment : segments_)
            if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
                return bytes_of(
                    chunk(segment.p_offset + address - segment.p_vaddr, size, ELF_T_BYTE));
        return {};
    }

private:
    std::vector<GElf_Phdr>::const_iterator first(uint32_t type) const {
        return std::ranges::find(segments_, type, &GElf_Phdr::p_type);
    }
    Elf_Data* chunk(uint64_t offset, uint64_t size, Elf_Type as) const {
        return elf_getdata_rawchunk(elf_, static_cast<int64_t>(offset), size, as);
    }

    Elf* elf_;
    std::vector<GElf_Phdr> segments_;
};

std::vector<GElf_Dyn> dynamic_entries(Elf_Data* data) {
    std::vector<GElf_Dyn> entries;
    GElf_Dyn entry;
    while (entries.size() < max_dynamic_entries &&
           gelf_getdyn(data, static_cast<int>(entries.size()), &entry) && entry.d_tag != DT_NULL)
        entries.push_back(entry);
    return entries;
}

bool read_dynamic(const Segments& segments, ElfFile& file) {
    const std::vector<GElf_Dyn> entries = dynamic_entries(segments.contents(PT_DYNAMIC, ELF_T_DYN));
    const auto value_of = [&](int64_t tag) -> uint64_t {
        const auto entry = std::ranges::find(entries, tag, &GElf_Dyn::d_tag);
        return entry == entries.end() ? 0 : entry->d_un.d_val;
    };
    const std::string_view strings = segments.bytes_at(value_of(DT_STRTAB), value_of(DT_STRSZ));
    file.uses_system_directories = (value_of(DT_FLAGS_1) & DF_1_NODEFLIB) == 0;

    for (const auto& [tag, value] : entries) {
        if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH)
            continue;
        const std::optional<std::string_view> text = string_at(strings, value.d_val);
        if (!text || (tag == DT_NEEDED && text->size() >= PATH_MAX))
            return false;
        if (tag == DT_NEEDED)
            file.needed.emplace_back(*text);
        else if (tag == DT_SONAME)
            file.soname = *text;
        else
            (tag == DT_RPATH ? file.rpath : file.runpath) = *text;
    }
    if (file.runpath)
        file.rpath.reset();
    return !entries.empty();
}

} // namespace

std::optional<ElfFile> read_elf(const std::string& path) {
    const OpenElf opened(path);
    if (!opened.elf)
        return std::nullopt;
    const Segments segments(opened);
    ElfFile file{.identity = {opened.status.st_dev, opened.status.st_ino},
                 .architecture = {opened.header.e_ident[EI_CLASS], opened.header.e_machine}};
    file.interpreter =
        string_at(bytes_of(segments.contents(PT_INTERP, ELF_T_BYTE)), 0).value_or("");
    if (!segments.has(PT_LOAD) || (segments.has(PT_DYNAMIC) && !read_dynamic(segments, file)))
        return std::nullopt;
    return file;
}

std::vector<Symbol> dynamic_symbols(const std::string& path,
                                    const std::vector<std::string_view>& prefixes) {
    const OpenElf opened(path);
    Elf* elf = opened.elf.get();
    Elf_Scn* section = elf_nextscn(elf, nullptr);
    GElf_Shdr header{};
    while (gelf_getshdr(section, &header) != nullptr && header.sh_type != SHT_DYNSYM)
        section = elf_nextscn(elf, section);
    if (header.sh_type != SHT_DYNSYM)
        return {};

    Elf_Data* table = elf_getdata(section, nullptr);
    const std::string_view strings =
        bytes_of(elf_getdata(elf_getscn(elf, header.sh_link), nullptr));
    std::vector<Symbol> symbols;
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
        const std::string_view rest =
            strings.substr(std::min<size_t>(symbol.st_name, strings.size()));
        for (const std::string_view prefix : prefixes)
            if (rest.starts_with(prefix))
                symbols.push_back(
                    {std::string(string_at(rest, 0).value_or("")), symbol.st_shndx != SHN_UNDEF});
    }
    return symbols;
}

bool defines_symbol(const std::string& path, std::string_view prefix) {
    return std::ranges::any_of(dynamic_symbols(path, {prefix}), &Symbol::defined);
}

} // namespace jobshell
