#include "shell/root/run_job.hpp"

#include "shell/hosts/names.hpp"
#include "shell/node/node.hpp"
#include "shell/process/own_process.hpp"
#include "shell/root/attendance.hpp"
#include "shell/root/console.hpp"
#include "shell/root/input_relay.hpp"
#include "shell/root/result_files.hpp"
#include "shell/root/signal_relay.hpp"
#include "shell/root/stall_inquiry.hpp"
#include "shell/root/starters.hpp"
#include "shell/root/wording.hpp"
#include "support/overloaded.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

constexpr Duration time_to_report{2000};
constexpr unsigned most_survivors_told = 4;

// A shell that ssh starts has other limits than the user set. A personality's come later, and win.
void pass_on_callers_limits(JobPlan& plan) {
    for (const auto resource : {RLIMIT_NOFILE, RLIMIT_STACK, RLIMIT_CORE}) {
        rlimit limit{};
        getrlimit(resource, &limit);
        for (App& app : plan.apps)
            app.limits.insert(app.limits.begin(), {resource, limit.rlim_cur, "the caller"});
    }
}

// Leads a job through its phases. Each ends when every shell has reported the matching stage.
class Root {
public:
    explicit Root(Plan plan)
        : briefing_{std::move(plan.tree), std::move(plan.job), "jobshell-" + random_hex(24),
                    own_umask()},
          files_(loop_, plan_, lose_output()),
          shell_(loop_, briefing_, 0, plan_.inherited, shape_.size(),
                 {.on_order = [this](const Order& order) { obey(order); },
                  .on_peer_message =
                      [this](Vertex from, PeerMessage message) {
                          node_->receive(from, std::move(message));
                      },
                  .on_report =
                      [this](Vertex origin, const Report& report) {
                          std::visit([&](const auto& news) { this->hear(origin, news); }, report);
                      }}),
          console_(loop_, plan_, tree_, lose_output()),
          verdict_(loop_, plan_,
                   {say(), [this] { end_tasks(SIGTERM); },
                    [this](Rank rank) { tree_.order(order::Abandon{RankSet::range(rank, 1)}); },
                    [this](const Callback& then) { stalls_.hear_from_all(then); }}),
          stalls_(plan_, shape_.size(), tree_, verdict_, say()),
          attendance_(shape_, [this] { next_phase_.start({}); }),
          signals_(loop_, {std::bind_front(&Root::pass_on_signal, this),
                           [this] {
                               limit_patience(Duration(100));
                               kill_tasks();
                           },
                           [this] { suspend(); }}),
          connect_limit_(loop_, [this] { give_up_gathering(); }),
          time_limit_(loop_, [this] { run_out_of_time(); }),
          kill_limit_(loop_, [this] { kill_tasks(); }),
          last_hope_(loop_, [this] { give_up_on_silent_nodes(); }),
          next_phase_(loop_, [this] { advance(); }) {}

    int run(std::optional<Doorway> doorway) {
        enter(Phase::gathering);
        if (plan_.timeouts.job)
            time_limit_.start(*plan_.timeouts.job);
        report_failure_of(tree_, [&] {
            if (shape_.size() > 1)
                gather(doorway ? std::move(*doorway)
                               : Doorway(briefing_.tree.iface, briefing_.tree.connect_timeout));
            node_.emplace(shell_);
            tree_.report(report::Stage::ready);
        });
        console_.start();
        files_.start();
        run_through_failures(shell_);
        return verdict_.status();
    }

private:
    enum class Phase : uint8_t { gathering, running, finishing, closing };

    StallInquiry::Say say() {
        return [this](const std::string& message) { console_.say(message); };
    }

    std::string host_of(Vertex vertex) const {
        const std::optional<NodeId> node = shape_.node_of(vertex);
        return node ? plan_.hosts.at(*node) : machine_name();
    }

    void obey(const Order& order) {
        if (node_)
            node_->obey(order);
    }

    void gather(Doorway doorway) {
        const Invitation invitation = doorway.invitation;
        const auto allow_time = [this] { connect_limit_.start(briefing_.tree.connect_timeout); };
        allow_time();
        muster_.emplace(shell_, std::move(doorway), [this](const std::string& host) {
            if (starters_)
                starters_->shell_called(host);
        });
        if (briefing_.tree.launcher != "join")
            starters_.emplace(shell_, invitation, muster_->silent_hosts(), allow_time);
    }

