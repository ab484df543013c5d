#pragma once

#include "pmix_server/openpmix/server_process.hpp"

namespace jobshell::openpmix {

// Answers other nodes' fetches of what local ranks have committed. The library waits for a rank's
// first commit, for ever if need be, and does not tell of later ones.
class Lender {
public:
    Lender(Namespace& nspace, ServerProcess& server) : nspace_(nspace), server_(server) {}

    void serve(const Fetch& request);
    void take_data(uint64_t number, std::optional<std::string> data);
    void task_ended(Rank rank);

private:
    struct Loan {
        Fetch request;
        Clock::time_point since;
        std::unique_ptr<Timer> retry;
        std::unique_ptr<Timer> silence;
    };

    void ask_library(uint64_t number);
    void limit_silence(uint64_t number);

    Namespace& nspace_;
    ServerProcess& server_;
    std::map<uint64_t, Loan> loans_;
    uint64_t next_number_ = 0;
};

} // namespace jobshell::openpmix
