#pragma once

// Questions that one shell asks of others. Their answers are merged on the way back.

#include "pmix_server/exchange/spawn.hpp"
#include "shell/inspect/findings.hpp"
#include "shell/tree/messages.hpp"

namespace jobshell {

namespace question {

// Has no content. Once it is answered, all of the shells' earlier reports have arrived.
struct Ping {};

// Who has not entered a fence or, without one, what each running rank waits in.
struct Waits {
    std::optional<FenceId> fence;
};

// For --ps and --stacks.
struct Inspect {
    inspect::Query query{};
};

// Sent with no_job. Asks for the cores and GPUs that the shell may hand out.
struct Hardware {
    Environment callers; // the tasks inherit its lists of GPUs
};

// For the root.
struct Spawn {
    Rank parent = 0;
    SpawnRequest request;
};

} // namespace question

struct Query {
    using Question = std::variant<question::Ping, question::Waits, question::Inspect,
                                  question::Hardware, question::Spawn>;

    JobId job = no_job;
    VertexSet audience;
    std::optional<Duration> time_limit;
    Question question;
};

struct RankWait {
    Rank rank = 0;
    int pid = 0;
    std::string wait; // empty if the rank waits in nothing that jobshell can see
};

// Each kind of question fills only its own members.
struct Answer {
    std::vector<Vertex> silent; // neither these nor the shells below them answered in time
    std::vector<RankWait> waits;
    bool fence_is_open = false; // a rank still waits in the fence that was asked about
    inspect::Findings findings;
    std::map<Vertex, NodeCounts> hardware;
    std::optional<SpawnResult> spawned;

    void merge(Answer other);
};

using OnAnswer = std::function<void(Answer)>;

// A ticket has meaning on one link only.
struct QueryMessage {
    uint64_t ticket = 0;
    std::variant<Query, Answer> body;
};

// One shell's part in queries: it forwards each toward the shells that are asked, and merges the
// answers.
class Queries {
public:
    struct Actions {
        // False if the link to that neighbour is gone.
        std::function<bool(Vertex neighbour, const QueryMessage&)> send;
        // Answers for this shell, now or later.
        std::function<void(const Query&, OnAnswer)> serve;
    };

    Queries(EventLoop& loop, const TreeShape::Position& position, Actions actions)
        : loop_(loop), position_(position), actions_(std::move(actions)) {}

    void ask(const Query& query, OnAnswer on_answer);
    void receive(Vertex from, QueryMessage message);
    void neighbour_lost(Vertex neighbour);

private:
    struct Open {
        std::vector<Vertex> awaited;
        Answer answer;
        OnAnswer on_answer;
        std::unique_ptr<Timer> deadline;
    };

    void open(Query query, std::optional<Vertex> from, OnAnswer on_answer);
    void take_answer(uint64_t ticket, Vertex from, Answer answer);
    void close(uint64_t ticket);

    EventLoop& loop_;
    const TreeShape::Position& position_;
    Actions actions_;
    std::map<uint64_t, Open> open_;
    uint64_t last_ticket_ = 0;
};

inline VertexSet vertices_of(const TreeShape::Subtree& subtree) {
    return VertexSet::range(subtree.top, subtree.end - subtree.top);
}

VertexSet silent_vertices(const Answer& answer, const TreeShape& shape);

} // namespace jobshell