    void give_up_gathering() {
        std::vector<std::string> hosts = muster_->silent_hosts();
        if (starters_)
            std::erase_if(hosts, [&](const auto& host) { return !starters_->has_launched(host); });
        if (hosts.empty())
            for (const Vertex vertex : attendance_.awaited())
                hosts.push_back(host_of(vertex));
        verdict_.fail(exit_status::own_error,
                      fmt::format("{} did not join the job within {} (-o connect-timeout){}",
                                  host_phrase(hosts), duration_text(briefing_.tree.connect_timeout),
                                  starters_ ? starters_->last_words(hosts.at(0)) : ""));
    }

    void enter(Phase phase) {
        phase_ = phase;
        attendance_.await_all();
    }

    void advance() {
        if (phase_ == Phase::gathering && !ending_)
            return start();
        if (phase_ == Phase::running) {
            time_limit_.stop(); // the tasks were in time, however slowly their output is read
            enter(Phase::finishing);
            return tree_.order(order::Step::finish);
        }
        if (phase_ != Phase::closing)
            close();
    }

    void start() {
        connect_limit_.stop();
        enter(Phase::running);
        tree_.order(order::Step::start);
        if (!plan_.stdio.stdin_ranks.empty() && !hands_over_stdin(plan_, briefing_.tree.root_node))
            input_.emplace(loop_, plan_, shape_, tree_);
    }

    // An outer launcher may kill the root once another shell exits, so they are dismissed last.
    void close() {
        phase_ = Phase::closing;
        connect_limit_.stop();
        time_limit_.stop();
        stalls_.conclude();
        verdict_.conclude();
        console_.when_flushed([this] {
            files_.write(verdict_, [this] { console_.when_flushed([this] { dismiss(); }); });
        });
    }

    void dismiss() {
        tree_.order(order::Dismiss{verdict_.status()});
        if (muster_)
            muster_->close();
        if (!starters_)
            return loop_.stop();
        std::set<std::string> lost_hosts;
        for (const Vertex vertex : attendance_.lost())
            lost_hosts.insert(host_of(vertex));
        starters_->wind_down(lost_hosts, [this] { loop_.stop(); });
    }

    void end_tasks(int signal) {
        if (phase_ == Phase::gathering)
            next_phase_.start({});
        else
            tree_.order(order::Signal{signal, true});
        if (!std::exchange(ending_, true))
            kill_limit_.start(plan_.timeouts.kill);
        limit_patience(std::max(plan_.timeouts.kill, Duration(1000)));
    }

    void limit_patience(Duration patience) {
        console_.limit_patience(patience);
        files_.limit_patience(patience);
        if (phase_ != Phase::gathering)
            tree_.order(order::Patience{patience});
    }

    void run_out_of_time() {
        if (ending_)
            return;
        if (phase_ == Phase::running)
            stalls_.tell_what_ranks_wait_in();
        verdict_.fail(exit_status::time_limit, "the job reached its time limit of " +
                                                   duration_text(plan_.timeouts.job.value()));
    }

    void kill_tasks() {
        tree_.order(order::Signal{SIGKILL, true});
        if (!last_hope_.active())
            last_hope_.start(plan_.timeouts.time_to_die() + time_to_report);
    }

    void give_up_on_silent_nodes() {
        std::vector<std::string> hosts;
        for (const Vertex vertex : std::set(attendance_.awaited())) {
            if (phase_ == Phase::running && vertex != 0 && !attendance_.lost().contains(vertex)) {
                hosts.push_back(host_of(vertex));
                attendance_.lose_subtree(vertex);
            }
        }
        if (!hosts.empty())
            fail_and_tell(exit_status::own_error,
                          "no word from " + host_phrase(hosts) + " that its tasks were killed");
    }

    void pass_on_signal(int number, const std::string& whom) {
        if (!ends_a_job(number))
            return tree_.order(order::Signal{number, false});
        verdict_.interrupted(number, whom);
        end_tasks(number);
    }

