#include "shell/inspect/crash_watch.hpp"

#include "shell/inspect/core_file.hpp"
#include "shell/inspect/processes.hpp"
#include "shell/inspect/registers.hpp"
#include "shell/inspect/render.hpp"
#include "support/process/own_process.hpp"

#include <fmt/core.h>

#include <cstring>

namespace jobshell::inspect {
namespace {

constexpr Duration time_to_read_crash{5000}; // the handler waits twice as long
constexpr size_t longest_crash_line = 2000;

std::string kernel_setting(const std::string& name) {
    const std::string path = "/proc/sys/kernel/" + name;
    const std::string text = is_present(path) ? read_file(path, 4096) : "";
    return text.substr(0, text.find('\n'));
}

// The thread stays in the handler, so the unwinder can read its stack in place.
ProcessSnapshot crash_snapshot(pid_t pid, const CrashNotice& notice) {
    ThreadSnapshot thread{.id = pid, .inner_id = notice.thread};
    // A wrapper shell re-raises its child's signal, and its own stack is of no use.
    if (!runs_wrapper_program(pid))
        set_registers(thread, notice.registers);
    thread.reraises_fault = notice.was_sent != 0 && notice.signal != SIGABRT;
    thread.note = core_file_text(pid, notice, kernel_setting("core_pattern"),
                                 kernel_setting("core_uses_pid") == "1");
    return {notice.rank, leading_thread(pid), true, {thread}};
}

} // namespace

std::string Crash::text(int ranks_signal) const {
    std::vector<std::string> all;
    if (ranks_signal != signal)
        all.push_back(
            fmt::format("before that, its process {} was killed by {}", pid, signal_name(signal)));
    for (const std::string& line : lines)
        all.push_back("  " + line);
    return join(all, "\n");
}

CrashWatch::CrashWatch(EventLoop& loop, const std::string& job_directory, Children& children)
    : loop_(loop), children_(children), advance_(loop, [this] { advance(); }) {
    if (Fd socket = local_socket::bind_to(base_name(job_directory)))
        listener_.emplace(loop, std::move(socket), std::bind_front(&CrashWatch::accept, this));
}

void CrashWatch::stop() {
    listener_.reset();
    inspection_.reset();
    held_.clear();
}

std::optional<Crash> CrashWatch::crash_of(Rank rank) const {
    const auto found = crashes_.find(rank);
    return found != crashes_.end() ? std::optional(found->second) : std::nullopt;
}

void CrashWatch::accept(Fd socket) {
    const std::optional<pid_t> peer = local_socket::own_peer(socket.get());
    if (!peer)
        return;
    HeldProcess& process = held_.emplace_back();
    process.pid = *peer;
    process.socket.emplace(loop_, std::move(socket),
                           std::bind_front(&CrashWatch::take_notice, this, std::ref(process)),
                           [this, &process] {
                               process.is_done = true;
                               advance_.start({});
                           });
}

size_t CrashWatch::take_notice(HeldProcess& process, std::string_view bytes) {
    if (bytes.size() < sizeof(CrashNotice))
        return 0;
    CrashNotice& notice = process.notice.emplace();
    std::memcpy(&notice, bytes.data(), sizeof notice);
    process.is_done = notice.rank >= max_job_ranks;
    if (Crash& crash = crashes_[notice.rank]; crash.pid != process.pid)
        crash = {process.pid, notice.signal};
    advance_.start({});
    return bytes.size();
}

void CrashWatch::advance() {
    held_.remove_if([](const HeldProcess& process) { return process.is_done; });
    if (inspection_)
        return;
    // Of a rank's threads that crash together, the first is read.
    std::map<Rank, std::pair<pid_t, CrashNotice>> notices;
    std::vector<Task> tasks;
    for (HeldProcess& process : held_) {
        process.is_being_read = process.notice.has_value();
        if (process.notice && crashes_[process.notice->rank].pid == process.pid &&
            notices.try_emplace(process.notice->rank, process.pid, *process.notice).second)
            tasks.push_back({process.notice->rank, process.pid});
    }
    if (std::ranges::none_of(held_, &HeldProcess::is_being_read))
        return;
    inspection_.emplace(loop_, Query::folded_stacks, std::move(tasks), time_to_read_crash,
                        children_, std::bind_front(&CrashWatch::record, this), [notices] {
                            std::vector<ProcessSnapshot> snapshots;
                            snapshots.reserve(notices.size());
                            for (const auto& [rank, crash] : notices)
                                snapshots.push_back(crash_snapshot(crash.first, crash.second));
                            return snapshots;
                        });
}

void CrashWatch::record(const Findings& findings) {
    std::map<Rank, std::vector<std::string>> lines;
    for (const StackTree::Group& group : findings.stacks.groups()) {
        std::string text = stack_text(group.stack);
        if (text.size() > longest_crash_line)
            text = "..." + text.substr(text.size() - longest_crash_line);
        for (const Rank rank : group.ranks.list())
            lines[rank].push_back(text);
    }
    for (const auto& [note, ranks] : findings.notes)
        for (const Rank rank : ranks.list())
            lines[rank].push_back(printable(note, longest_crash_line));
    for (auto& [rank, found] : lines)
        crashes_[rank].lines = std::move(found);
    // A process's other crashing threads die with it, so each process is read only once.
    std::set<pid_t> read;
    for (HeldProcess& process : held_) {
        if (process.is_being_read)
            read.insert(process.pid);
        process.is_done |= read.contains(process.pid);
    }
    inspection_.reset();
    advance_.start({});
}

} // namespace jobshell::inspect
