#pragma once

#include "pmix_server/openpmix/server_host.hpp"

namespace jobshell::openpmix {

// Answers other nodes' fetches of what a job's local ranks have committed. OpenPMIx waits for a
// rank's first commit, for ever if need be, but does not signal later commits, so this polls for
// them.
class FetchService {
public:
    FetchService(Namespace& nspace, ServerHost& host);

    void serve(const Fetch& request);
    void take_data(up::Data answer);
    void task_ended(Rank rank);

private:
    struct Question {
        Fetch request;
        bool is_repeat = false;
        std::unique_ptr<Timer> time_limit;
    };

    void ask_server(const Fetch& request, bool is_repeat);
    void limit_wait(uint64_t number);
    bool waits_for_later_commit(const Fetch& request);
    void poll_again();

    Namespace& nspace_;
    ServerHost& host_;
    std::map<uint64_t, Question> questions_;
    uint64_t next_number_ = 0;
    // When each fetch with no time limit of its own first missed its key, by asker and ticket.
    std::map<std::pair<Vertex, uint64_t>, Clock::time_point> first_misses_;
    std::set<Rank> polled_owners_;
    Timer next_poll_;
};

} // namespace jobshell::openpmix