    void suspend() {
        const bool has_tasks = phase_ != Phase::gathering;
        if (has_tasks) {
            tree_.order(order::Step::suspend);
            tree_.deliver_own_orders();
        }
        stop_own_process();
        if (has_tasks)
            tree_.order(order::Step::resume);
    }

    // For a loss that the user must hear of even if it is not the job's first failure.
    void fail_and_tell(int status, const std::string& what) {
        if (verdict_.status() != 0 && ending_)
            console_.say(what);
        verdict_.fail(status, what);
    }
    Writer::OnLoss lose_output() {
        return [this](const std::string& what) { fail_and_tell(exit_status::failure, what); };
    }

    std::string on_host(Vertex origin, const std::string& message) const {
        return origin == 0 ? message : "on " + host_of(origin) + ": " + message;
    }

    void hear(Vertex origin, report::Stage stage) {
        const Phase ended = stage == report::Stage::ready  ? Phase::gathering
                            : stage == report::Stage::idle ? Phase::running
                                                           : Phase::finishing;
        if (ended == phase_)
            attendance_.stop_awaiting(origin);
    }
    void hear(Vertex origin, const report::Failure& failure) {
        verdict_.fail(failure.status, on_host(origin, failure.message));
    }

    void hear(Vertex origin, const report::OutputLost& loss) {
        if (!std::exchange(has_lost_a_file_, true)) // a full disk is full for every node
            fail_and_tell(exit_status::failure, on_host(origin, loss.what));
    }

    void hear(Vertex origin, const report::Survivors& survivors) {
        if (++survivors_told_ <= most_survivors_told)
            console_.say(survivors_text(plan_, host_of(origin), survivors));
    }

    void hear(Vertex origin, const report::Signalled& signal) {
        if (!ending_)
            signals_.sent_to_node(signal.number, host_of(origin));
    }

    void hear(Vertex /*origin*/, const report::Lost& lost) {
        if (phase_ == Phase::closing || attendance_.lost().contains(lost.child))
            return;
        const std::string host = host_of(lost.child);
        fail_and_tell(exit_status::own_error,
                      fmt::format("lost the shell on {}: {}{}", host, lost.why,
                                  starters_ ? starters_->last_words(host) : ""));
        attendance_.lose_subtree(lost.child);
    }
    void hear(Vertex /*origin*/, const TaskEvent& event) {
        verdict_.task_event(event);
        if (const auto* stall = std::get_if<task_event::Stalled>(&event); stall && !ending_)
            stalls_.stalled(*stall);
    }
    void hear(Vertex origin, const report::Output& output) { console_.write(origin, output); }
    void hear(Vertex origin, report::InputTaken taken) { input_.value().taken(origin, taken); }
    void hear(Vertex /*origin*/, const report::TaskExit& exit) { verdict_.task_ended(exit); }
    void hear(Vertex /*origin*/, const report::Census& answer) { stalls_.answered(answer); }
    void hear(Vertex /*origin*/, const report::PmixTrace& trace) { files_.add_trace(trace.lines); }

    Briefing briefing_;
    const JobPlan& plan_ = briefing_.plan;
    TreeShape shape_ = briefing_.shape();
    EventLoop loop_;
    ResultFiles files_;
    ShellParts shell_;
    Tree& tree_ = shell_.tree;
    Console console_;
    Verdict verdict_;
    StallInquiry stalls_;
    std::optional<Muster> muster_;
    std::optional<Starters> starters_;
    std::optional<Node> node_;
    std::optional<InputRelay> input_;

    Phase phase_ = Phase::gathering;
    bool ending_ = false;
    bool has_lost_a_file_ = false;
    unsigned survivors_told_ = 0;
    Attendance attendance_;
    SignalRelay signals_;
    Timer connect_limit_;
    Timer time_limit_;
    Timer kill_limit_;
    Timer last_hope_;
    Timer next_phase_;
};

} // namespace

int run_job(Plan plan, std::optional<Doorway> doorway) {
    pass_on_callers_limits(plan.job);
    prepare_own_process();
    return Root(std::move(plan)).run(std::move(doorway));
}

} // namespace jobshell
