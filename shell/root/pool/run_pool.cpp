#include "shell/root/pool/run_pool.hpp"

#include "personalities/program.hpp"
#include "shell/plan/planner.hpp"
#include "shell/root/control/inspection_service.hpp"
#include "shell/root/pool/job_queue.hpp"
#include "support/installation.hpp"
#include "support/process/own_process.hpp"
#include "support/process/proc.hpp"

#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>

namespace jobshell {
namespace {

using control::View;

// The pool's command may have left a background jobshell that has yet to submit its job.
constexpr Duration time_for_late_jobs{2000};
constexpr Duration late_job_check_period{10};
constexpr Duration time_to_report{2000};
constexpr uint64_t most_waiting_jobs = 15'000;
// For --ps, helper programs, and what a task needs only while it starts.
constexpr uint64_t descriptors_kept_free = 32;

// So that the command's mpirun, mpiexec and jsrun are ours, and reach the pool.
std::string search_path_with_links(const Environment& environment) {
    return installation::private_file("bin") + ":" +
           lookup(environment, "PATH").value_or(default_path);
}

class Pool {
public:
    Pool(const JobRequest& request, const Caller& caller, PoolPlan plan, std::string program,
         std::optional<Writer::File> report)
        : id_(plan.id), argv_(request.apps.at(0).argv), program_(std::move(program)),
          caller_(caller), hosts_(plan.tree.hosts), timeouts_(plan.timeouts),
          root_(loop_, {std::move(plan.tree), caller.environment},
                std::make_shared<const Resources>(std::move(plan.resources)), caller.environment,
                {[this] { count_hardware(); }, std::bind_front(&Pool::lose, this)}),
          scope_(root_.loop(), [this](const Error& error) { fail(error); }),
          log_(scope_, id_, std::move(report), request.verbose),
          control_(scope_, control::socket_prefix() + id_, std::bind_front(&Pool::serve, this)),
          server_(scope_, fmt::format("jobshell-pool-{}-{}", geteuid(), id_),
                  std::bind_front(&Pool::serve, this)),
          signals_(scope_, forwarded_signals(), std::bind_front(&Pool::on_signal, this)),
          stop_(scope_, SIGTSTP, [this] { suspend(); }),
          end_check_(scope_, [this] { end_if_idle(); }),
          time_limit_(scope_, [this] { run_out_of_time(); }),
          kill_deadline_(scope_, [this] { kill_everything(); }),
          queue_(std::make_unique<JobQueue>(root_, log_, request.placement.oversubscribe, [this] {
              log_.show(queue_->counts());
              server_.limit_clients(most_waiting_ + queue_->counts().running);
              last_change_ = Clock::now();
              end_check_.start({});
          })) {}

    ~Pool() { queue_.reset(); }
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;

    int run() {
        if (!server_.is_open())
            throw system_error("cannot make the pool's socket");
        if (timeouts_.job)
            time_limit_.start(*timeouts_.job);
        root_.shell().spare_unknown_orphans();
        root_.nodes().start(std::nullopt);
        loop_.run();
        return status_.value_or(exit_status::own_error);
    }

private:
    std::string mark() const { return std::string(pool_variable) + "=" + server_.name(); }

    void count_hardware() {
        if (status_)
            return;
        const std::vector<Vertex> shells = root_.nodes().vertices_of_hosts(hosts_);
        root_.tree().ask({no_job, VertexSet(shells), root_.plan().connect_timeout,
                          question::Hardware{caller_.environment}},
                         [this, shells](const Answer& answer) {
                             scope_.guard([&] { start_command(shells, answer); });
                         });
    }

