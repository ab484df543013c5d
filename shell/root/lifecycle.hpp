#pragma once

#include "shell/tree/messages.hpp"

#include <set>

namespace jobshell {

// Leads one job through its phases, with no I/O. A phase ends when every shell that has tasks has
// reported the matching stage, or is lost.
class Lifecycle {
public:
    enum class Phase : uint8_t { preparing, running, finishing, closed };

    struct Actions {
        std::function<void(const Order&)> order; // for the shells that have tasks
        std::function<void(Phase)> entered;
        std::function<void(Duration)> set_kill_alarm;
        // No task is left to spare, so a shell that does not answer from now on is to be given up.
        Callback watch_for_silence;
    };

    Lifecycle(std::vector<Vertex> shells, Duration kill_timeout, Actions actions);

    void reached(Vertex shell, report::Stage stage);
    void lost(const VertexSet& shells);
    // Sends the tasks this signal, or none for 0, and SIGKILL once the kill alarm has rung.
    void end_tasks(int signal);
    void kill_tasks();

    Phase phase() const { return phase_; }
    bool is_ending() const { return is_ending_; }
    const std::set<Vertex>& awaited() const { return awaited_; }

private:
    void enter(Phase phase);
    void advance_if_complete();
    void watch_for_silence();

    std::vector<Vertex> shells_; // without the lost
    Duration kill_timeout_;
    Actions actions_;
    Phase phase_ = Phase::preparing;
    std::set<Vertex> awaited_;
    bool is_ending_ = false;
    bool watches_for_silence_ = false;
};

} // namespace jobshell
