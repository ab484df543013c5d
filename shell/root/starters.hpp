#pragma once

#include "shell/process/children.hpp"
#include "shell/schedulers/starter.hpp"
#include "shell/tree/handshake.hpp"

#include <deque>
#include <list>
#include <set>

namespace jobshell {

// Runs the scheduler's commands that start the other nodes' shells.
class Starters {
public:
    struct Request {
        std::string launcher;
        const RemoteShell& remote_shell;
        const Environment& environment;
        const RootContact& contact;
        const std::vector<std::string>& hosts;
    };

    // `on_launch` is called whenever more shells were sent for. A starter that ends before its
    // shells have called is a failure of `loop`.
    Starters(EventLoop& loop, Children& children, Guardian& guardian, const Request& request,
             Callback on_launch);

    void shell_called(const std::string& host);
    bool has_launched(const std::string& host) const { return starter_of_.contains(host); }

    // What the host's starter has printed, as lines to end a message with.
    std::string last_output(const std::string& host);

    // Stops those whose shells never called or were lost, and gives the rest a moment to end.
    void wind_down(const std::set<std::string>& lost_hosts, Callback on_ended);

private:
    struct Starter {
        std::string name;
        std::set<std::string> silent_hosts;
        pid_t pid = 0;
        Fd messages;
        std::optional<Watch> readable;
        std::string tail;
    };

    std::string share_secret(Environment& environment, Guardian& guardian);
    void launch_more();
    void launch(const StartCommand& command);
    static bool listen_to(Starter& starter);
    void ended(Starter& starter, const Children::Exit& exit);

    EventLoop& loop_;
    Children& children_;
    std::string secret_;
    SecretChannel channel_;
    Callback on_launch_;
    std::deque<StartCommand> waiting_;
    std::list<Starter> starters_;
    std::map<std::string, Starter*> starter_of_;
    size_t under_way_ = 0; // launched, and not yet heard from
    size_t running_ = 0;
    Callback on_ended_;
    Timer wind_down_deadline_;
    Timer first_launch_;
};

} // namespace jobshell
