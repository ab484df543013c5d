#pragma once

#include "shell/tree/tree.hpp"

#include <set>

namespace jobshell {

// Reads a stdin a block at a time, on demand. It leaves a terminal alone while it is another's.
class InputReader {
public:
    // No bytes are the end of the input; at a terminal more may follow.
    InputReader(EventLoop& loop, int fd, std::function<void(std::string_view)> on_block);

    void read_next() { next_look_.start({}); }
    // Whether it is our controlling terminal, and has not hung up.
    bool is_terminal() const { return terminal_ && tcgetpgrp(terminal_.get()) >= 0; }

private:
    void read_block();

    int fd_;
    std::function<void(std::string_view)> on_block_;
    Fd terminal_;                   // opened afresh, so that it can be non-blocking for us alone
    std::optional<Watch> readable_; // a file cannot be polled
    Timer next_look_;
};

// Sends the caller's stdin to the nodes whose ranks read it, a block at a time as they take it.
class InputRelay {
public:
    InputRelay(EventLoop& loop, const JobSpec& job, Tree& tree, int fd);

    void taken(Vertex origin, report::InputTaken taken);
    // Sends what a terminal would, if the reading rank has one.
    void type(char key);

private:
    void relay(std::string_view bytes);

    const JobSpec& job_;
    Tree& tree_;
    std::set<Vertex> readers_;
    std::set<Vertex> awaited_;
    InputReader reader_;
};

} // namespace jobshell
