#pragma once

#include "shell/tree/link.hpp"
#include "shell/tree/network.hpp"

#include <list>

namespace jobshell {

// Lets in the shells that know the job's secret, and drops everyone else without a word.
class Door {
public:
    using OnShell = std::function<void(std::shared_ptr<Link>, std::string_view first_message)>;

    // Beyond `expected` and a margin, a new caller displaces the one that has waited longest.
    Door(EventLoop& loop, Fd bound_socket, std::string secret, size_t expected, OnShell on_shell);

    void close();

private:
    struct Caller {
        std::shared_ptr<Link> link;
        bool let_in = false;
    };

    void accept(Fd socket);

    EventLoop& loop_;
    std::string secret_;
    size_t most_callers_;
    OnShell on_shell_;
    std::list<Caller> callers_;
    std::optional<Listener> listener_;
};

// Calls all of a shell's addresses at once, and keeps the first link that proves to be that shell.
class Dialler {
public:
    using OnLink = std::function<void(std::shared_ptr<Link>)>;

    // Throws from the loop if every address fails.
    Dialler(EventLoop& loop, const Endpoint& endpoint, const std::string& secret,
            const OnLink& on_link);

private:
    std::vector<std::shared_ptr<Link>> attempts_;
    std::vector<std::string> failures_;
};

} // namespace jobshell
