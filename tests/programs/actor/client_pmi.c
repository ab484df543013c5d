#include "actor.h"

#include <stdarg.h>

static int server;
static char space[256];

// Sends a line and returns the reply, which is empty if the server has gone.
__attribute__((format(printf, 1, 2))) static const char* ask(const char* format, ...) {
    static char reply[2048];
    va_list arguments;
    va_start(arguments, format);
    vdprintf(server, format, arguments);
    va_end(arguments);
    size_t length = 0;
    while (length == 0 || reply[length - 1] != '\n') {
        const ssize_t got = read(server, reply + length, sizeof reply - 1 - length);
        if (got <= 0)
            return "";
        length += got;
    }
    reply[length - 1] = '\0';
    return reply;
}

static int succeeded(const char* reply) {
    return *reply != '\0' && (!strstr(reply, " rc=") || strstr(reply, " rc=0"));
}

int client_init(void) {
    server = number(getenv("PMI_FD"));
    if (!succeeded(ask("cmd=init pmi_version=1 pmi_subversion=1\n")))
        return 0;
    const char* name = strstr(ask("cmd=get_my_kvsname\n"), " kvsname=");
    return name && sscanf(name, " kvsname=%255s", space) == 1;
}

void client_finalize(void) {
    EXPECT(succeeded(ask("cmd=finalize\n")));
}

void client_fence(int collect) {
    (void)collect; // a PMI-1 barrier always does
    EXPECT(succeeded(ask("cmd=barrier_in\n")));
}

void client_put(const char* key, const char* value) {
    EXPECT(succeeded(ask("cmd=put kvsname=%s key=%s-%d value=%s\n", space, key, rank, value)));
}

void client_expect(int owner, const char* key, const char* value) {
    const char* found = strstr(ask("cmd=get kvsname=%s key=%s-%d\n", space, key, owner), " value=");
    char word[256];
    EXPECT(found && sscanf(found, " value=%255s", word) == 1 && strcmp(word, value) == 0);
}

void client_abort(int code) {
    ask("cmd=abort exitcode=%d\n", code);
}
