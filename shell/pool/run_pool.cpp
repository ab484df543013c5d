#include "shell/pool/run_pool.hpp"

#include "personalities/program.hpp"
#include "shell/control/inspection_service.hpp"
#include "shell/plan/planner.hpp"
#include "shell/pool/job_queue.hpp"
#include "shell/process/own_process.hpp"
#include "shell/process/proc.hpp"

#include <fcntl.h>

namespace jobshell {
namespace {

using Action = CommandLine::Action;

// What the command left in the background may be a jobshell that has yet to submit.
constexpr Duration time_for_late_jobs{2000};
constexpr Duration late_job_check_period{10};
constexpr Duration time_to_report{2000};

class Pool {
public:
    Pool(const CommandLine& command, const Caller& caller, PoolPlan plan, std::string program,
         std::optional<Writer::File> report)
        : argv_(command.apps.at(0).argv), program_(std::move(program)), caller_(caller),
          hosts_(plan.tree.hosts), kill_timeout_(plan.kill_timeout),
          root_(loop_, {std::move(plan.tree), caller.environment},
                std::make_shared<const Resources>(std::move(plan.resources)), caller.environment,
                {[this] { count_hardware(); }, std::bind_front(&Pool::lose, this),
                 [this] {
                     if (queue_)
                         queue_->slots_were_freed();
                 }}),
          scope_(root_.loop(), [this](const Error& error) { fail(error); }),
          log_(scope_, id_, std::move(report), command.verbose && isatty(STDERR_FILENO) != 0),
          server_(scope_, id_, std::bind_front(&Pool::serve, this)),
          signals_(scope_, forwarded_signals(), std::bind_front(&Pool::on_signal, this)),
          stop_(scope_, SIGTSTP, [this] { suspend(); }),
          end_check_(scope_, [this] { end_if_idle(); }),
          kill_deadline_(scope_, [this] { kill_everything(); }),
          queue_(std::make_unique<JobQueue>(root_, log_, [this] {
              last_change_ = Clock::now();
              end_check_.start({});
          })) {}

    ~Pool() { queue_.reset(); }
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;

    int run() {
        if (!server_.is_open())
            throw system_error("cannot make the pool's socket");
        root_.shell().spare_unknown_orphans();
        root_.nodes().start(std::nullopt);
        loop_.run();
        return status_.value_or(exit_status::own_error);
    }

private:
    std::string mark() const { return std::string(control::pool_variable) + "=" + server_.name(); }

    void count_hardware() {
        if (status_)
            return;
        const std::vector<Vertex> shells = root_.nodes().vertices_of_hosts(hosts_);
        root_.tree().ask(
            {no_job, VertexSet(shells), root_.plan().connect_timeout, question::Hardware{}},
            [this, shells](const Answer& answer) {
                scope_.guard([&] { start_command(shells, answer); });
            });
    }

    void start_command(const std::vector<Vertex>& shells, const Answer& answer) {
        if (status_)
            return;
        for (size_t node = 0; node < hosts_.size(); ++node) {
            if (!answer.hardware.contains(shells[node]))
                throw Error(hosts_[node] + " did not tell its cores and GPUs");
            root_.slots().set_hardware(hosts_[node], answer.hardware.at(shells[node]));
        }
        Environment environment = caller_.environment;
        environment[control::pool_variable] = server_.name();
        root_.shell().guardian().track({{Leftover::Kind::processes, mark()}});
        command_ = root_.shell().children().start(
            {.program = program_,
             .argv = argv_,
             .environment = assignments(environment),
             .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
             .dies_with_shell = true,
             .group = Launch::Group::callers},
            Guardian::Role::task, [this](const Children::Exit& exit) {
                command_ = 0;
                end_with(exit.signal != 0 ? exit_status::signal_base + exit.signal : exit.status);
            });
    }

