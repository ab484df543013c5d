#include "pmix_server/openpmix/fetch_service.hpp"

namespace jobshell::openpmix {
namespace {

constexpr Duration poll_period{20};

// After this long with no answer, a rank that has ended is taken to have committed nothing.
constexpr Duration wait_for_ended_owner{1000};

// An MPI may ask for a key that its peer never puts. The library waits this long for a local one.
constexpr Duration wait_for_later_commit{2000};

} // namespace

FetchService::FetchService(Namespace& nspace, ServerHost& host)
    : nspace_(nspace), host_(host), next_poll_(nspace.loop(), [this] { poll_again(); }) {}

void FetchService::serve(const Fetch& request) {
    if (nspace_.presence(request.owner) != Namespace::Presence::absent)
        ask_server(request, false);
    else if (nspace_.has_ended(request.owner) || nspace_.has_failed(request.owner))
        nspace_.answer_for_ended(request);
    else
        nspace_.hold(request);
}

void FetchService::task_ended(Rank rank) {
    for (const auto& [number, question] : questions_)
        if (question.request.owner == rank)
            limit_wait(number);
}

void FetchService::ask_server(const Fetch& request, bool is_repeat) {
    const uint64_t number = next_number_++;
    questions_[number].request = request;
    questions_[number].is_repeat = is_repeat;
    if (nspace_.has_ended(request.owner))
        limit_wait(number);
    down::RequestData order{.number = number, .key = request.key};
    order.owner = {nspace_.job().name_space, request.owner};
    host_.send(order);
}

void FetchService::limit_wait(uint64_t number) {
    questions_.at(number).time_limit =
        deadline(nspace_.loop(), wait_for_ended_owner, [this, number] {
            nspace_.answer_for_ended(questions_.extract(number).mapped().request);
        });
}

void FetchService::take_data(up::Data answer) {
    const auto question = questions_.extract(answer.number);
    if (!question)
        return;
    const Fetch& request = question.mapped().request;
    // The commit that we waited for may have added the key.
    if (!answer.has_key && !question.mapped().is_repeat)
        return ask_server(request, true);
    if (!answer.has_key && waits_for_later_commit(request)) {
        nspace_.hold(request);
        polled_owners_.insert(request.owner);
        if (!next_poll_.active())
            next_poll_.start(poll_period);
        return;
    }
    first_misses_.erase({request.asker, request.ticket});
    nspace_.answer(request, std::move(answer.data));
}

// The Exchange drops a held fetch once its asker has given up.
bool FetchService::waits_for_later_commit(const Fetch& request) {
    if (nspace_.has_ended(request.owner) || request.timed)
        return !nspace_.has_ended(request.owner);
    const auto miss = first_misses_.try_emplace({request.asker, request.ticket}, Clock::now());
    return Clock::now() - miss.first->second < wait_for_later_commit;
}

void FetchService::poll_again() {
    for (const Rank owner : std::exchange(polled_owners_, {}))
        nspace_.retry_fetches(owner);
}

} // namespace jobshell::openpmix
