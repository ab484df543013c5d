// The root's decisions, which do no I/O, under the orders of events that real processes rarely hit.

#include "job_specs.hpp"

#include "shell/placement/slots.hpp"
#include "shell/root/connections.hpp"
#include "shell/root/signal_relay.hpp"
#include "shell/root/stall_reporter.hpp"
#include "shell/root/verdict.hpp"

#include <catch2/catch.hpp>

#include <csignal>
#include <random>

namespace jobshell::test {
namespace {

using Catch::Matchers::Contains;

struct Judged {
    explicit Judged(bool keep_going = false) { job.plan.keep_going = keep_going; }

    std::string said() const {
        std::string lines;
        for (const JobEffect& each : effects.list)
            if (const auto* say = std::get_if<effect::Say>(&each))
                lines += say->message + "\n";
            else if (const auto* failure = std::get_if<effect::Failed>(&each))
                lines += failure->cause + "\n";
        return lines;
    }

    template <class Effect>
    std::vector<Effect> all() const {
        std::vector<Effect> found;
        for (const JobEffect& each : effects.list)
            if (const auto* wanted = std::get_if<Effect>(&each))
                found.push_back(*wanted);
        return found;
    }

    JobSpec job = job_on(2);
    JobEffects effects;
    int endings = 0;
    Verdict verdict{job, effects, [this] { ++endings; }};
};

} // namespace

TEST_CASE("a dead rank is blamed before the peer that aborts of it, whichever is heard first",
          "[root]") {
    const bool abort_comes_first = GENERATE(false, true);
    Judged judged;
    if (abort_comes_first)
        judged.verdict.task_event(task_event::Aborted{0, 15, "lost a peer"});
    judged.verdict.task_ended({.rank = 3, .signal = SIGSEGV});
    if (abort_comes_first)
        judged.all<effect::Ask>().at(0).then({});
    else
        judged.verdict.task_event(task_event::Aborted{0, 15, "lost a peer"});
    CHECK(judged.verdict.status() == 139);
    CHECK(judged.said() == "rank 3 on n1 was killed by SIGSEGV\n");
    CHECK(judged.endings == 1);
}

TEST_CASE("under --keep-going a rank that cannot be executed is one failure among others",
          "[root]") {
    Judged judged(true);
    judged.verdict.task_ended({.rank = 2, .status = 126, .start_error = "cannot run x"});
    judged.verdict.task_ended({.rank = 0, .status = 4});
    judged.verdict.conclude();
    CHECK(judged.endings == 0);
    const auto abandoned = judged.all<effect::Abandon>();
    REQUIRE(abandoned.size() == 2);
    CHECK(abandoned[0].order.ranks == RankSet::range(2, 1));
    CHECK(abandoned[1].order.ranks == RankSet::range(0, 1));
    CHECK(judged.verdict.status() == 126);
    CHECK(judged.said() ==
          "rank 2 on n1 did not start: cannot run x\nrank 0 on n0 exited with status 4 too\n");
}

TEST_CASE("a stall is told even if a node is silent or no rank is missing", "[root]") {
    const auto [answer, words] = GENERATE(table<Answer, std::string>(
        {{Answer{.waits = {{3, 70}, {1, 50}}}, "ranks 1,3 (1 is pid 50 on n0, 3 is pid 70 on n1)"},
         {Answer{.silent = {1}}, "the ranks on n1, which did not answer"},
         {Answer{.fence_is_open = true}, "every rank has entered"},
         {Answer{}, ""}}));
    const JobSpec job = job_on(2);
    const TreeShape shape(2, 0, 2);
    std::string cause;
    JobEffects effects;
    StallReporter stalls(job, shape, effects, [&](const std::string& text) { cause += text; });
    const FenceId fence{FrontEndKind::native, RankSet::range(0, 4), 1};
    for (const Rank rank : {0, 2}) // each node tells of it
        stalls.stalled({task_event::Stalled::Stage::past_timeout, rank, "a fence", fence});
    REQUIRE(effects.list.size() == 1);
    std::get<effect::Ask>(effects.list[0]).then(answer);
    CHECK_THAT(cause, Contains(words));
    CHECK(cause.empty() == words.empty());
    CHECK(cause.find("9s") == cause.rfind("9s"));
}

TEST_CASE("jobs are connected from a spawn or a connect until the last disconnect", "[root]") {
    Connections connections;
    connections.spawn(1, 2);
    connections.connect({1, 2});
    connections.connect({1, 2, 3});
    connections.disconnect({1, 2});
    CHECK(connections.peers_of(1) == std::vector<JobId>{2, 3});
    connections.disconnect({1, 2, 3});
    CHECK(connections.peers_of(1).empty());
    connections.spawn(1, 4);
    connections.remove(4);
    CHECK(connections.peers_of(1).empty());
}

TEST_CASE("no core or GPU is ever held twice, and all come back", "[root]") {
    Resources resources;
    resources.hosts = {Host::with_slots("n0", 8)};
    Slots slots(resources);
    slots.set_hardware("n0", {16, 3});
    std::mt19937 random(1);
    std::vector<Holding> running;
    int started = 0;
    for (int step = 0; step < 2000; ++step) {
        JobPlan plan = job_on(1).plan;
        plan.apps[0].cores_per_task = random() % 5;
        plan.apps[0].gpus_per_task = random() % 4 / 3;
        if (slots.has_room(plan)) {
            running.push_back(slots.take(plan).at(0));
            REQUIRE(plan.shares.at(0).cores.size() >= 2 * plan.apps[0].cores_per_task);
            REQUIRE(plan.shares.at(0).gpus.size() == 2 * plan.apps[0].gpus_per_task);
            ++started;
        } else {
            REQUIRE_FALSE(running.empty());
            std::swap(running[random() % running.size()], running.back());
            slots.give_back(running.back());
            running.pop_back();
        }
        std::set<std::pair<bool, uint32_t>> held;
        for (const Holding& job : running) {
            for (const uint32_t core : job.share.cores)
                REQUIRE(held.emplace(false, core).second);
            for (const uint32_t gpu : job.share.gpus)
                REQUIRE(held.emplace(true, gpu).second);
        }
    }
    for (const Holding& job : running)
        slots.give_back(job);
    CHECK(started > 500);
    CHECK(slots.free().hosts == slots.whole().hosts);
}

TEST_CASE("sets of ranks unite and subtract as their members do", "[root]") {
    std::mt19937 random(1);
    for (int round = 0; round < 500; ++round) {
        std::vector<Rank> left, right, both, rest;
        for (Rank rank = 0; rank < 12; ++rank) {
            const unsigned in = random() % 4;
            for (auto [list, has] : {std::pair(&left, (in & 1) != 0), std::pair(&right, in >= 2),
                                     std::pair(&both, in != 0), std::pair(&rest, in == 1)})
                if (has)
                    list->push_back(rank);
        }
        REQUIRE((RankSet(left) | RankSet(right)).text() == RankSet(both).text());
        REQUIRE((RankSet(left) - RankSet(right)).text() == RankSet(rest).text());
    }
}

TEST_CASE("copies of a signal are dropped, and a second one kills", "[root]") {
    using Action = SignalRelay::Action;
    const auto at = [](int milliseconds) {
        return Clock::time_point() + std::chrono::hours(1) + Duration(milliseconds);
    };
    SignalRelay relay;
    CHECK(relay.judge({SIGUSR1, "n1"}, at(0)) == Action::pass_on);
    CHECK(relay.judge({SIGUSR1, "n2"}, at(10)) == Action::ignore);
    CHECK(relay.judge({SIGUSR1, "n2"}, at(300)) == Action::pass_on);
    CHECK(relay.judge({SIGUSR1, "n1"}, at(310)) == Action::ignore);
    CHECK(relay.judge({SIGINT, "", false, 0}, at(5000)) == Action::pass_on);
    CHECK(relay.judge({SIGINT, "", false, 77}, at(5500)) == Action::ignore); // a wrapper's
    CHECK(relay.judge({SIGINT, "n1"}, at(9000)) == Action::ignore);
    CHECK(relay.judge({SIGTERM, "", false, 88}, at(9100)) == Action::kill);

    SignalRelay under_flux;
    CHECK(under_flux.judge({SIGHUP, "", false, 7}, at(0)) == Action::pass_on);
    CHECK(under_flux.judge({SIGTERM, "", false, 7}, at(1)) == Action::pass_on);
    CHECK(under_flux.judge({SIGTERM, "", false, 7}, at(500)) == Action::kill);
}

} // namespace jobshell::test