    // Running jobs come first. Clients for which no descriptor is left wait to be accepted.
    void divide_descriptors() {
        const auto open = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
        const uint64_t limit = callers_file_limit().rlim_max;
        const uint64_t spare = limit - std::min<uint64_t>(limit, open + descriptors_kept_free);
        const uint64_t when_full = root_.slots().total() * Admission::descriptors_for(1);
        most_waiting_ =
            std::clamp<uint64_t>(spare - std::min(spare, when_full),
                                 std::min(spare / 8 + 1, most_waiting_jobs), most_waiting_jobs);
        root_.admission().limit_descriptors(spare - std::min(spare, most_waiting_));
        server_.limit_clients(most_waiting_);
    }

    void start_command(const std::vector<Vertex>& shells, const Answer& answer) {
        if (status_)
            return;
        for (size_t node = 0; node < hosts_.size(); ++node) {
            if (!answer.hardware.contains(shells[node]))
                throw Error(hosts_[node] + " did not tell its cores and GPUs");
            root_.slots().set_hardware(hosts_[node], answer.hardware.at(shells[node]));
        }
        divide_descriptors();
        Environment environment = caller_.environment;
        environment["PATH"] = search_path_with_links(environment);
        environment[pool_variable] = server_.name();
        root_.shell().guardian().track({{Leftover::Kind::processes, mark()}});
        command_ = root_.shell().children().start(
            {.program = program_,
             .argv = argv_,
             .environment = assignments(environment),
             .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
             .keeps_callers_descriptors = true,
             .dies_with_shell = true,
             .group = Launch::Group::callers},
            Guardian::Role::task, [this](const Children::Exit& exit) {
                command_ = 0;
                end_with(exit_status::of_process(exit.status, exit.signal));
            });
    }

    void serve(const std::shared_ptr<control::Client>& client, const control::Request& request) {
        if (const auto* enlist = std::get_if<control::Enlist>(&request)) {
            if (is_closing_)
                throw Error("the pool has ended");
            queue_->enlist(client, *enlist);
        } else if (const auto* inspect = std::get_if<control::Inspect>(&request)) {
            serve_inspection(*inspect, client);
        } else if (std::holds_alternative<control::Describe>(request)) {
            client->reply({.out = "a pool for " + printable(join(argv_, " "), 60)});
        }
    }

    void serve_inspection(const control::Inspect& request,
                          const std::shared_ptr<control::Client>& client) {
        const bool is_about_pool = request.job_id.empty() || request.job_id == id_;
        if (is_about_pool && request.view == View::ps)
            return client->reply({.out = queue_->table()});
        if (is_about_pool && request.view == View::ps_json)
            return client->reply({.out = queue_->json(id_)});
        if (queue_->has_waiting(request.job_id))
            throw Error("job " + request.job_id + " is waiting for slots, and has no ranks yet");
        control::serve_inspection(root_, id_, request, client);
    }

    // If a shell fails to start on any host, the whole pool fails.
    void lose(const VertexSet& /*shells*/, const std::string& message) {
        if (command_ == 0 && !status_)
            return fail(Error(message));
        log_.say(message + "; the pool goes on without it");
    }

    void fail(const Error& error) {
        log_.say(error.what());
        end_with(error.status());
        kill_everything();
    }

    // A terminal's signal reaches the command directly, since it shares our process group.
    void on_signal(int number, pid_t sender) {
        note_signal(number, sender);
        const SignalRelay::Signal signal{number, "", false, sender, sender == getpgrp()};
        const SignalRelay::Action action = signal_relay_.judge(signal);
        if (action == SignalRelay::Action::kill)
            kill_everything();
        if (action != SignalRelay::Action::pass_on)
            return;
        if (command_ != 0 && sender != 0)
            kill(command_, number);
        if (ends_a_job(number))
            begin_to_end(signal_name(number), exit_status::signal_base + number,
                         timeouts_.time_to_save(signal.is_ctrl_c()));
        // After SIGTERM a script may start a job to save its work. After Ctrl-C, no further job is
        // wanted.
        queue_->signal_all(
            {number, ", sent to the pool", scheduler_signalled_tasks(sender), sender},
            number == SIGINT);
    }

