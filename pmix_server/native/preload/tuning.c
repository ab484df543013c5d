// Behind a wrapper, the shell cannot know the MPI, its parameter files, or what the wrapper
// exports. So the shell hands over its derived settings, and this file applies them when an MPI is
// loaded.

#include "../../../personalities/tuning/precedence.h"
#include "preload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct LoadedMpi {
    const char* open_mpi; // the path of its libopen-pal
    bool is_mpich;
    bool is_spectrum;
    bool has_ucx;
};

static int note_if_mpi(struct dl_phdr_info* object, size_t size, void* context) {
    (void)size;
    struct LoadedMpi* mpi = context;
    const char* name = file_name(object->dlpi_name);
    if (starts_with(name, "libopen-pal"))
        mpi->open_mpi = object->dlpi_name;
    mpi->is_spectrum |= starts_with(name, "libmpi_ibm");
    mpi->has_ucx |= starts_with(name, "libucs");
    mpi->is_mpich |= is_libmpich(object);
    return 0;
}

static const char* own_variable(const char* name, const void* environment) {
    (void)environment;
    return getenv(name);
}

// UCX reads its variables when it is loaded, and prints a warning about one that comes later.
static void make_settings(const char* handed_over, struct StatedSettings stated, bool ucx_runs) {
    char* words = strdup(handed_over);
    char* rest = words;
    for (char* word = strsep(&rest, " "); word != NULL; word = strsep(&rest, " ")) {
        const char* name = strsep(&word, "=");
        char value[longest_setting];
        if (word != NULL && !(ucx_runs && starts_with(name, "UCX_")) &&
            settle_setting(name, word, stated, value))
            setenv(name, value, 1);
    }
    free(words);
}

void tune_loaded_mpi(void) {
    const char* handed_over = getenv(TUNING_VARIABLE);
    const bool yields = getenv(YIELD_VARIABLE) != NULL;
    if ((handed_over == NULL && !yields) || is_launcher_program())
        return;
    if (yields)
        make_mpich_yield();
    static bool is_tuned;
    static bool had_ucx;
    struct LoadedMpi mpi = {NULL, false, false, false};
    if (handed_over != NULL && !is_tuned)
        dl_iterate_phdr(note_if_mpi, &mpi);
    const bool ucx_runs = had_ucx;
    had_ucx = mpi.has_ucx;
    if (mpi.is_spectrum || (mpi.open_mpi == NULL && !mpi.is_mpich))
        return;
    is_tuned = true;
    struct StatedSettings stated = {own_variable, NULL, NULL};
    char* files = mpi.open_mpi != NULL ? read_parameter_files(mpi.open_mpi, stated) : NULL;
    stated.parameter_files = files;
    if (mpi.open_mpi == NULL || files != NULL)
        make_settings(handed_over, stated, ucx_runs);
    free(files);
}
