#pragma once

#include "shell/inspect/crash.hpp"
#include "shell/inspect/in_task/crash_notice.h"
#include "shell/inspect/inspection.hpp"

#include <list>

namespace jobshell::inspect {

// Gets a notice from the handler in in_task/ when a process of one job crashes, and reads its stack
// while the handler holds the process.
class CrashWatch {
public:
    // `job_directory` is the tasks' JOBSHELL_TMPDIR.
    CrashWatch(EventLoop& loop, const std::string& job_directory, Children& children);

    // The job is being ended: held processes may die now, and later crashes are of no interest.
    void stop();

    // The last crash among the rank's processes.
    std::optional<Crash> crash_of(Rank rank) const;

private:
    struct HeldProcess {
        pid_t pid = 0;
        std::optional<CrashNotice> notice;
        bool is_being_read = false;
        bool is_done = false;
        std::optional<Stream> socket;
    };

    void accept(Fd socket);
    size_t take_notice(HeldProcess& process, std::string_view bytes);
    void advance();
    void record(const Findings& findings);

    EventLoop& loop_;
    Children& children_;
    std::optional<Listener> listener_;
    std::list<HeldProcess> held_;
    // One at a time, covering all processes held when it began.
    std::optional<Inspection> inspection_;
    std::map<Rank, Crash> crashes_;
    Timer advance_;
};

} // namespace jobshell::inspect
