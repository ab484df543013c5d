#include "pmix_server/openpmix/lender.hpp"

namespace jobshell::openpmix {
namespace {

constexpr Duration retry_period{20};
constexpr Duration silence_of_ended_owner{1000};

// An MPI may ask for a key that its peer never puts. The library waits this long for a local one.
constexpr Duration patience_for_later_commit{2000};

} // namespace

void Lender::serve(const Fetch& request) {
    const uint64_t number = next_number_++;
    loans_[number] = {request, Clock::now()};
    if (nspace_.has_ended(request.owner))
        limit_silence(number);
    ask_library(number);
}

void Lender::task_ended(Rank rank) {
    for (const auto& [number, loan] : loans_)
        if (loan.request.owner == rank)
            limit_silence(number);
}

void Lender::ask_library(uint64_t number) {
    server_.send(down::RequestData{number, loans_.at(number).request.owner});
}

void Lender::take_data(uint64_t number, std::optional<std::string> data) {
    if (!loans_.contains(number))
        return;
    Loan& loan = loans_.at(number);
    const Fetch& request = loan.request;
    // The data is opaque, but holds each key as text.
    const bool lacks_key =
        data && !request.key.starts_with("pmix") && data->find(request.key) == std::string::npos;
    if (lacks_key && !nspace_.has_ended(request.owner) &&
        (request.timed || Clock::now() - loan.since < patience_for_later_commit))
        loan.retry =
            deadline(nspace_.loop(), retry_period, [this, number] { ask_library(number); });
    else
        nspace_.answer(loans_.extract(number).mapped().request, std::move(data));
}

void Lender::limit_silence(uint64_t number) {
    loans_.at(number).silence = deadline(nspace_.loop(), silence_of_ended_owner, [this, number] {
        nspace_.answer_for_ended(loans_.extract(number).mapped().request);
    });
}

} // namespace jobshell::openpmix
