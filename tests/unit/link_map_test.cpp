#include "harness/sandbox.hpp"
#include "personalities/libraries/link_map.hpp"
#include "personalities/mpis/mpitrampoline.hpp"
#include "personalities/program.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>
#include <random>

using namespace jobshell;
using namespace jobshell::test;
namespace fs = std::filesystem;

namespace {

using Tags = std::vector<std::pair<int64_t, std::string>>;

// The least that the loader will list: one segment, with no code.
std::string elf_image(const Tags& tags, bool is_program) {
    struct {
        Elf64_Ehdr header;
        std::array<Elf64_Phdr, 4> segments;
        std::array<Elf64_Dyn, 24> dynamic;
        Elf64_Sym no_symbol;
    } start{};
    static const std::string model = read_file("/bin/true", 1 << 24);
    static const std::string interpreter = read_elf("/bin/true").value_or(ElfFile{}).interpreter;
    std::string strings = interpreter + '\0';
    size_t count = 0;
    for (const auto& [tag, text] : tags) {
        start.dynamic.at(count++) = {tag, {strings.size()}};
        strings += text + '\0';
    }
    using Start = decltype(start);
    start.dynamic.at(count++) = {DT_STRTAB, {sizeof start}};
    start.dynamic.at(count++) = {DT_STRSZ, {strings.size()}};
    start.dynamic.at(count++) = {DT_SYMTAB, {offsetof(Start, no_symbol)}};

    const auto segment = [](uint32_t type, uint64_t at, uint64_t size) {
        return Elf64_Phdr{type, PF_R | PF_W, at, at, at, size, size, type == PT_LOAD ? 65536U : 8U};
    };
    start.segments = {
        segment(PT_PHDR, offsetof(Start, segments), sizeof start.segments),
        segment(is_program ? PT_INTERP : PT_NULL, sizeof start, interpreter.size() + 1),
        segment(PT_LOAD, 0, sizeof start + strings.size()),
        segment(PT_DYNAMIC, offsetof(Start, dynamic), sizeof start.dynamic)};
    std::memcpy(&start.header, model.data(), sizeof start.header);
    start.header.e_type = ET_DYN;
    start.header.e_entry = 1;
    start.header.e_phoff = offsetof(Start, segments);
    start.header.e_phnum = start.segments.size();
    start.header.e_shoff = start.header.e_shnum = start.header.e_shstrndx = 0;
    return std::string(reinterpret_cast<const char*>(&start), sizeof start) + strings;
}

using Resolved = std::set<std::string>; // real paths, and "NAME not found"

Resolved by_us(const std::string& program, const Sandbox& box) {
    Resolved resolved;
    const LinkMap links(program, box.environment, box.path());
    for (const Library& library : links.libraries())
        if (library.loaded_by != nullptr && library.name != links.program().elf.interpreter)
            resolved.insert(library.path.empty() ? library.name + " not found"
                                                 : fs::canonical(library.path).native());
    return resolved;
}

Resolved by_loader(const Result& listing, const Sandbox& box) {
    REQUIRE(listing.status == 0);
    Resolved resolved;
    for (const std::string& line : lines(listing.out)) {
        const Words words = split(line.substr(1), ' ');
        if (line.ends_with("not found"))
            resolved.insert(words[0] + " not found");
        else if (words[0].starts_with("lib"))
            resolved.insert(fs::canonical(fs::path(box.path()) / words[words.size() - 2]));
    }
    return resolved;
}

// Scatters copies of six libraries, each with dependencies and search paths of its own.
std::string random_installation(Sandbox& box, const std::string& top, std::mt19937& random) {
    const Words folders{"a", "b", "c", "a/glibc-hwcaps/x86-64-v2", system_lib()};
    const Words entries{box.path(top + "/a"), top + "/b",        "$ORIGIN",      "${ORIGIN}/../c",
                        "$ORIGIN/../a/.",     "$ORIGIN/../$LIB", "/nonexistent", ""};
    const auto search_path = [&] {
        Words list(1 + random() % 3);
        std::ranges::generate(list, [&] { return entries[random() % entries.size()]; });
        return join(list, ":");
    };
    const auto name = [](unsigned number) { return "libr" + std::to_string(number) + ".so"; };
    const auto tags_above = [&](unsigned number) {
        Tags tags;
        for (unsigned other = 6; other > number; --other)
            if (random() % 2 == 0 || (number == 0 && other == 1))
                tags.emplace_back(DT_NEEDED, name(other));
        for (const int64_t tag : {DT_RPATH, DT_RUNPATH})
            if (random() % 2 == 0)
                tags.emplace_back(tag, search_path());
        return tags;
    };
    for (unsigned number = 1; number <= 6; ++number) {
        for (const std::string& folder : folders) {
            Tags tags = tags_above(number);
            tags.emplace_back(DT_SONAME, name(number));
            std::string image = elf_image(tags, false);
            if (random() % 10 == 0)
                image[EI_CLASS] = ELFCLASS32;
            if (random() % 4 != 0)
                box.write(fs::path(top) / folder / name(number), image);
        }
    }
    box.environment["LD_LIBRARY_PATH"] = random() % 3 == 0 ? "" : search_path();
    const std::string program = box.write(top + "/bin/app", elf_image(tags_above(0), true));
    chmod(program.c_str(), 0755);
    fs::create_symlink(program, box.path(top + "/link")); // $ORIGIN must follow it
    return box.path(top + "/link");
}

int status_of_lookup(const std::string& name, const std::string& path, const Sandbox& box) {
    try {
        find_program(name, path, box.path());
        return 0;
    } catch (const Error& error) {
        return error.status();
    }
}

} // namespace

