#pragma once

#include "shell/tree/tree.hpp"
#include "support/process/worker.hpp"

#include <set>
#include <termios.h>

namespace jobshell {

// Reads a stdin a block at a time, on demand. It does not read a terminal while in the background.
class InputReader {
public:
    // An empty block means the end of input, though at a terminal more may follow.
    InputReader(EventLoop& loop, int fd, std::function<void(std::string_view)> on_block);

    ~InputReader();
    InputReader(const InputReader&) = delete;
    InputReader& operator=(const InputReader&) = delete;

    // Turns off at the user's terminal the modes that the reading rank has turned off at its own.
    void set_modes(const TerminalModes& modes);
    // Restores the terminal's original modes while jobshell is stopped.
    void lend_terminal(bool is_lent);

    void read_next() { next_look_.start({}); }
    // Whether it is our controlling terminal, and has not hung up.
    bool is_terminal() const { return terminal_ && tcgetpgrp(terminal_.get()) >= 0; }

private:
    void read_block();
    void read_block_of_file();
    void apply_modes();

    int fd_;
    std::function<void(std::string_view)> on_block_;
    Fd terminal_; // opened afresh, so that it can be non-blocking for us alone
    std::optional<Watch> readable_;
    std::optional<Worker> file_reader_; // a file cannot be polled, and its file system may stall
    TerminalModes modes_;
    std::optional<termios> users_modes_; // the original modes, while they are changed
    bool is_lent_ = false;
    Timer next_look_;
    Timer next_mode_change_;
};

// Sends the caller's stdin to the nodes whose ranks read it, a block at a time as they take it.
class InputRelay {
public:
    InputRelay(EventLoop& loop, const JobSpec& job, Tree& tree, int fd);

    void taken(Vertex origin, report::InputTaken taken);
    // Presses Ctrl-C at the reading rank's terminal.
    void interrupt() { send({.is_ctrl_c = true}); }
    InputReader& reader() { return reader_; }

private:
    void relay(std::string_view bytes);
    void send(const order::Input& input);

    const JobSpec& job_;
    Tree& tree_;
    std::set<Vertex> readers_;
    std::set<Vertex> awaited_;
    InputReader reader_;
};

} // namespace jobshell
