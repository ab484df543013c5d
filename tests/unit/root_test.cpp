// The root's decisions, which do no I/O, under the orders of events that real processes rarely hit.

#include "shell/root/connections.hpp"
#include "shell/root/lifecycle.hpp"
#include "shell/root/slots.hpp"
#include "shell/root/stall_reporter.hpp"
#include "shell/root/verdict.hpp"

#include <catch2/catch.hpp>

#include <csignal>
#include <deque>
#include <random>

namespace jobshell::test {
namespace {

using Catch::Matchers::Contains;
using Phase = Lifecycle::Phase;
using report::Stage;

// Two ranks on each of n0, n1, ..., whose shells are 0, 1, ...
JobSpec job_on(uint32_t nodes) {
    JobSpec job;
    std::vector<NodeId> node_of_rank;
    for (NodeId node = 0; node < nodes; ++node) {
        job.plan.hosts.push_back("n" + std::to_string(node));
        job.vertices.push_back(node);
        node_of_rank.insert(node_of_rank.end(), 2, node);
    }
    job.plan.layout = Layout(node_of_rank);
    job.plan.apps.push_back({.argv = {"app"}, .tasks = 2 * nodes});
    job.plan.timeouts.kill = Duration(5000);
    job.plan.timeouts.fence = Duration(9000);
    return job;
}

// A job's lifecycle and verdict, with shells that obey after any delay. Each link keeps its order.
class Simulation {
public:
    Simulation(uint32_t nodes, unsigned seed)
        : job_(job_on(nodes)), shells_(nodes), random_(seed) {}

    // Up to `mishaps` times a rank fails, a node is lost, or the user sends a signal.
    void run(unsigned mishaps) {
        for (Shell& shell : shells_)
            shell.reports.emplace_back(Stage::ready);
        for (int step = 0; lifecycle.phase() != Phase::closed; ++step) {
            REQUIRE(step < 100'000);
            const Vertex vertex = random_() % shells_.size();
            if (mishaps > 0 && random_() % 30 == 0) {
                --mishaps;
                go_wrong(vertex);
            } else if (kill_alarm_ && random_() % 50 == 0) {
                kill_alarm_ = false;
                lifecycle.kill_tasks();
            } else if (!shells_[vertex].is_lost) {
                take_turn(vertex);
            }
        }
        verdict.conclude();
    }

    bool any_task_runs() const {
        return std::ranges::any_of(
            shells_, [](const Shell& shell) { return !shell.is_lost && !shell.running.empty(); });
    }

private:
    struct Shell {
        std::deque<Order> orders;
        std::deque<Report> reports;
        std::vector<Rank> running;
        bool is_ending = false;
        bool is_lost = false;
    };

    void go_wrong(Vertex vertex) {
        Shell& shell = shells_[vertex];
        const unsigned kind = random_() % 3;
        if (kind == 0 && !shell.running.empty() && !shell.is_ending && !shell.is_lost) {
            end_task(shell, {.status = 5});
        } else if (kind == 1 && !std::exchange(shell.is_lost, true)) {
            was_hurt = true;
            verdict.fail_and_tell(125, "lost");
            lifecycle.lost(VertexSet::range(vertex, 1));
        } else if (kind == 2) {
            was_interrupted = true;
            verdict.interrupted(143, "signal");
            lifecycle.end_tasks(SIGTERM);
        }
    }

    static void end_task(Shell& shell, report::TaskExit exit) {
        exit.rank = shell.running.back();
        shell.running.pop_back();
        shell.reports.emplace_back(exit);
        if (shell.running.empty())
            shell.reports.emplace_back(Stage::idle);
    }

    void obey(Vertex vertex, const Order& order) {
        Shell& shell = shells_[vertex];
        const auto* step = std::get_if<order::Step>(&order);
        if (step == nullptr) {
            shell.is_ending = true;
        } else if (*step == order::Step::start) {
            shell.running = job_.plan.layout.ranks_on(vertex);
        } else {
            CHECK_FALSE(any_task_runs());
            shell.reports.emplace_back(Stage::done);
        }
    }

    void take_turn(Vertex vertex) {
        Shell& shell = shells_[vertex];
        const unsigned kind = random_() % 3;
        if (kind == 0 && !shell.orders.empty()) {
            obey(vertex, shell.orders.front());
            shell.orders.pop_front();
        } else if (kind == 1 && !shell.reports.empty()) {
            const Report report = shell.reports.front();
            shell.reports.pop_front();
            if (const auto* exit = std::get_if<report::TaskExit>(&report)) {
                was_hurt = was_hurt || exit->status != 0;
                verdict.task_ended(*exit);
            } else {
                lifecycle.reached(vertex, std::get<Stage>(report));
            }
        } else if (kind == 2 && !shell.running.empty()) {
            end_task(shell, {.signal = shell.is_ending ? SIGTERM : 0,
                             .ended_by_jobshell = shell.is_ending});
        }
    }

    JobSpec job_;
    std::vector<Shell> shells_;
    std::mt19937 random_;
    bool kill_alarm_ = false;

public:
    std::vector<Phase> phases;
    std::vector<std::string> causes;
    bool was_hurt = false;
    bool was_interrupted = false;
    Lifecycle lifecycle{job_.vertices,
                        job_.plan.timeouts.kill,
                        {[this](const Order& order) {
                             for (Shell& shell : shells_)
                                 shell.orders.push_back(order);
                         },
                         [this](Phase phase) { phases.push_back(phase); },
                         [this](Duration) { kill_alarm_ = true; }, [] {}}};
    Verdict verdict{job_,
                    {.say = [](const std::string&) {},
                     .failed = [this](int, const std::string& cause) { causes.push_back(cause); },
                     .end_job = [this] { lifecycle.end_tasks(SIGTERM); }}};
};

struct Judged {
    explicit Judged(bool keep_going = false) { job.plan.keep_going = keep_going; }