TEST_CASE("the resolver agrees with ldd on real programs") {
    Sandbox box;
    Words programs{program("rpath_app"), program("runpath_app"), program("neither_app")};
    for (const Mpi& each : all_mpis())
        programs.push_back(each.program());
    for (const std::string& path : {std::string(), program("prefixes/other/lib")}) {
        box.environment["LD_LIBRARY_PATH"] = path;
        for (const std::string& file : programs)
            CHECK(by_us(file, box) == by_loader(box.run({"ldd", file}), box));
    }
}

TEST_CASE("the resolver agrees with the loader on random installations") {
    Sandbox box;
    std::mt19937 random(4);
    for (int round = 0; round < 150; ++round) {
        const std::string app = random_installation(box, "r" + std::to_string(round), random);
        const Result listing = box.run({"env", "LD_TRACE_LOADED_OBJECTS=1", app});
        const Resolved expected = by_loader(listing, box);
        const Resolved ours = by_us(app, box);
        // After a miss the program does not start, and a listing goes on differently.
        const auto is_miss = [](const std::string& text) { return text.ends_with("not found"); };
        if (std::ranges::any_of(expected, is_miss))
            REQUIRE(std::ranges::any_of(ours, is_miss));
        else
            REQUIRE(ours == expected);
    }
}

TEST_CASE("the resolver names the rule that found a library") {
    const Environment other{{"LD_LIBRARY_PATH", program("prefixes/other/lib")}};
    const auto rule = [](const char* name, const Environment& environment) {
        return rule_name(LinkMap(program(name), environment, "/").find("libmpi.so.40")->rule);
    };
    CHECK(rule("rpath_app", other) == "DT_RPATH");
    CHECK(rule("runpath_app", other) == "LD_LIBRARY_PATH");
    CHECK(rule("runpath_app", {}) == "DT_RUNPATH");
    CHECK(rule("neither_app", {}) == "ld.so.cache");
    CHECK(rule("rpath_app",
               {{"LD_PRELOAD", "absent.so " + program("prefixes/other/lib/libmpi.so")}}) ==
          "LD_PRELOAD");
}

