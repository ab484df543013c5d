// dlsym on a library's handle (PAMI) and RTLD_DEEPBIND (MPItrampoline) both bypass a preload. So
// once a libpmix is loaded, we patch this process's copy of its symbol table to point at our calls.

#include "preload.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct LoadedObject loaded_object(const struct dl_phdr_info* object) {
    struct LoadedObject loaded = {object->dlpi_addr, NULL};
    for (int index = 0; index < object->dlpi_phnum; ++index)
        if (object->dlpi_phdr[index].p_type == PT_DYNAMIC)
            loaded.dynamic = (const void*)(object->dlpi_addr + object->dlpi_phdr[index].p_vaddr);
    return loaded;
}

static const ElfW(Phdr) *
    segment_at(const struct dl_phdr_info* object, ElfW(Word) type, const void* address) {
    const ElfW(Addr) offset = (ElfW(Addr))address - object->dlpi_addr;
    for (int index = 0; index < object->dlpi_phnum; ++index) {
        const ElfW(Phdr)* segment = &object->dlpi_phdr[index];
        if (segment->p_type == type && offset - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

bool has_address(const struct dl_phdr_info* object, const void* address) {
    return segment_at(object, PT_LOAD, address) != NULL;
}

bool is_libpmix(const struct dl_phdr_info* object) {
    return starts_with(file_name(object->dlpi_name), "libpmix.so");
}

// A redirected symbol keeps its former value as its size, which the loader does not read.
void* original_function(const struct dl_phdr_info* object, const char* name) {
    const ElfW(Sym)* symbol = find_definition(loaded_object(object), name);
    if (symbol == NULL)
        return NULL;
    void* address = (void*)(object->dlpi_addr + symbol->st_value);
    return has_address(object, address) ? address : (void*)(object->dlpi_addr + symbol->st_size);
}

static uintptr_t page_of(uintptr_t address) {
    return address & -(uintptr_t)getpagesize();
}

// Adds write access to the pages of one segment's [begin, end), or sets them as the loader left
// them.
static bool set_writable(const struct dl_phdr_info* object, void* begin, void* end, bool writable) {
    const ElfW(Word) flags = segment_at(object, PT_LOAD, begin)->p_flags;
    const ElfW(Phdr)* relro = segment_at(object, PT_GNU_RELRO, begin);
    const bool is_sealed =
        relro != NULL &&
        (uintptr_t)begin < page_of(object->dlpi_addr + relro->p_vaddr + relro->p_memsz);
    if ((flags & PF_W) != 0 && !is_sealed)
        return true;
    const uintptr_t first = page_of((uintptr_t)begin);
    return mprotect((void*)first, (uintptr_t)end - first,
                    PROT_READ | (flags & PF_X ? PROT_EXEC : 0) | (writable ? PROT_WRITE : 0)) == 0;
}

void rebind_slot(const struct dl_phdr_info* object, ElfW(Addr) * slot, ElfW(Addr) function) {
    if (set_writable(object, slot, slot + 1, true)) {
        *slot = function;
        set_writable(object, slot, slot + 1, false);
    }
}

struct Redirection {
    const struct dl_phdr_info* libpmix;
    const struct dl_phdr_info* user;
    ElfW(Sym) * first;
    ElfW(Sym) * last;
};

static void include_symbol(const char* name, AnyFunction* function, void* context) {
    (void)function;
    struct Redirection* work = context;
    ElfW(Sym)* symbol = find_definition(loaded_object(work->libpmix), name);
    if (symbol != NULL && symbol < work->first)
        work->first = symbol;
    if (symbol != NULL && symbol > work->last)
        work->last = symbol;
}

static void point_at(ElfW(Sym) * symbol, const struct dl_phdr_info* object, Word function) {
    symbol->st_size = symbol->st_value;
    symbol->st_value = function - object->dlpi_addr;
    symbol->st_other = ELF64_ST_VISIBILITY(symbol->st_other); // POWER: no local entry point
}

static void redirect_symbol(const char* name, AnyFunction* function, void* context) {
    const struct dl_phdr_info* libpmix = ((struct Redirection*)context)->libpmix;
    ElfW(Sym)* symbol = find_definition(loaded_object(libpmix), name);
    if (symbol != NULL)
        point_at(symbol, libpmix, (Word)function);
}

static void rebind(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot, void* context) {
    const struct Redirection* work = context;
    if (symbol->st_shndx != SHN_UNDEF || !starts_with(name, "PMIx_") ||
        !has_address(work->libpmix, (void*)*slot))
        return;
    AnyFunction* function = our_function(name);
    if (function != NULL)
        rebind_slot(work->user, slot, (ElfW(Addr))function);
}

// Objects that were loaded together with the libpmix may be bound to it already.
static int rebind_user(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    ((struct Redirection*)context)->user = object;
    if (needs_library(loaded_object(object), "libpmix.so"))
        visit_references(loaded_object(object), rebind, context);
    return 0;
}

static int redirect_if_libpmix(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    (void)context;
    ElfW(Sym)* init =
        is_libpmix(object) ? find_definition(loaded_object(object), "PMIx_Init") : NULL;
    if (init == NULL || !has_address(object, (void*)(object->dlpi_addr + init->st_value)))
        return 0;
    struct Redirection work = {object, NULL, init, init};
    visit_our_functions(include_symbol, &work);
    if (!set_writable(object, work.first, work.last + 1, true))
        return 0; // such a client reaches the openpmix front end
    visit_our_functions(redirect_symbol, &work);
    set_writable(object, work.first, work.last + 1, false);
    dl_iterate_phdr(rebind_user, &work);
    return 0;
}

struct Rebinding {
    const struct dl_phdr_info* user;
    ElfW(Addr) from;
    ElfW(Addr) to;
};

static void rebind_if_bound(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot,
                            void* context) {
    const struct Rebinding* work = context;
    if (symbol->st_shndx == SHN_UNDEF && strstr(name, "MPI_") != NULL && *slot == work->from)
        rebind_slot(work->user, slot, work->to);
}

static int rebind_mpi_user(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    ((struct Rebinding*)context)->user = object;
    if (needs_library(loaded_object(object), "libmpi"))
        visit_references(loaded_object(object), rebind_if_bound, context);
    return 0;
}

void* redirect_mpi_call(const struct dl_phdr_info* mpi, const char* profiling_name, Word function) {
    void* original = original_function(mpi, profiling_name);
    if (original == NULL)
        return NULL;
    for (const char* name = profiling_name; name <= profiling_name + 1; ++name) {
        ElfW(Sym)* symbol = find_definition(loaded_object(mpi), name);
        if (original_function(mpi, name) == original &&
            set_writable(mpi, symbol, symbol + 1, true)) {
            point_at(symbol, mpi, function);
            set_writable(mpi, symbol, symbol + 1, false);
        }
    }
    struct Rebinding work = {NULL, (ElfW(Addr))original, function};
    dl_iterate_phdr(rebind_mpi_user, &work);
    return original;
}

static int has_new_objects(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    (void)context;
    static unsigned long long seen;
    const bool changed = seen != object->dlpi_adds;
    seen = object->dlpi_adds;
    return changed ? 1 : -1;
}

// Every library's _init calls this profiling hook if anyone defines it: after the loader has bound
// all that it opened, and before the library's code runs. Wrapping dlopen and dlsym instead would
// change whose search path they use, and stand in the way of sanitizers and PAMI's CUDA hook.
EXPORTED void __gmon_start__(void) {
    // Valgrind's library is initialised before libc, which sets `environ`.
    if (environ == NULL || dl_iterate_phdr(has_new_objects, NULL) != 1)
        return;
    dl_iterate_phdr(redirect_if_libpmix, NULL);
    tune_loaded_mpi();
    keep_ucx_answering_in_finalize();
}
