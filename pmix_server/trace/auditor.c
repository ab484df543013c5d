// The LD_AUDIT library behind `-o pmix.trace`. It appends a line to the file that
// JOBSHELL_PMIX_TRACE names for each of these events, with tabs between the fields:
//
//     start   PROGRAM -       PROGRAM is being traced
//     open    OBJECT  NAME    OBJECT asked the loader for a PMIx library called NAME
//     load    PATH    -       a PMIx library was loaded from PATH
//     seek    OBJECT  SYMBOL  OBJECT called dlsym for SYMBOL
//     dlsym   OBJECT  SYMBOL  and found it
//     link    OBJECT  SYMBOL  OBJECT is linked against SYMBOL, and the loader bound it
//     need    OBJECT  SYMBOL  OBJECT is linked against SYMBOL, which nothing loaded so far defines
//     have    OBJECT  SYMBOL  and then a library that does was loaded

#include "../native/preload/loaded_object.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/uio.h>
#include <unistd.h>

static const char* trace_file;
static char program[PATH_MAX];

// An object's cookie starts out as the address of its link map, and is left so.
static const char* name_of(uintptr_t cookie) {
    const char* name = ((const struct link_map*)cookie)->l_name;
    return name[0] != '\0' ? name : program;
}

static bool is_native_client(const char* path) {
    return strcmp(file_name(path), "libjobshell-pmix.so") == 0 ||
           strcmp(file_name(path), "libjobshell-client.so") == 0;
}

static bool is_pmix_library(const char* path) {
    return starts_with(file_name(path), "libpmix") || is_native_client(path);
}

static bool is_pmix_symbol(const char* name) {
    return strncasecmp(name, "PMIx_", strlen("PMIx_")) == 0;
}

static struct iovec text(const char* string) {
    return (struct iovec){(void*)string, strlen(string)};
}

static void complain_once(void) {
    static bool complained;
    const struct iovec line[] = {text("jobshell: the PMIx trace is incomplete: cannot write "),
                                 text(trace_file), text("\n")};
    if (!complained)
        complained = writev(STDERR_FILENO, line, sizeof line / sizeof *line) > 0;
}

// One write keeps the lines of many tasks apart. The file is not kept open, since the program may
// close any descriptor and reuse its number.
static void record(const char* event, const char* subject, const char* detail) {
    const struct iovec line[] = {text(event), text("\t"),   text(subject),
                                 text("\t"),  text(detail), text("\n")};
    const int fd = open(trace_file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(writev(fd, line, sizeof line / sizeof *line)) < 0)
        complain_once();
    if (fd >= 0)
        close(fd);
}

// What PMIx's own libraries ask of each other is of no interest.
static void record_request(const char* event, const char* asker, const char* name) {
    if (!is_pmix_library(asker) && !is_native_client(name))
        record(event, asker, name);
}

// The loader ends the process at a symbol that it cannot bind, and tells no auditor. So an object's
// needs are recorded when it is loaded, and those that are never met are the missing ones.

struct Need {
    const struct link_map* object;
    const char* symbol;
    struct Need* next;
};
static struct Need* open_needs;

static bool defines(const struct link_map* object, const char* name) {
    return find_definition((struct LoadedObject){object->l_addr, object->l_ld}, name) != NULL;
}

static void note_need(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot, void* object) {
    (void)slot;
    if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_WEAK ||
        !is_pmix_symbol(name))
        return;
    for (const struct link_map* earlier = object; earlier != NULL; earlier = earlier->l_prev)
        if (defines(earlier, name))
            return;
    struct Need* need = malloc(sizeof *need);
    if (need == NULL)
        return;
    *need = (struct Need){object, name, open_needs};
    open_needs = need;
    record("need", name_of((uintptr_t)object), name);
}

// Drops the needs that a newly loaded object meets, or the needs of an object that is closed.
static void settle_needs(const struct link_map* object, bool is_closed) {
    for (struct Need** link = &open_needs; *link != NULL;) {
        struct Need* need = *link;
        if (is_closed ? need->object != object : !defines(object, need->symbol)) {
            link = &need->next;
            continue;
        }
        if (!is_closed)
            record("have", name_of((uintptr_t)need->object), need->symbol);
        *link = need->next;
        free(need);
    }
}

// The loader tells an auditor nothing of a dlopen whose name is loaded already, nor of a dlsym that
// fails. So calls to these two are routed through a detour.

static uintptr_t real_dlopen;
static uintptr_t real_dlsym;

