/* Stands in for a program for another processor, and runs it under qemu-user. See
 * scripts/package-check. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef PROGRAM
#define PROGRAM "program"
#define SYSROOT "/"
#define QEMU "qemu-ppc64le"
#endif

int main(int argc, char** argv) {
    char* words[argc + 8];
    char preload[4096];
    int count = 0;
    words[count++] = QEMU;
    words[count++] = "-L";
    words[count++] = SYSROOT;
    if (getenv("LD_PRELOAD") != NULL) {
        snprintf(preload, sizeof preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
        unsetenv("LD_PRELOAD");
        words[count++] = "-E";
        words[count++] = preload;
    }
    words[count++] = PROGRAM;
    for (int index = 1; index <= argc; ++index)
        words[count++] = argv[index];
    execv(QEMU, words);
    perror(QEMU);
    return 127;
}
