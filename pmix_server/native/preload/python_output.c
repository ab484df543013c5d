// Under PYTHONUNBUFFERED, Python drops the rest of a write that a stop or a signal has cut short.
// So in Python processes, and only there, we complete partial writes to stdout and stderr.

#include "preload.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

extern int Py_IsInitialized(void) __attribute__((weak, visibility("default")));

// A signal that comes before the first byte is Python's to handle, so that Ctrl-C still works.
static ssize_t write_whole(int fd, const char* bytes, size_t size) {
    const ssize_t first = write(fd, bytes, size);
    if (first <= 0 || (fd != STDOUT_FILENO && fd != STDERR_FILENO))
        return first;
    size_t written = (size_t)first;
    while (written < size) {
        const ssize_t count = write(fd, bytes + written, size - written);
        if (count < 0 && errno != EINTR)
            break;
        written += count > 0 ? (size_t)count : 0;
    }
    return (ssize_t)written;
}

static void rebind_write(const char* name, const ElfW(Sym) * symbol, ElfW(Addr) * slot,
                         void* python) {
    (void)symbol;
    if (strcmp(name, "write") == 0)
        rebind_slot(python, slot, (ElfW(Addr))write_whole);
}

static int mend_if_python(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    (void)context;
    if (find_definition(loaded_object(object), "Py_IsInitialized") == NULL)
        return 0;
    visit_references(loaded_object(object), rebind_write, object);
    return 1;
}

__attribute__((constructor)) static void mend_unbuffered_python(void) {
    if (Py_IsInitialized != NULL)
        dl_iterate_phdr(mend_if_python, NULL);
}