    void run_out_of_time() {
        if (is_closing_)
            return;
        end_with(exit_status::time_limit);
        begin_to_end("its time limit of " + duration_text(timeouts_.job.value_or(Duration())),
                     exit_status::time_limit, timeouts_.kill);
        if (command_ != 0)
            kill(command_, SIGTERM);
        queue_->signal_all({SIGTERM, " at the pool's time limit", false, getpid()}, true);
    }

    void begin_to_end(const std::string& cause, int status, std::optional<Duration> time_to_save) {
        const PoolLog::Counts jobs = queue_->counts();
        log_.say(fmt::format("{} ends the pool, with {} running and {} waiting jobs", cause,
                             jobs.running, jobs.waiting));
        interruption_ = interruption_.value_or(status);
        if (command_ == 0)
            end_with(status);
        log_.set_deadline({timeouts_.kill + time_to_report});
        if (time_to_save)
            kill_deadline_.start(*time_to_save + time_to_report);
    }

    void kill_everything() {
        interruption_ = interruption_.value_or(exit_status::own_error);
        if (command_ != 0)
            root_.shell().children().signal_family(command_, SIGKILL);
        queue_->signal_all({SIGTERM, ", sent to the pool", false, getpid()}, true);
        for (JobFamily* family : root_.families())
            family->kill();
    }

    void suspend() {
        const pid_t command = command_;
        if (command != 0)
            kill(command, SIGTSTP);
        root_.suspend();
        if (command != 0)
            kill(command, SIGCONT);
    }

    void end_with(int status) {
        status_ = status_.value_or(status);
        last_change_ = Clock::now();
        end_check_.start({});
    }

    bool command_left_processes() {
        return std::ranges::any_of(root_.shell().children().orphans(), [this](pid_t pid) {
            return proc::file(pid, "environ").empty() || proc::has_any_variable(pid, {mark()});
        });
    }

    void end_if_idle() {
        if (!status_ || command_ != 0 || !queue_->empty() || is_closing_)
            return;
        if (!interruption_ && Clock::now() - last_change_ < time_for_late_jobs &&
            command_left_processes())
            return end_check_.start(late_job_check_period);
        is_closing_ = true;
        const int status = *status_ != 0 ? *status_ : interruption_.value_or(0);
        log_.close(status, root_.slots().total(), [this, status](bool is_written) {
            status_ = is_written || status != 0 ? status : exit_status::failure;
            root_.nodes().shut_down(status, [this] { loop_.stop(); });
        });
    }

    std::string id_;
    std::vector<std::string> argv_;
    std::string program_;
    const Caller& caller_;
    std::vector<std::string> hosts_;
    Timeouts timeouts_;
    SignalRelay signal_relay_;
    pid_t command_ = 0;
    std::optional<int> status_;
    Clock::time_point last_change_;
    std::optional<int> interruption_; // the pool's status, should the command's be 0
    uint64_t most_waiting_ = 0;
    bool is_closing_ = false;

    EventLoop loop_;
    Root root_;
    EventLoop scope_;
    PoolLog log_;
    control::Server control_;
    control::Server server_; // for jobs alone, so that --ps need not wait behind them
    SignalWatch signals_;
    PendingSignalWatch stop_;
    Timer end_check_;
    Timer time_limit_;
    Timer kill_deadline_;
    std::unique_ptr<JobQueue> queue_;
};

} // namespace

int run_pool(const JobRequest& request, const Caller& caller) {
    if (caller.environment.contains(pool_variable))
        throw Error("--pool cannot be used inside a pool; run its command as it is");
    PoolPlan plan = plan_pool(request, caller);
    std::string program =
        find_program(request.apps.at(0).argv.at(0), search_path_with_links(caller.environment),
                     caller.directory);
    std::optional<Writer::File> report;
    if (!plan.report_file.empty())
        report = Writer::open_file(plan.report_file, O_TRUNC);
    prepare_own_process();
    return Pool(request, caller, std::move(plan), std::move(program), std::move(report)).run();
}

} // namespace jobshell