TEST_CASE("damaged programs and caches are passed over") {
    Sandbox box;
    const std::string sound = read_file(program("rpath_app"), 1 << 24);
    const std::string cache = read_file("/etc/ld.so.cache", 1 << 24);
    std::mt19937 random(5);
    const auto damaged = [&](std::string bytes) {
        for (int count = 0; count < 20; ++count) // mostly in the tables, which are at the two ends
            bytes[(bytes.size() + random() % 4096 - 2048) % bytes.size()] =
                static_cast<char>(random());
        return box.write("file", bytes.substr(0, random() % (2 * bytes.size())));
    };
    std::set<bool> found_mpi;
    for (int round = 0; round < 500; ++round) {
        const std::string file = damaged(sound);
        found_mpi.insert(LinkMap(file, {}, "/").find("libmpi.so.40") != nullptr);
        dynamic_symbols(file, {""});
        LoaderCache(damaged(cache)).paths_of("libc.so.6");
    }
    CHECK(found_mpi.size() == 2);
    CHECK_FALSE(LoaderCache().paths_of("libc.so.6").empty());

    mkfifo(box.path("fifo").c_str(), 0755);
    for (const std::string& file : {box.path("fifo"), box.path(), box.write("empty", "")})
        CHECK(LinkMap(file, {}, "/").libraries().size() == 1);
}

TEST_CASE("libraries that need each other are loaded once") {
    Sandbox box;
    box.write("liba.so", elf_image({{DT_NEEDED, "libb.so"}}, false));
    box.write("libb.so", elf_image({{DT_NEEDED, "./liba.so"}}, false));
    const std::string app =
        box.write("app", elf_image({{DT_NEEDED, "liba.so"}, {DT_RPATH, "$ORIGIN"}}, true));
    CHECK(by_us(app, box) == Resolved{box.path("liba.so"), box.path("libb.so")});
}

TEST_CASE("MPItrampoline preloads what the loader would not find, dependencies first") {
    const Sandbox box;
    const auto library = [&](const std::string& name, const Tags& tags) {
        return box.write(name, elf_image(tags, false));
    };
    const std::string wrapper = library("libwrapper.so", {{DT_NEEDED, "libmpi.so"}});
    const std::string mpi = library("hidden/libmpi.so", {{DT_RPATH, "$ORIGIN"},
                                                         {DT_NEEDED, "libown.so"},
                                                         {DT_NEEDED, "libboth.so"},
                                                         {DT_NEEDED, "libc.so.6"}});
    library("hidden/libown.so", {{DT_NEEDED, "libboth.so"}});
    const std::string both = library("hidden/libboth.so", {{DT_NEEDED, "libdeep.so"}});
    const std::string deep = library("other/libdeep.so", {});

    Options options;
    options.mpitrampoline_path = box.path("hidden") + ":" + box.path("other");
    LinkMap links("/bin/true", {}, "/");
    CHECK(mpitrampoline::open_wrapper(options, {{"MPITRAMPOLINE_LIB", wrapper}}, links) ==
          Words{deep, both, mpi});
}

TEST_CASE("a program is looked up as execvp would, and then in the directory") {
    Sandbox box;
    box.write("plain/tool", "");
    box.write("folders/tool/file", "");
    const std::string tool = box.script("tools/tool", "");
    const std::string here = box.script("here", "");
    CHECK(find_program("tool", "plain:folders:tools", box.path()) == tool);
    CHECK(find_program("./tools/tool", "", box.path()) == tool);
    CHECK(find_program("here", "/nonexistent", box.path()) == here);
    CHECK(find_program("sh", std::nullopt, box.path()) == "/bin/sh");
    CHECK(status_of_lookup("tool", "plain", box) == 126);
    CHECK(status_of_lookup("plain/tool", "", box) == 126);
    CHECK(status_of_lookup("./plain", "", box) == 126);
    CHECK(status_of_lookup("tool", "folders", box) == 127);
    CHECK(status_of_lookup("./absent", "", box) == 127);
    CHECK(status_of_lookup("", "tools", box) == 127);
}
