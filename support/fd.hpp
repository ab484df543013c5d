#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

namespace jobshell {

// Owns one descriptor.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        other.close();
        return *this;
    }
    ~Fd() { close(); }

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }
    void close() {
        if (fd_ >= 0)
            ::close(std::exchange(fd_, -1));
    }

private:
    int fd_ = -1;
};

struct Pipe {
    Fd read_end;
    Fd write_end;
};

bool are_one_file(int first, int second);

Fd duplicate(int fd);
Pipe make_pipe();
Fd make_eventfd(); // non-blocking
std::pair<Fd, Fd> make_socket_pair();
void make_non_blocking(int fd);

// Writes everything, waiting as needed. Returns 0 or the errno.
int write_all(int fd, std::string_view bytes);

// Reads nothing past the newline, which it drops, and at most `limit` bytes.
std::string read_line(int fd, size_t limit);

// False also for what is out of reach, such as another user's home under sudo.
bool is_present(const std::string& path);

// Throws if the file cannot be read or has more than `limit` bytes.
std::string read_file(const std::string& path, size_t limit);
std::string read_to_end(int fd, size_t limit, const std::string& name);

} // namespace jobshell
