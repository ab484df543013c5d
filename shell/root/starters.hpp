#pragma once

#include "shell/node/starter_process.hpp"
#include "shell/schedulers/starter.hpp"
#include "shell/tree/handshake.hpp"
#include "support/process/worker.hpp"

#include <deque>
#include <list>
#include <set>

namespace jobshell {

// Runs the scheduler's commands that start the other nodes' shells.
class Starters {
public:
    struct LaunchRequest {
        std::string launcher;
        RemoteShell remote_shell;
        Environment environment;
        std::vector<std::string> hosts;
        std::vector<std::string> words; // for the remote jobshell
        std::string secret;             // empty unless the command starts a shell
    };

    // Lets a connected shell start its own children. Where that fails, the root starts them.
    struct Parents {
        std::function<std::string(const std::string& host)> of; // empty for the root
        std::function<void(const std::string& host, const std::vector<std::string>& argv,
                           const std::string& input)>
            start;
        std::function<void(const std::string& host)> stop_waiting_for;
    };

    // `on_launch` is called whenever more starters were launched. A starter that ends before its
    // shells have connected throws from `loop`.
    Starters(EventLoop& loop, Children& children, Guardian& guardian, LaunchRequest request,
             Callback on_launch, Parents parents = {});

    void shell_connected(const std::string& host);
    // Has the root start a host that was left to its parent. Does nothing if the host has
    // connected.
    void take_back(const std::string& host);
    bool was_started_twice(const std::string& host) const { return taken_back_.contains(host); }
    bool has_launched(const std::string& host) const { return starter_of_.contains(host); }

    // The last output of the host's starter, as lines to append to an error message.
    std::string last_output(const std::string& host);

    // For commands that end by themselves. It waits only a moment.
    void when_ended(Callback on_ended);
    // Stops the starters whose shells never connected or were lost, and gives the rest a moment to
    // end.
    void wind_down(const std::set<std::string>& lost_hosts, Callback on_ended);

private:
    struct Starter {
        std::string name;
        std::set<std::string> silent_hosts;
        std::optional<StarterProcess> process;
    };

    void launch_more();
    void launch(const StartCommand& command);
    void delegate_children_of(const std::string& host);
    void take_back_all();
    void ended(Starter& starter, const Children::Exit& exit);

    EventLoop& loop_;
    Children& children_;
    std::string secret_;
    SecretChannel channel_;
    Callback on_launch_;
    std::deque<StartCommand> waiting_;
    Parents parents_;
    std::multimap<std::string, StartCommand> waiting_for_parent_; // by the parent
    std::map<std::string, StartCommand> delegated_;               // until the host connects
    std::set<std::string> taken_back_;
    Clock::time_point began_ = Clock::now();
    std::optional<Duration> parent_timeout_;
    Timer parents_overdue_;
    std::list<Starter> starters_;
    std::map<std::string, Starter*> starter_of_;
    size_t under_way_ = 0; // launched, and not yet connected
    size_t running_ = 0;
    Callback on_ended_;
    Timer wind_down_deadline_;
    Worker planner_; // some schedulers must be queried first, and may hang
};

} // namespace jobshell
