#include "shell/node/tasks.hpp"

#include "shell/schedulers/starter.hpp"
#include "support/process/own_process.hpp"

namespace jobshell {
namespace {

using Time = report::TaskExit::Time;

// Enough that the worker never waits for the loop.
constexpr uint32_t most_starting = 8;
constexpr Duration group_check_period{10};

Time to_time(const timeval& time) {
    return std::chrono::seconds(time.tv_sec) + Time(time.tv_usec);
}

Error about_rank(Rank rank, const Error& error) {
    return Error("rank " + std::to_string(rank) + ": " + error.what(), error.status());
}

} // namespace

Tasks::Tasks(EventLoop& loop, Children& children, Worker& worker, std::vector<Rank> ranks,
             Duration time_to_die, Handlers handlers)
    : loop_(loop), children_(children), worker_(worker), ranks_(std::move(ranks)),
      time_to_die_(time_to_die), handlers_(std::move(handlers)), pids_(ranks_.size()),
      next_idle_check_(loop, [this] { report_progress(); }),
      kill_deadline_(loop, [this] { give_up_on_survivors(); }) {}

Tasks::~Tasks() {
    *self_ = nullptr;
    for (const auto& [rank, task] : tasks_)
        if (!task.child->cancel() && !task.exit)
            children_.signal(task.child->pid(), SIGKILL);
}

// If a task cannot be started, the exception fails the job, and the root then ends the other tasks.
void Tasks::start_more() {
    while (!ending_ && !suspended_ && next_ < ranks_.size() && starting_ < most_starting) {
        try {
            start_task(next_);
        } catch (const Error& error) {
            throw about_rank(ranks_[next_], error);
        }
        ++next_;
    }
}

void Tasks::start_task(uint32_t local_rank) {
    const Rank rank = ranks_[local_rank];
    const auto start = std::make_shared<Start>(handlers_.prepare(local_rank));
    for (const Fd& descriptor : start->descriptors)
        if (descriptor)
            start->launch.descriptors.push_back(descriptor.get());

    const auto child = children_.expect([self = self_, rank](const Children::Exit& exit) {
        if (Tasks* tasks = *self) {
            tasks->tasks_.at(rank).exit = exit;
            tasks->loop_.guard([&] { tasks->conclude_if_ended(rank); });
        }
    });
    tasks_[rank] = {local_rank, child};
    ++starting_;
    worker_.run([this, rank, start, child]() -> Callback {
        std::optional<Error> error;
        try {
            child->spawn(start->launch);
        } catch (const std::exception& exception) {
            error = as_error(exception);
        }
        return [this, rank, error] { executed(rank, error); };
    });
}

void Tasks::executed(Rank rank, const std::optional<Error>& error) {
    const auto found = tasks_.find(rank);
    if (found == tasks_.end()) // it was cancelled, or given up on
        return;
    Task& task = found->second;
    const pid_t pid = task.child->pid();
    task.is_starting = false;
    task.start_error = error;
    pids_[task.local_rank] = pid;
    --starting_;
    if (pid == 0) {
        tasks_.erase(found);
        next_idle_check_.start({});
        if (error)
            throw about_rank(rank, *error);
        return;
    }
    if (suspended_ && !task.exit)
        children_.signal_family(pid, SIGSTOP);
    conclude_if_ended(rank);
    start_more();
}

// A task's exit and the result of its exec can arrive in either order.
void Tasks::conclude_if_ended(Rank rank) {
    const Task task = tasks_.at(rank);
    if (task.exit && !task.is_starting) {
        const Children::Exit& exit = *task.exit;
        tasks_.erase(rank);
        handlers_.ended({.rank = rank,
                         .pid = task.child->pid(),
                         .status = task.start_error ? task.start_error->status() : exit.status,
                         .signal = task.start_error ? 0 : exit.signal,
                         .ended_by_jobshell = task.ended_by_jobshell,
                         .start_time = duration_cast<Time>(task.start_time.time_since_epoch()),
                         .wall_time = duration_cast<Time>(Clock::now() - task.started),
                         .user_time = to_time(exit.usage.ru_utime),
                         .system_time = to_time(exit.usage.ru_stime),
                         .peak_memory_bytes = static_cast<uint64_t>(exit.usage.ru_maxrss) * 1024,
                         .start_error = task.start_error ? task.start_error->what() : ""},
                        exit.usage);
    }
    report_progress();
}

// A wrapper script dies of a signal at once, while the program under it may be writing its
// checkpoint. So a task that is being ended lasts as long as its process group.
void Tasks::report_progress() {
    const bool all_started = next_ == ranks_.size() && starting_ == 0;
    const auto is_failing = [](const auto& entry) { return entry.second.start_error.has_value(); };
    if (all_started && !reported_started_ && std::ranges::none_of(tasks_, is_failing)) {
        reported_started_ = true;
        handlers_.report(report::Started{pids_});
    }
    if (!tasks_.empty() || !(all_started || ending_))
        return;
    std::erase_if(signalled_groups_, [](pid_t group) { return kill(-group, 0) != 0; });
    if (!signalled_groups_.empty())
        next_idle_check_.start(group_check_period);
    else if (!std::exchange(reported_idle_, true))
        handlers_.report(report::Stage::idle);
}

std::map<Rank, pid_t> Tasks::running() const {
    std::map<Rank, pid_t> pids;
    for (const auto& [rank, task] : tasks_)
        if (const pid_t pid = task.child->pid(); pid != 0 && !task.exit)
            pids.emplace_hint(pids.end(), rank, pid);
    return pids;
}

pid_t Tasks::pid_of(Rank rank) const {
    const auto task = tasks_.find(rank);
    return task != tasks_.end() && !task->second.exit ? task->second.child->pid() : 0;
}

// Skips tasks that the scheduler has already signalled: a second copy would interrupt the handler
// in which a task saves its work.
void Tasks::signal(int number) {
    const bool session_has_it = scheduler_signalled_session(recent_sender_of(number));
    for (const auto& [rank, pid] : running())
        if (!session_has_it || getsid(pid) != getsid(0))
            children_.signal(pid, number);
}

void Tasks::suspend() {
    suspended_ = true;
    for (const auto& [rank, pid] : running())
        children_.signal_family(pid, SIGSTOP);
}

void Tasks::resume() {
    suspended_ = false;
    for (const auto& [rank, pid] : running())
        children_.signal_family(pid, SIGCONT);
    start_more();
}

void Tasks::reap_if_dying(Rank rank) {
    if (const pid_t pid = pid_of(rank))
        children_.reap_if_dying(pid);
}

void Tasks::end(int signal, const Callback& before_signal) {
    if (signal == SIGKILL && !kill_deadline_.active())
        kill_deadline_.start(time_to_die_);
    if (!std::exchange(ending_, true)) {
        suspended_ = false;
        starting_ -= std::erase_if(tasks_, [](const auto& entry) {
            return entry.second.is_starting && entry.second.child->cancel();
        });
        // A task that was already dying must not count as ended by jobshell.
        for (const auto& [rank, pid] : running()) {
            signalled_groups_.push_back(pid);
            if (!children_.reap_if_dying(pid))
                tasks_.at(rank).ended_by_jobshell = true;
            else if (!tasks_.contains(rank))
                std::erase(signalled_groups_, pid);
        }
    }
    if (signal == SIGKILL) // the orphan sweep kills what is left of the groups
        signalled_groups_.clear();
    before_signal();
    this->signal(signal);
    this->signal(SIGCONT); // a stopped task could not handle the signal
    report_progress();
}

void Tasks::give_up_on_survivors() {
    std::vector<Rank> ranks;
    std::vector<pid_t> pids;
    for (const auto& [rank, pid] : running()) {
        children_.stop_waiting_for(pid);
        ranks.push_back(rank);
        pids.push_back(pid);
    }
    has_survivors_ = !pids.empty();
    tasks_.clear();
    if (!pids.empty())
        handlers_.report(report::Survivors{RankSet(ranks), pids});
    report_progress();
}

} // namespace jobshell
