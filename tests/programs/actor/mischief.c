// What a broken task, or another user's, might do to the job that started this process.

#include "actor.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

enum { nobody = 65534 };

static void randomise(unsigned char* bytes, size_t count) {
    for (size_t i = 0; i < count; ++i)
        bytes[i] = (unsigned char)random();
}

void write_rubbish_to_sockets(int seed) {
    srandom(seed);
    unsigned char rubbish[8192];
    int written = 0;
    for (int fd = STDERR_FILENO + 1; fd < 1024; ++fd) {
        randomise(rubbish, sizeof rubbish);
        written += send(fd, rubbish, 1 + random() % sizeof rubbish, MSG_NOSIGNAL) > 0;
    }
    EXPECT(written > 0);
}

// Even seeds fill the start of each mapping; odd ones change a byte here and there, which keeps
// enough of the structure for the shell to follow it.
void scribble_on_shared_memory(int seed) {
    enum { reach = 1 << 20 };
    srandom(seed);
    FILE* maps = fopen("/proc/self/maps", "r");
    int found = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        void *start = NULL, *end = NULL;
        if (!strstr(line, "memfd:jobshell") || !strstr(line, " rw-s "))
            continue;
        found += sscanf(line, "%p-%p", &start, &end) == 2;
        const size_t mapped = (char*)end - (char*)start;
        const size_t length = mapped < reach ? mapped : reach;
        if (seed % 2 == 0)
            randomise(start, length);
        else
            for (size_t at = random() % 32; at < length; at += 1 + random() % 32)
                randomise((unsigned char*)start + at, 1);
    }
    fclose(maps);
    EXPECT(found > 0);
}

// The client library checks its peer too, so only a bare socket shows that the shell does.
static void expect_to_be_turned_away(const char* socket_name) {
    struct sockaddr_un address = {AF_UNIX};
    const int length =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", socket_name);
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT(connect(fd, (struct sockaddr*)&address,
                   offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0);
    char byte = 0;
    EXPECT(read(fd, &byte, 1) <= 0);
}

void attach_as_another_user(void) {
    if (fork() == 0) {
        EXPECT(setresgid(nobody, nobody, nobody) == 0 && setresuid(nobody, nobody, nobody) == 0);
        EXPECT(access(getenv("JOBSHELL_TMPDIR"), X_OK) != 0);
        const char* socket_name = getenv("JOBSHELL_PMIX_SOCKET");
        if (socket_name)
            expect_to_be_turned_away(socket_name);
        else // OpenPMIx is guarded by a secret that another user cannot read, so this is a guess
            setenv("PMIX_NAMESPACE", getenv("JOBSHELL_JOB_ID"), 1);
        EXPECT(!client_init());
        _exit(0);
    }
    int status = 0;
    EXPECT(wait(&status) > 0 && status == 0);
}
