// Reads the symbols of a program or library in this process, without asking the loader.
#pragma once

#include <link.h>

struct LoadedObject {
    ElfW(Addr) base;
    const ElfW(Dyn) * dynamic;
};

// Null unless the object itself defines the symbol.
ElfW(Sym) * find_definition(struct LoadedObject object, const char* name);

// Whether it has a DT_NEEDED entry with this prefix.
int needs_library(struct LoadedObject object, const char* prefix);

// `slot` is where the loader writes the symbol's address.
typedef void VisitReference(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot,
                            void* context);
void visit_references(struct LoadedObject object, VisitReference* visit, void* context);

const char* file_name(const char* path);
int starts_with(const char* text, const char* prefix);
