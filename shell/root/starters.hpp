#pragma once

#include "shell/node/shell_parts.hpp"
#include "shell/schedulers/starter.hpp"

#include <list>
#include <set>

namespace jobshell {

// Runs the scheduler's commands that start the other nodes' shells.
class Starters {
public:
    // `on_launch` is called whenever more shells were sent for. A starter that ends before its
    // shells have called throws from the loop.
    Starters(ShellParts& shell, const Invitation& invitation, const std::vector<std::string>& hosts,
             Callback on_launch);

    void shell_called(const std::string& host);
    bool has_launched(const std::string& host) const { return starter_of_.contains(host); }

    // What the host's starter has printed, as lines to end a message with.
    std::string last_words(const std::string& host);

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

    std::string share_secret(Environment& environment);
    void launch_more();
    void launch(const StartCommand& command);
    static bool listen_to(Starter& starter);
    void ended(Starter& starter, const Children::Exit& exit);

    ShellParts& shell_;
    std::string secret_;
    SecretChannel channel_;
    Callback on_launch_;
    std::deque<StartCommand> waiting_;
    std::list<Starter> starters_;
    std::map<std::string, Starter*> starter_of_;
    size_t under_way_ = 0; // launched, and not yet heard from
    size_t running_ = 0;
    Callback on_ended_;
    Timer last_call_;
};

} // namespace jobshell
