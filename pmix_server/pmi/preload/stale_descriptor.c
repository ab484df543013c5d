// Preloaded into tasks. A wrapper may have closed the socket that PMI_FD names, as Python's
// subprocess does, or put a file in its place; an earlier program's libpmi2 shuts it down. A PMI
// client turns to PMI_PORT only if PMI_FD is unset, so this unsets it in such a process.

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

__attribute__((constructor)) static void unset_stale_pmi_fd(void) {
    const char* number = getenv("PMI_FD");
    if (number == NULL || getenv("PMI_PORT") == NULL)
        return;
    const int saved_errno = errno;
    const int fd = (int)strtol(number, NULL, 10);
    int domain = 0;
    socklen_t size = sizeof domain;
    char byte = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) != 0 || domain != AF_UNIX ||
        recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0)
        unsetenv("PMI_FD");
    errno = saved_errno;
}
