#include "shell/inspect/inspection.hpp"

#include "shell/inspect/processes.hpp"
#include "shell/inspect/snapshots.hpp"
#include "support/frame.hpp"

#include <thread>

namespace jobshell::inspect {
namespace {

// A stuck task can block this for ever, so its thread owns all that it uses and is never joined.
void gather(Query query, const std::vector<Task>& tasks, Duration time_limit,
            const TakeSnapshots& take, const Fd& unwinder, const Fd& answers) noexcept {
    const sigset_t broken_pipe = signal_set({SIGPIPE});
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    const Clock::time_point deadline = Clock::now() + time_limit / 2;
    const Threads which = query == Query::status ? Threads::main : Threads::all;
    try {
        if (query == Query::status)
            for (const RankStatus& status : measure_statuses(tasks))
                write_all(answers.get(), frame(Answer{.rank = status.rank, .status = status}));
        for (const ProcessSnapshot& process :
             take ? take() : take_snapshots(tasks, which, deadline))
            send_snapshot(unwinder, process);
    } catch (const std::exception&) {
        return; // out of memory or threads; the ranks that are left get a note
    }
}

} // namespace

Inspection::Inspection(EventLoop& loop, Query query, std::vector<Task> tasks, Duration time_limit,
                       Children& children, OnDone on_done, TakeSnapshots take)
    : query_(query), on_done_(std::move(on_done)), unwinder_(children),
      end_(loop, [this] { finish(); }) {
    for (const Task& task : tasks) {
        unanswered_.insert(task.rank);
        if (query == Query::status)
            statuses_[task.rank] = {task.rank, task.pid, task.pid, "unknown"};
    }
    end_.start({});
    if (tasks.empty())
        return;
    try {
        UnwinderLink link =
            unwinder_.start({query == Query::whole_stacks ? UnwindRequest::Wants::whole_stacks
                                                          : UnwindRequest::Wants::folded_stacks,
                             time_limit});
        answers_.emplace(
            loop, std::move(link.answers),
            [this](std::string_view bytes) { return take_answer(bytes); },
            [this, end = Clock::now() + time_limit] {
                if (Clock::now() < end)
                    why_unanswered_ = "could not be inspected: js-unwind ended early";
                end_.start({});
            });
        std::thread(gather, query, std::move(tasks), time_limit, std::move(take),
                    std::move(link.snapshots), std::move(link.unwinders_output))
            .detach();
        end_.start(time_limit);
    } catch (const std::exception& failure) {
        why_unanswered_ = std::string("could not be inspected: ") + failure.what();
    }
}

size_t Inspection::take_answer(std::string_view bytes) {
    const std::optional<std::string_view> body = first_frame(bytes);
    if (!body)
        return 0;
    const auto answer = wire::decode<Answer>(*body);
    if (answer.status) {
        statuses_[answer.rank] = *answer.status;
    } else if (query_ != Query::status) {
        const RankSet rank = RankSet::range(answer.rank, 1);
        for (const Stack& stack : answer.stacks)
            findings_.stacks.add(rank, stack);
        for (const std::string& note : answer.notes)
            findings_.note(rank, note);
    } else if (!answer.waits_in.empty()) {
        statuses_[answer.rank].waits_in = answer.waits_in;
    }
    if (answer.completes_rank)
        unanswered_.erase(answer.rank);
    if (unanswered_.empty())
        end_.start({});
    return frame_header_size + body->size();
}

void Inspection::finish() {
    answers_.reset();
    findings_.note(RankSet(std::vector(unanswered_.begin(), unanswered_.end())), why_unanswered_);
    for (const auto& [rank, status] : statuses_)
        findings_.statuses.push_back(status);
    const OnDone on_done = std::move(on_done_);
    on_done(std::move(findings_));
}

} // namespace jobshell::inspect
