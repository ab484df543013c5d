#include "support/fd.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <sys/stat.h>

namespace jobshell {

bool are_one_file(int first, int second) {
    struct stat one {};
    struct stat other {};
    return fstat(first, &one) == 0 && fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

Fd duplicate(int fd) {
    return Fd(checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "cannot copy a descriptor"));
}

Fd make_eventfd() {
    return Fd(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
            "cannot make a socket");
    return {Fd(ends[0]), Fd(ends[1])};
}

void make_non_blocking(int fd) {
    checked(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK), "cannot set up a descriptor");
}

int write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = write(fd, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(written);
        } else if (errno == EAGAIN) { // the caller may have handed us a non-blocking descriptor
            pollfd writable{fd, POLLOUT, 0};
            poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

std::string read_line(int fd, size_t limit) {
    std::string line;
    for (char byte = 0; line.size() < limit && read(fd, &byte, 1) == 1 && byte != '\n';)
        line += byte;
    return line;
}

bool is_present(const std::string& path) {
    return access(path.c_str(), F_OK) == 0;
}

std::string read_file(const std::string& path, size_t limit) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file)
        throw system_error("cannot read " + path);
    return read_to_end(file.get(), limit, path);
}

std::string read_to_end(int fd, size_t limit, const std::string& name) {
    std::string text;
    std::array<char, 16384> block;
    while (const ssize_t count = read(fd, block.data(), block.size())) {
        if (count < 0)
            throw system_error("cannot read " + name);
        text.append(block.data(), count);
        if (text.size() > limit)
            throw Error(name + " is larger than the limit of " + std::to_string(limit) + " bytes");
    }
    return text;
}

} // namespace jobshell
