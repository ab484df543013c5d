#include "support/process/guardian.hpp"

#include "support/error.hpp"
#include "support/libc.hpp"
#include "support/process/proc.hpp"
#include "support/text.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <sys/ioctl.h>
#include <thread>

namespace jobshell {
namespace {

using namespace std::chrono_literals;
using Slots = std::span<std::atomic<pid_t>>;

// Without "jobshell" in it, so that killing jobshell by name spares the guardian.
const std::string process_name = "js-guardian";
constexpr size_t most_processes = 1 << 18; // only the pages in use take memory

// On the pipe to the guardian, a change is '+' or '-', the kind, the name and a zero byte.
std::string record(char change, const Leftover& leftover) {
    return std::string{change, static_cast<char>(leftover.kind)} + leftover.name + '\0';
}

std::set<Leftover> follow_changes(int lifeline) {
    std::set<Leftover> leftovers;
    std::string unread;
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = read(lifeline, block.data(), block.size())) > 0;) {
        unread.append(block.data(), count);
        for (size_t end = 0; (end = unread.find('\0')) != std::string::npos;
             unread.erase(0, end + 1)) {
            const Leftover leftover{Leftover::Kind{unread[1]}, unread.substr(2, end - 2)};
            if (unread[0] == '+')
                leftovers.insert(leftover);
            else
                leftovers.erase(leftover);
        }
    }
    return leftovers;
}

// The guardian is not the parent of what it waits for, so it has to poll.
template <class Condition>
void wait_a_while_for(Condition is_met) {
    for (int attempt = 0; attempt < 300 && !is_met(); ++attempt)
        std::this_thread::sleep_for(10ms);
}

void end_tasks(Slots slots, const std::set<Leftover>& leftovers) {
    for (const pid_t pid : slots)
        if (pid > 0)
            kill(-pid, SIGKILL);
    std::vector<std::string> marks;
    for (const auto& [kind, name] : leftovers)
        if (kind == Leftover::Kind::processes)
            marks.push_back(name);
    wait_a_while_for([&] {
        std::vector<pid_t> marked = proc::all_pids();
        std::erase_if(marked, [&](pid_t pid) {
            return !proc::has_any_variable(pid, marks) || Guardian::is_guardian(pid);
        });
        for (const pid_t pid : marked)
            kill(pid, SIGKILL);
        return marked.empty();
    });
}

void end_starters(Slots slots) {
    const auto runs = [](pid_t slot) { return slot < 0 && !proc::file(-slot, "cmdline").empty(); };
    wait_a_while_for([&] { return std::none_of(slots.begin(), slots.end(), runs); });
    for (const pid_t slot : slots)
        if (runs(slot))
            kill(slot, SIGKILL);
}

// The guardian keeps stdout and stderr open, so whoever reads them to EOF finds everything cleaned
// up.
[[noreturn]] void run_guardian(int lifeline, Slots slots) {
    setsid();
    prctl(PR_SET_NAME, process_name.c_str());
    dup2(lifeline, STDIN_FILENO);
    libc::close_from(STDERR_FILENO + 1);

    const std::set<Leftover> leftovers = follow_changes(STDIN_FILENO);
    const Slots used = slots.subspan(1, slots[0]);
    end_tasks(used, leftovers);
    remove_files(leftovers);
    end_starters(used);
    _exit(0);
}

} // namespace

Guardian::Guardian() {
    void* memory = mmap(nullptr, most_processes * sizeof(pid_t), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        throw system_error("cannot map memory");
    slots_ = {static_cast<std::atomic<pid_t>*>(memory), most_processes};
    Pipe pipe = make_pipe();
    pid_ = checked(fork(), "cannot start a process");
    if (pid_ == 0)
        run_guardian(pipe.read_end.get(), slots_);
    lifeline_ = std::move(pipe.write_end);
}

Guardian::~Guardian() {
    remove_files(tracked_);
    if (waitpid(pid_, nullptr, WNOHANG) == 0) { // if it was reaped, the pid may have been reused
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    munmap(slots_.data(), slots_.size_bytes());
}

size_t Guardian::guard(pid_t group_leader, Role role) {
    if (free_slots_.empty()) {
        if (static_cast<size_t>(slots_[0]) + 1 == slots_.size())
            throw Error("a node cannot run more than " + std::to_string(slots_[0]) + " tasks");
        free_slots_.push_back(++slots_[0]);
    }
    const size_t slot = free_slots_.back();
    free_slots_.pop_back();
    slots_[slot] = role == Role::task ? group_leader : -group_leader;
    return slot;
}

void Guardian::release(size_t slot) {
    slots_[slot] = 0;
    free_slots_.push_back(slot);
}

void Guardian::track(const std::set<Leftover>& leftovers) {
    std::string records;
    for (const Leftover& leftover : leftovers)
        if (tracked_.insert(leftover).second)
            records += record('+', leftover);
    send_records(records);
}

void Guardian::forget(const std::set<Leftover>& leftovers) {
    std::string records;
    for (const Leftover& leftover : leftovers)
        if (tracked_.erase(leftover) > 0)
            records += record('-', leftover);
    send_records(records);
}

// If someone has stopped the guardian, the pipe would fill and block the shell.
void Guardian::send_records(const std::string& records) {
    if (int unread = 0;
        ioctl(lifeline_.get(), FIONREAD, &unread) == 0 && unread + records.size() > PIPE_BUF)
        kill(pid_, SIGCONT);
    write_all(lifeline_.get(), records);
}

bool Guardian::is_guardian(pid_t pid) {
    return proc::name_of(pid) == process_name;
}

} // namespace jobshell