static void record_call(const char* event, void* return_address, const char* name) {
    Dl_info info;
    void* caller = NULL;
    if (dladdr1(return_address, &info, &caller, RTLD_DL_LINKMAP) != 0)
        record_request(event, name_of((uintptr_t)caller), name);
}

__attribute__((used)) static uintptr_t note_dlopen(const char* name, int flags, void* caller) {
    (void)flags;
    if (name != NULL && is_pmix_library(name))
        record_call("open", caller, name);
    return real_dlopen;
}

__attribute__((used)) static uintptr_t note_dlsym(void* handle, const char* name, void* caller) {
    (void)handle;
    if (is_pmix_symbol(name))
        record_call("seek", caller, name);
    return real_dlsym;
}

// A detour must end in a jump, not a call: the real function finds the search path and the
// namespace by its return address. DETOUR(f) makes f_detour, which saves two arguments, calls
// note_f with those and the return address, and jumps to where that says.
// clang-format off
#if defined(__x86_64__)
#define DETOUR_BODY(f)                                                                             \
    "endbr64; mov (%rsp), %rdx; push %rdi; push %rsi; push %rsi; call note_" #f ";"                \
    "pop %rsi; pop %rsi; pop %rdi; jmp *%rax"
#elif defined(__powerpc64__) && _CALL_ELF == 2
#define DETOUR_BODY(f)                                                                             \
    "addis 2, 12, .TOC.-" #f "_detour@ha; addi 2, 2, .TOC.-" #f "_detour@l;"                       \
    "mflr 5; std 5, 16(1); stdu 1, -48(1); std 3, 32(1); std 4, 40(1); bl note_" #f "; nop;"       \
    "mr 12, 3; ld 3, 32(1); ld 4, 40(1); addi 1, 1, 48; ld 0, 16(1); mtlr 0; mtctr 12; bctr"
#endif

#ifdef DETOUR_BODY
#define DETOUR(f)                                                                                  \
    __attribute__((visibility("hidden"))) void f##_detour(void);                                   \
    __asm__(".pushsection .text; .balign 16; .globl " #f "_detour; .hidden " #f "_detour;"         \
            ".type " #f "_detour, @function; " #f "_detour: " DETOUR_BODY(f) "; .popsection")
DETOUR(dlopen);
DETOUR(dlsym);
// clang-format on

// A second definition, such as a sanitizer's, is left alone.
static uintptr_t divert(uintptr_t address, uintptr_t* real, void (*detour)(void)) {
    if (*real == 0)
        *real = address;
    return *real == address ? (uintptr_t)detour : address;
}
#endif

// Returning 0 has the loader drop this library.
unsigned int la_version(unsigned int version) {
    const char* file = getenv("JOBSHELL_PMIX_TRACE");
    trace_file = file != NULL ? strdup(file) : NULL;
    if (trace_file == NULL || readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return 0;
    record("start", program, "-");
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
    if (flag == LA_SER_ORIG && is_pmix_library(name))
        record_request("open", name_of(*cookie), name);
    return (char*)name;
}

unsigned int la_objopen(struct link_map* object, Lmid_t list, uintptr_t* cookie) {
    (void)list;
    (void)cookie;
    if (is_pmix_library(object->l_name))
        record("load", object->l_name, "-");
    settle_needs(object, false);
    visit_references((struct LoadedObject){object->l_addr, object->l_ld}, note_need, object);
    return LA_FLG_BINDFROM | LA_FLG_BINDTO; // PMIx may be inside a library of any name
}

unsigned int la_objclose(uintptr_t* cookie) {
    settle_needs((const struct link_map*)*cookie, true);
    return 0;
}

uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned int index, uintptr_t* from, uintptr_t* to,
                       unsigned int* flags, const char* name) {
    (void)index;
    const bool looked_up = (*flags & LA_SYMB_DLSYM) != 0;
    if (looked_up ? is_pmix_symbol(name) || is_pmix_library(name_of(*to))
                  : from != to && starts_with(name, "PMIx_"))
        record_request(looked_up ? "dlsym" : "link", name_of(*from), name);
#ifdef DETOUR_BODY
    if (!looked_up && strcmp(name, "dlopen") == 0)
        return divert(symbol->st_value, &real_dlopen, dlopen_detour);
    if (!looked_up && strcmp(name, "dlsym") == 0)
        return divert(symbol->st_value, &real_dlsym, dlsym_detour);
#endif
    return symbol->st_value;
}
