// A job's state machine, under seeded orders of events that real processes rarely hit.

#include "job_specs.hpp"

#include "shell/root/job_state.hpp"
#include "support/overloaded.hpp"

#include <catch2/catch.hpp>

#include <deque>
#include <random>

namespace jobshell::test {
namespace {

using effect::Milestone;

// Its shells obey after any delay, and each link keeps its order. An alarm may ring at any time.
class JobSimulation {
public:
    JobSimulation(uint32_t nodes, unsigned seed)
        : job_(varied(job_on(nodes), seed)), shape_(nodes, 0, 32), shells_(nodes), random_(seed),
          state_(job_, {shape_, job_.plan.hosts, Duration(1), seed / 4 % 2 == 0}) {}

    // Up to `mishaps` times a rank fails, a node is lost or freezes, or the user ends the job.
    void run(unsigned mishaps) {
        for (SimulatedShell& shell : shells_)
            shell.reports.emplace_back(report::Ready{});
        for (int step = 0; milestones.empty() || milestones.back() != Milestone::closed; ++step) {
            REQUIRE(step < 100'000);
            const Vertex vertex = random_() % shells_.size();
            if (mishaps > 0 && random_() % 30 == 0) {
                --mishaps;
                go_wrong(vertex);
            } else if (!alarms_.empty() && random_() % 20 == 0) {
                handle(alarms_
                           .extract(std::next(alarms_.begin(),
                                              static_cast<long>(random_() % alarms_.size())))
                           .value());
            } else if (!questions_.empty() && random_() % 10 == 0) {
                answer_first_question();
            } else if (!shells_[vertex].is_gone) {
                take_turn(vertex);
            }
        }
    }

    bool any_task_runs() const {
        return std::ranges::any_of(shells_, [](const SimulatedShell& shell) {
            return !shell.is_gone && !shell.running.empty();
        });
    }
    bool has_open_question() const { return !questions_.empty(); }
    int status() const { return state_.verdict().status(); }

    std::vector<Milestone> milestones;
    std::vector<std::string> causes;
    bool was_hurt = false;
    bool was_interrupted = false;

private:
    struct SimulatedShell {
        std::deque<Order> orders;
        std::deque<Report> reports;
        std::vector<Rank> running;
        bool is_ending = false;
        bool is_gone = false; // lost or frozen
    };

    static JobSpec varied(JobSpec job, unsigned seed) {
        job.plan.stacks_on_timeout = seed / 8 % 2 == 0;
        job.plan.timeouts.in_allocation = seed / 16 % 2 == 0;
        return job;
    }

    void handle(const JobEvent& event) {
        const Overloaded visitor{
            [this](const effect::Send& send) {
                for (SimulatedShell& shell : shells_)
                    shell.orders.push_back(send.order);
            },
            [this](const effect::Ask& ask) { questions_.push_back(ask); },
            [this](const effect::SetAlarm& set) {
                alarms_.erase(set.alarm);
                if (set.delay)
                    alarms_.insert(set.alarm);
            },
            [this](const effect::Failed& failure) { causes.push_back(failure.cause); },
            [this](const effect::GiveUp& loss) {
                handle(job_event::ShellsLost{loss.shells, loss.message});
            },
            [this](Milestone milestone) { milestones.push_back(milestone); },
            [](const auto& /*is for the user*/) {}};
        for (const JobEffect& effect : state_.handle(event))
            std::visit(visitor, effect);
    }

    void answer_first_question() {
        job_event::Answered reply{std::move(questions_.front())};
        questions_.pop_front();
        for (const Vertex vertex : reply.ask.shells.list())
            if (shells_[vertex].is_gone)
                reply.answer.silent.push_back(vertex);
        handle(reply);
    }

    void go_wrong(Vertex vertex) {
        SimulatedShell& shell = shells_[vertex];
        const unsigned kind = random_() % 5;
        if (kind == 0 && !shell.running.empty() && !shell.is_ending && !shell.is_gone) {
            end_task(shell, {.status = 5});
        } else if (kind == 1 && vertex > 0 && !std::exchange(shell.is_gone, true)) {
            was_hurt |= state_.phase() != JobState::Phase::closed;
            handle(job_event::ShellsLost{VertexSet::range(vertex, 1), "lost"});
        } else if (kind == 2) {
            was_interrupted = true;
            handle(SignalRelay::Signal{SIGTERM});
        } else if (kind == 3) {
            was_interrupted = true;
            handle(job_event::OutOfTime{"time is up"});
        } else if (kind == 4 && vertex > 0) { // only the user's second signal ends the wait for it
            was_interrupted = shell.is_gone = true;
            handle(job_event::Kill{});
        }
    }

    static void end_task(SimulatedShell& shell, report::TaskExit exit) {
        exit.rank = shell.running.back();
        shell.running.pop_back();
        shell.reports.emplace_back(exit);
        if (shell.running.empty())
            shell.reports.emplace_back(report::Stage::idle);
    }

    void follow(Vertex vertex, const Order& order) {
        SimulatedShell& shell = shells_[vertex];
        if (std::holds_alternative<order::Signal>(order)) {
            shell.is_ending = true;
        } else if (std::holds_alternative<order::Start>(order)) {
            shell.running = job_.plan.layout.ranks_on(vertex);
            shell.reports.emplace_back(report::Started{{1, 2}});
        } else if (std::holds_alternative<order::Step>(order)) {
            CHECK_FALSE(any_task_runs());
            shell.reports.emplace_back(report::Stage::done);
        }
    }

    void take_turn(Vertex vertex) {
        SimulatedShell& shell = shells_[vertex];
        const unsigned kind = random_() % 3;
        if (kind == 0 && !shell.orders.empty()) {
            follow(vertex, shell.orders.front());
            shell.orders.pop_front();
        } else if (kind == 1 && !shell.reports.empty()) {
            const Report report = shell.reports.front();
            shell.reports.pop_front();
            const auto* exit = std::get_if<report::TaskExit>(&report);
            was_hurt |= exit != nullptr && exit->status != 0;
            handle(job_event::Reported{vertex, report});
        } else if (kind == 2 && !shell.running.empty()) {
            end_task(shell, {.signal = shell.is_ending ? SIGTERM : 0,
                             .ended_by_jobshell = shell.is_ending});
        }
    }

    JobSpec job_;
    TreeShape shape_;
    std::vector<SimulatedShell> shells_;
    std::mt19937 random_;
    JobState state_;
    std::set<Alarm> alarms_;
    std::deque<effect::Ask> questions_;
};

} // namespace

TEST_CASE("in any order of events a job closes once, with one cause and no task left", "[root]") {
    for (unsigned seed = 0; seed < 2000; ++seed) {
        INFO("seed " << seed);
        JobSimulation job(1 + seed % 4, seed);
        job.run(seed % 5);
        for (const Milestone once : {Milestone::running, Milestone::started, Milestone::ending})
            REQUIRE(std::ranges::count(job.milestones, once) <= 1);
        REQUIRE_FALSE(job.any_task_runs());
        REQUIRE_FALSE(job.has_open_question());
        REQUIRE(job.causes.size() == (job.status() != 0 ? 1 : 0));
        if (job.was_hurt)
            REQUIRE(job.status() != 0);
        if (!job.was_interrupted) // a task that jobshell ended never gives the status
            REQUIRE((job.status() == 0 ? !job.was_hurt : job.status() != 143));
    }
}

TEST_CASE("a rank that the scheduler kills just before its shell is not blamed", "[root]") {
    JobSpec job = job_on(2);
    job.plan.timeouts.in_allocation = true;
    const TreeShape shape(2, 0, 32);
    JobState state(job, {shape, job.plan.hosts, Duration(1)});
    for (const Vertex shell : {0, 1})
        state.handle(job_event::Reported{shell, report::Ready{}});
    report::TaskExit exit{.rank = 2, .signal = SIGKILL};

    SECTION("the shell is lost next") {
        state.handle(job_event::Reported{1, exit});
        state.handle(job_event::ShellsLost{VertexSet::range(1, 1), "lost"});
        state.handle(Alarm::held_exits);
        CHECK(state.verdict().status() == 125);
    }
    SECTION("the shell lives on, so the rank was killed alone") {
        state.handle(job_event::Reported{1, exit});
        state.handle(Alarm::held_exits);
        CHECK(state.verdict().status() == 137);
    }
    SECTION("the kernel killed it for its memory, which needs no wait") {
        exit.out_of_memory = inspect::OutOfMemory{};
        state.handle(job_event::Reported{1, exit});
        CHECK(state.verdict().status() == 137);
    }
}

} // namespace jobshell::test
