// What the test programs share: checks, and a table of modes that the first argument picks from.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// No launcher and no test gives this status for another reason.
enum { check_failed = 99 };

static inline void expect(int holds, const char* text, const char* file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    _exit(check_failed);
}

#define EXPECT(condition) expect(!!(condition), #condition, __FILE__, __LINE__)

struct Mode {
    const char* name;
    void (*run)(void);
};

#define MODE(function)                                                                             \
    { #function, function }

static inline void run_mode(const struct Mode* modes, size_t count, const char* name) {
    for (size_t i = 0; i < count; ++i)
        if (strcmp(modes[i].name, name) == 0) {
            modes[i].run();
            return;
        }
    fprintf(stderr, "no such mode: %s\n", name);
    _exit(check_failed);
}

static inline int number(const char* text) {
    EXPECT(text != NULL);
    return (int)strtol(text, NULL, 10);
}

static inline const char* own_host(void) {
    static char name[256];
    gethostname(name, sizeof name - 1);
    return name;
}

// Whether this process is attached to jobshell's native front end.
static inline int maps_native_memory(void) {
    FILE* maps = fopen("/proc/self/maps", "r");
    int found = 0;
    for (char line[512]; !found && fgets(line, sizeof line, maps);)
        found = strstr(line, "memfd:jobshell") != NULL;
    fclose(maps);
    return found;
}

// Tasks and tests pace each other with files in the working directory, which all nodes share.
static inline void create_file(const char* name) {
    FILE* file = fopen(name, "w");
    EXPECT(file != NULL);
    fclose(file);
}

static inline void await_file(const char* name) {
    while (access(name, F_OK) != 0)
        usleep(2000);
}