    void serve(const std::shared_ptr<control::Client>& client, const control::Request& request) {
        if (const auto* submit = std::get_if<control::Submit>(&request)) {
            if (is_closing_)
                throw Error("the pool has ended");
            queue_->submit(client, *submit);
        } else if (const auto* inspect = std::get_if<control::Inspect>(&request)) {
            serve_inspection(*inspect, client);
        } else if (std::holds_alternative<control::Describe>(request)) {
            client->reply({.out = "a pool for " + printable(join(argv_, " "), 60)});
        }
    }

    void serve_inspection(const control::Inspect& request,
                          const std::shared_ptr<control::Client>& client) {
        const bool is_about_pool = request.job_id.empty() || request.job_id == id_;
        if (is_about_pool && request.action == Action::ps)
            return client->reply({.out = queue_->table()});
        if (is_about_pool && request.action == Action::ps_json)
            return client->reply({.out = queue_->json(id_)});
        if (queue_->has_waiting(request.job_id))
            throw Error("job " + request.job_id + " is waiting for slots, and has no ranks yet");
        control::serve_inspection(root_, id_, request, client);
    }

    // A pool that cannot start everywhere starts nowhere.
    void lose(const VertexSet& /*shells*/, const std::string& message) {
        if (command_ == 0 && !status_)
            return fail(Error(message));
        log_.say(message + "; the pool goes on without it");
        queue_->hosts_were_lost();
    }

    void fail(const Error& error) {
        log_.say(error.what());
        end_with(error.status());
        kill_everything();
    }

    // The terminal signals the command by itself, since they share a process group.
    void on_signal(int number, pid_t sender) {
        if (command_ != 0 && sender != 0)
            kill(command_, number);
        if (!scheduler_signalled_tasks(sender))
            queue_->signal_all(number);
        if (!ends_a_job(number))
            return;
        if (command_ == 0)
            end_with(exit_status::signal_base + number);
        if (std::exchange(is_interrupted_, true)) {
            if (number == SIGINT && sender != getpgrp())
                kill_everything();
            return;
        }
        log_.set_deadline({kill_timeout_ + time_to_report, kill_timeout_ + time_to_report});
        kill_deadline_.start(kill_timeout_ + time_to_report);
    }

    void kill_everything() {
        is_interrupted_ = true;
        if (command_ != 0)
            root_.shell().children().signal_family(command_, SIGKILL);
        queue_->signal_all(SIGTERM);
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
        if (!is_interrupted_ && Clock::now() - last_change_ < time_for_late_jobs &&
            command_left_processes())
            return end_check_.start(late_job_check_period);
        is_closing_ = true;
        const int status = *status_;
        log_.close(status, root_.slots().total(), [this, status](bool is_written) {
            status_ = is_written || status != 0 ? status : exit_status::failure;
            root_.nodes().shut_down(status, [this] { loop_.stop(); });
        });
    }

    std::string id_ = new_job_id();
    std::vector<std::string> argv_;
    std::string program_;
    const Caller& caller_;
    std::vector<std::string> hosts_;
    Duration kill_timeout_;
    pid_t command_ = 0;
    std::optional<int> status_;
    Clock::time_point last_change_;
    bool is_interrupted_ = false;
    bool is_closing_ = false;

    EventLoop loop_;
    Root root_;
    EventLoop scope_;
    PoolLog log_;
    control::Server server_;
    SignalWatch signals_;
    PendingSignalWatch stop_;
    Timer end_check_;
    Timer kill_deadline_;
    std::unique_ptr<JobQueue> queue_;
};

} // namespace

int run_pool(const CommandLine& command, const Caller& caller) {
    if (caller.environment.contains(control::pool_variable))
        throw Error("--pool cannot be used inside a pool; run its command as it is");
    PoolPlan plan = plan_pool(command, caller);
    std::string program = find_program(command.apps.at(0).argv.at(0),
                                       lookup(caller.environment, "PATH"), caller.directory);
    std::optional<Writer::File> report;
    if (!plan.report_file.empty())
        report = Writer::open_file(plan.report_file, O_TRUNC);
    prepare_own_process();
    return Pool(command, caller, std::move(plan), std::move(program), std::move(report)).run();
}

} // namespace jobshell