    JobSpec job = job_on(2);
    std::string said;
    int endings = 0;
    std::vector<Rank> abandoned;
    Callback when_all_are_heard;
    Verdict verdict{job,
                    {[this](const std::string& line) { said += line + "\n"; },
                     [this](int, const std::string& cause) { said += cause + "\n"; },
                     [this] { ++endings; }, [this](Rank rank) { abandoned.push_back(rank); },
                     [this](Callback then) { when_all_are_heard = std::move(then); },
                     [](Duration) {}}};
};

} // namespace

TEST_CASE("in any order of events a job closes once, with one cause and no task left", "[root]") {
    for (unsigned seed = 0; seed < 2000; ++seed) {
        INFO("seed " << seed);
        Simulation job(1 + seed % 4, seed);
        job.run(seed % 5);
        REQUIRE(std::ranges::is_sorted(job.phases));
        REQUIRE(std::ranges::adjacent_find(job.phases) == job.phases.end());
        REQUIRE_FALSE(job.any_task_runs());
        REQUIRE(job.causes.size() == (job.verdict.status() != 0 ? 1 : 0));
        if (job.was_hurt)
            REQUIRE(job.verdict.status() != 0);
        if (!job.was_interrupted) // a task that jobshell ended never gives the status
            REQUIRE((job.verdict.status() == 0 ? !job.was_hurt : job.verdict.status() != 143));
    }
}

TEST_CASE("a dead rank is blamed before the peer that aborts of it, whichever is heard first",
          "[root]") {
    const bool abort_comes_first = GENERATE(false, true);
    Judged judged;
    if (abort_comes_first)
        judged.verdict.task_event(task_event::Aborted{0, 15, "lost a peer"});
    judged.verdict.task_ended({.rank = 3, .signal = SIGSEGV});
    if (abort_comes_first)
        judged.when_all_are_heard();
    else
        judged.verdict.task_event(task_event::Aborted{0, 15, "lost a peer"});
    CHECK(judged.verdict.status() == 139);
    CHECK(judged.said == "rank 3 on n1 was killed by SIGSEGV\n");
    CHECK(judged.endings == 1);
}

TEST_CASE("under --keep-going a rank that cannot be executed is one failure among others",
          "[root]") {
    Judged judged(true);
    judged.verdict.task_ended({.rank = 2, .status = 126, .start_error = "cannot run x"});
    judged.verdict.task_ended({.rank = 0, .status = 4});
    judged.verdict.conclude();
    CHECK(judged.endings == 0);
    CHECK(judged.abandoned == std::vector<Rank>{2, 0});
    CHECK(judged.verdict.status() == 126);
    CHECK(judged.said ==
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
    StallReporter stalls(
        job, shape,
        {.time_out = [&](const std::string& text) { cause += text; },
         .ask = [given = answer](const question::Waits&, const OnAnswer& then) { then(given); }});
    const FenceId fence{FrontEndKind::native, RankSet::range(0, 4), 1};
    for (const Rank rank : {0, 2}) // each node tells of it
        stalls.stalled({task_event::Stalled::Stage::past_timeout, rank, "a fence", fence});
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
    std::vector<JobPlan> running;
    int started = 0;
    for (int step = 0; step < 2000; ++step) {
        JobPlan plan = job_on(1).plan;
        plan.apps[0].cores_per_task = random() % 5;
        plan.apps[0].gpus_per_task = random() % 4 / 3;
        if (slots.has_room(plan)) {
            slots.take(plan);
            REQUIRE(plan.shares.at(0).cores.size() >= 2 * plan.apps[0].cores_per_task);
            REQUIRE(plan.shares.at(0).gpus.size() == 2 * plan.apps[0].gpus_per_task);
            running.push_back(plan);
            ++started;
        } else {
            REQUIRE_FALSE(running.empty());
            std::swap(running[random() % running.size()], running.back());
            slots.give_back(running.back());
            running.pop_back();
        }
        std::set<std::pair<bool, uint32_t>> held;
        for (const JobPlan& job : running) {
            for (const uint32_t core : job.shares[0].cores)
                REQUIRE(held.emplace(false, core).second);
            for (const uint32_t gpu : job.shares[0].gpus)
                REQUIRE(held.emplace(true, gpu).second);
        }
    }
    for (const JobPlan& job : running)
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

} // namespace jobshell::test
