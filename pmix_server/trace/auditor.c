// The LD_AUDIT library behind `-o pmix.trace`. It appends a line to the file that
// JOBSHELL_PMIX_TRACE names for each of these events, with tabs between the fields:
//
//     open    OBJECT  NAME    OBJECT asked the loader for a PMIx library called NAME
//     load    PATH    -       a PMIx library was loaded from PATH
//     dlsym   OBJECT  SYMBOL  OBJECT looked SYMBOL up at run time
//     link    OBJECT  SYMBOL  OBJECT is linked against SYMBOL, and the loader bound it

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

// An object's cookie starts out as the address of its link map, and is left so.
static const struct link_map* object_of(const uintptr_t* cookie) {
    return (const struct link_map*)*cookie; // NOLINT(performance-no-int-to-ptr)
}

static const char* trace_file;
static char program[PATH_MAX];

static const char* name_of(const struct link_map* object) {
    return object->l_name[0] != '\0' ? object->l_name : program;
}

static const char* file_name(const char* path) {
    const char* slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool is_native_client(const char* path) {
    return strcmp(file_name(path), "libjobshell-pmix.so") == 0;
}

static bool is_pmix_library(const char* path) {
    return strncmp(file_name(path), "libpmix", strlen("libpmix")) == 0 || is_native_client(path);
}

static struct iovec text(const char* string) {
    return (struct iovec){(void*)string, strlen(string)};
}

// One write keeps the lines of many tasks apart. The file is not kept open, since the program may
// close any descriptor and reuse its number.
static void record(const char* event, const char* subject, const char* detail) {
    const struct iovec line[] = {text(event), text("\t"),   text(subject),
                                 text("\t"),  text(detail), text("\n")};
    const int fd = open(trace_file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    while (writev(fd, line, sizeof line / sizeof *line) < 0 && errno == EINTR)
        ;
    close(fd);
}

// Returning 0 has the loader drop this library.
unsigned int la_version(unsigned int version) {
    const char* file = getenv("JOBSHELL_PMIX_TRACE");
    trace_file = file != NULL ? strdup(file) : NULL;
    if (trace_file == NULL || readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return 0;
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
    if (flag == LA_SER_ORIG && is_pmix_library(name) && !is_native_client(name) &&
        !is_native_client(name_of(object_of(cookie))))
        record("open", name_of(object_of(cookie)), name);
    return (char*)name;
}

unsigned int la_objopen(struct link_map* object, Lmid_t list, uintptr_t* cookie) {
    (void)list;
    (void)cookie;
    if (!is_pmix_library(object->l_name))
        return LA_FLG_BINDFROM | LA_FLG_BINDTO; // PMIx may be inside a library of any name
    record("load", object->l_name, "-");
    return LA_FLG_BINDTO;
}

uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned int index, uintptr_t* from, uintptr_t* to,
                       unsigned int* flags, const char* name) {
    (void)index;
    const char* asker = name_of(object_of(from));
    const bool looked_up = (*flags & LA_SYMB_DLSYM) != 0;
    const bool is_pmix =
        strncmp(name, "PMIx_", strlen("PMIx_")) == 0 || is_pmix_library(object_of(to)->l_name);
    if (is_pmix && from != to && !is_pmix_library(asker) && strncmp(name, "dl", 2) != 0)
        record(looked_up ? "dlsym" : "link", asker, name);
    return symbol->st_value;
}
