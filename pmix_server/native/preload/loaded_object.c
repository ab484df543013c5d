#include "loaded_object.h"

#include <string.h>

static ElfW(Addr) dynamic_value(struct LoadedObject object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn)* entry = object.dynamic; entry != NULL && entry->d_tag != DT_NULL; ++entry)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// glibc adds the base to these entries where it may write to them.
static void* dynamic_table(struct LoadedObject object, ElfW(Sxword) tag) {
    const ElfW(Addr) address = dynamic_value(object, tag);
    return (void*)(address != 0 && address < object.base ? object.base + address : address);
}

struct SymbolRange {
    uint32_t first;
    uint32_t end;
};

// The symbols among which the name must be: one chain of the GNU hash table, or else all.
static struct SymbolRange candidates(struct LoadedObject object, const char* name) {
    const uint32_t* table = dynamic_table(object, DT_GNU_HASH);
    if (table == NULL) {
        const Elf_Symndx* old_table = dynamic_table(object, DT_HASH);
        return (struct SymbolRange){0, old_table != NULL ? old_table[1] : 0};
    }
    uint32_t hash = 5381;
    for (const char* letter = name; *letter != '\0'; ++letter)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t bucket_count = table[0];
    const uint32_t first_hashed = table[1];
    const uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t first = bucket_count != 0 ? buckets[hash % bucket_count] : 0;
    if (first == 0)
        return (struct SymbolRange){0, 0};
    uint32_t last = first;
    while ((buckets[bucket_count + last - first_hashed] & 1) == 0)
        ++last;
    return (struct SymbolRange){first, last + 1};
}

ElfW(Sym) * find_definition(struct LoadedObject object, const char* name) {
    ElfW(Sym)* symbols = dynamic_table(object, DT_SYMTAB);
    const char* names = dynamic_table(object, DT_STRTAB);
    const struct SymbolRange range = candidates(object, name);
    for (ElfW(Sym)* symbol = symbols + range.first; symbol != symbols + range.end; ++symbol)
        if (symbol->st_shndx != SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0)
            return symbol;
    return NULL;
}

int needs_library(struct LoadedObject object, const char* prefix) {
    const char* names = dynamic_table(object, DT_STRTAB);
    for (const ElfW(Dyn)* entry = object.dynamic; entry != NULL && entry->d_tag != DT_NULL; ++entry)
        if (entry->d_tag == DT_NEEDED && starts_with(names + entry->d_un.d_val, prefix))
            return 1;
    return 0;
}

void visit_references(struct LoadedObject object, VisitReference* visit, void* context) {
    const ElfW(Sym)* symbols = dynamic_table(object, DT_SYMTAB);
    const char* names = dynamic_table(object, DT_STRTAB);
    const ElfW(Sxword) tags[2][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (int table = 0; table < 2; ++table) {
        const ElfW(Rela)* relocations = dynamic_table(object, tags[table][0]);
        const size_t count = dynamic_value(object, tags[table][1]) / sizeof *relocations;
        for (size_t index = 0; index < count; ++index) {
            const ElfW(Sym)* symbol = symbols + ELF64_R_SYM(relocations[index].r_info);
            if (symbol != symbols)
                visit(names + symbol->st_name, symbol,
                      (ElfW(Addr)*)(object.base + relocations[index].r_offset), context);
        }
    }
}

const char* file_name(const char* path) {
    const char* slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

int starts_with(const char* text, const char* prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
