#include "shell/node/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdlib>

namespace jobshell {

std::optional<Terminal> open_terminal(uint16_t rows, uint16_t columns, bool is_users) {
    constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    Terminal terminal{Fd(posix_openpt(flags)), Fd()};
    std::array<char, 64> name{};
    if (!terminal.master || unlockpt(terminal.master.get()) != 0 ||
        ptsname_r(terminal.master.get(), name.data(), name.size()) != 0)
        return std::nullopt;
    terminal.slave = Fd(open(name.data(), flags));
    termios modes{};
    if (tcgetattr(terminal.slave.get(), &modes) != 0)
        return std::nullopt;
    modes.c_oflag &= ~OPOST;
    modes.c_lflag |= is_users ? EXTPROC : 0;
    tcsetattr(terminal.slave.get(), TCSANOW, &modes);
    const int has_packets = is_users ? 1 : 0;
    ioctl(terminal.master.get(), TIOCPKT, &has_packets);
    const winsize size{rows, columns, 0, 0};
    ioctl(terminal.master.get(), TIOCSWINSZ, &size);
    return terminal;
}

TerminalModes read_modes(const Fd& master) {
    termios modes{};
    if (tcgetattr(master.get(), &modes) != 0)
        return {};
    if ((modes.c_lflag & EXTPROC) == 0) { // as after `stty sane`
        modes.c_lflag |= EXTPROC;
        tcsetattr(master.get(), TCSANOW, &modes);
    }
    return {(modes.c_lflag & ECHO) != 0, (modes.c_lflag & ICANON) != 0, (modes.c_lflag & ISIG) != 0,
            (modes.c_iflag & ICRNL) != 0};
}

bool is_taken_over(const Fd& master) {
    termios modes{};
    if (tcgetattr(master.get(), &modes) == 0 && (modes.c_lflag & ICANON) == 0)
        return true;
    const pid_t foreground = tcgetpgrp(master.get());
    const pid_t session = tcgetsid(master.get());
    return foreground > 0 && session > 0 && foreground != session;
}

} // namespace jobshell
