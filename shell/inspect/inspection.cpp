#include "shell/inspect/inspection.hpp"

#include "shell/inspect/sampling.hpp"
#include "shell/inspect/snapshots.hpp"
#include "shell/installation.hpp"
#include "support/frame.hpp"

#include <fcntl.h>

#include <thread>

namespace jobshell::inspect {
namespace {

// A stuck task can block this for ever, so it owns all that it uses and nobody waits for it.
void gather(Query query, const std::vector<Task>& tasks, Duration time_limit, const Fd& unwinder,
            const Fd& answers) noexcept {
    const sigset_t broken_pipe = signal_set({SIGPIPE});
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    const Clock::time_point start = Clock::now();
    try {
        write_all(unwinder.get(), frame(Request{query != Query::whole_stacks, time_limit}));
        if (query == Query::status)
            for (const RankStatus& status : sample(tasks))
                write_all(answers.get(), frame(Answer{.rank = status.rank, .status = status}));
        for (const Snapshot& snapshot : take_snapshots(tasks, start + time_limit / 2))
            write_all(unwinder.get(), frame(snapshot));
    } catch (const std::exception&) {
        return; // out of memory or threads; the ranks that are left get a note
    }
}

} // namespace

Inspection::Inspection(EventLoop& loop, Query query, std::vector<Task> tasks, Duration time_limit,
                       const StartUnwinder& start_unwinder, OnDone on_done)
    : query_(query), on_done_(std::move(on_done)), end_(loop, [this] { finish(); }) {
    for (const Task& task : tasks) {
        unanswered_.insert(task.rank);
        if (query == Query::status)
            statuses_[task.rank] = {task.rank, task.pid, task.pid, "unknown"};
    }
    end_.start({});
    if (tasks.empty())
        return;
    try {
        auto [to_unwinder, unwinders_input] = make_socket_pair();
        auto [from_unwinder, unwinders_output] = make_socket_pair();
        const Fd nowhere(checked(open("/dev/null", O_WRONLY | O_CLOEXEC), "cannot open /dev/null"));
        start_unwinder(installation::private_file("js-unwind"),
                       {unwinders_input.get(), unwinders_output.get(), nowhere.get()});
        answers_.emplace(
            loop, std::move(from_unwinder),
            [this](std::string_view bytes) { return take_answer(bytes); },
            [this, end = Clock::now() + time_limit] {
                if (Clock::now() < end)
                    why_unanswered_ = "could not be inspected: js-unwind ended early";
                end_.start({});
            });
        std::thread(gather, query, std::move(tasks), time_limit, std::move(to_unwinder),
                    std::move(unwinders_output))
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
    } else if (unanswered_.erase(answer.rank) != 0) {
        const RankSet rank = RankSet::range(answer.rank, 1);
        if (query_ != Query::status)
            findings_.stacks.add(rank, answer.stack);
        else if (!answer.waits_in.empty())
            statuses_[answer.rank].waits_in = answer.waits_in;
        if (query_ != Query::status && !answer.note.empty())
            findings_.note(rank, answer.note);
    }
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
