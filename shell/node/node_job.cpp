#include "shell/node/node_job.hpp"

#include "shell/node/shell.hpp"
#include "shell/node/terminal.hpp"
#include "support/overloaded.hpp"
#include "support/process/proc.hpp"

namespace jobshell {
namespace {

constexpr size_t largest_trace = 256 << 20;
// After this the files are left to the guardian.
constexpr Duration time_to_clean_up{30'000};

Scratch created(Scratch scratch) {
    scratch.create();
    return scratch;
}

bool uses_openshmem(const std::vector<pid_t>& processes) {
    return std::ranges::any_of(processes, [](pid_t pid) {
        const std::string mappings = proc::file(pid, "maps");
        return std::ranges::any_of(
            std::array{"/liboshmem.so", "/libsma.so", "/libnvshmem"},
            [&](const char* name) { return mappings.find(name) != std::string::npos; });
    });
}

} // namespace

NodeJob::Setup::Setup(std::shared_ptr<const JobSpec> job, NodeId node, const Environment& inherited,
                      Scratch directories, const std::vector<uint32_t>& busy_cpus)
    : spec(std::move(job)), scratch(created(std::move(directories))),
      tasks(*spec, node, inherited, scratch, busy_cpus), output(open_output_files(*spec, tasks)) {}

NodeJob::NodeJob(Shell& shell, std::shared_ptr<const JobSpec> spec, Fd callers_stdin)
    : shell_(shell), spec_(std::move(spec)), plan_(spec_->plan),
      node_(spec_->node_at(shell.tree().self())),
      scope_(shell.loop(),
             [this](const Error& error) {
                 send_report(report::Failure{error.what(), error.status()});
             }),
      clean_up_deadline_(scope_, [this] { send_report(report::Stage::done); }) {
    scope_.guard([&] {
        if (node_ < plan_.hosts.size())
            prepare(std::move(callers_stdin));
        else
            add_namespace(TaskSetup(*spec_, node_, {}, Scratch(plan_, {}, "")).job_info());
    });
}

// If tasks have run, their files are removed with the shell's, once the last process is dead.
NodeJob::~NodeJob() {
    *self_ = nullptr;
    const bool has_run = tasks_ && tasks_->any_started();
    tasks_.reset();
    if (nspace_ != nullptr)
        shell_.exchange().remove_job(spec_->id);
    if (worker_ && worker_->stop() && !has_run) {
        remove_files(leftovers_);
        shell_.guardian().forget(leftovers_);
    }
}

void NodeJob::send_report(const Report& report) {
    if (!std::holds_alternative<report::Interactive>(report) ||
        !std::exchange(is_interactive_, true))
        shell_.tree().report(spec_->id, report);
}

void NodeJob::track(const std::set<Leftover>& leftovers) {
    leftovers_.insert(leftovers.begin(), leftovers.end());
    shell_.guardian().track(leftovers);
}

void NodeJob::add_namespace(JobInfo job) {
    job.id = spec_->id;
    job.name_space = spec_->name_space;
    job.vertices = spec_->vertices;
    job.universe_size = plan_.universe_size;
    job.fault_tolerant = plan_.fault_tolerant;
    job.parent_name_space = spec_->parent_name_space;
    job.parent_rank = spec_->parent_rank;
    job.preput = spec_->preput;
    nspace_ = &shell_.exchange().add_job(scope_, *this, std::move(job),
                                         {plan_.timeouts.fence_warn, plan_.timeouts.fence});
}

void NodeJob::prepare(Fd callers_stdin) {
    Environment inherited = shell_.environment_for(plan_);
    Scratch scratch(plan_, inherited, shell_.scratch_tag());
    track(scratch.leftovers());
    worker_ = std::make_unique<Worker>(scope_);
    worker_->run(
        [this, spec = spec_, node = node_, environment = std::move(inherited), scratch,
         busy_cpus = spec_->spawn_number > 0 ? shell_.busy_cpus() : std::vector<uint32_t>(),
         input = std::make_shared<Fd>(std::move(callers_stdin))]() -> Callback {
            set_thread_umask(spec->umask);
            const auto setup = std::make_shared<Setup>(spec, node, environment, scratch, busy_cpus);
            return [this, setup, input] { become_ready(setup, std::move(*input)); };
        });
}

void NodeJob::add_busy_cpus(std::vector<uint32_t>& cpus) const {
    if (!tasks_)
        return;
    for (const auto& [rank, pid] : tasks_->running()) {
        const std::vector<unsigned>& own = setup_->tasks.binding_of(rank).cpus;
        cpus.insert(cpus.end(), own.begin(), own.end());
    }
}

void NodeJob::become_ready(const std::shared_ptr<Setup>& setup, Fd callers_stdin) {
    setup_ = setup;
    std::set<Leftover> never_made = std::exchange(leftovers_, setup->scratch.leftovers());
    std::erase_if(never_made, [this](const Leftover& each) { return leftovers_.contains(each); });
    shell_.guardian().forget(never_made);
    const auto reporter = std::bind_front(&NodeJob::send_report, this);
    const std::vector<Rank>& ranks = setup->tasks.ranks();
    add_namespace(setup->tasks.job_info());
    shell_.offer_front_ends(*nspace_, plan_);
    input_ = std::make_unique<TaskInput>(scope_, plan_, ranks, std::move(callers_stdin), reporter);
    output_ = std::make_unique<TaskOutput>(scope_, plan_, std::move(setup->output), reporter);
    tasks_ = std::make_unique<Tasks>(
        scope_, shell_.children(), *worker_, ranks, plan_.timeouts.time_to_die(),
        Tasks::Handlers{std::bind_front(&NodeJob::prepare_task, this),
                        std::bind_front(&NodeJob::task_ended, this), [this](const Report& news) {
                            nspace_->when_settled({}, [this, news] { send_report(news); });
                        }});
    if (std::vector<std::string> notes = setup->tasks.notes(); !notes.empty())
        send_report(report::Notes{std::move(notes)});
    free_port_ = claim_free_port(plan_, node_, shell_.ports());
    send_report(
        report::Ready{setup->tasks.node_features() | spec_->parent_features, free_port_.number});
}

void NodeJob::handle_order(const Order& order) {
    scope_.guard([&] {
        if (nspace_ == nullptr)
            return;
        if (const auto* expect = std::get_if<order::Expect>(&order))
            nspace_->expect(expect->fence);
        else if (const auto* abandon = std::get_if<order::Abandon>(&order))
            nspace_->abandon(abandon->ranks, abandon->node_is_lost);
        else if (tasks_)
            obey_about_tasks(order, *tasks_);
    });
}

void NodeJob::obey_about_tasks(const Order& order, Tasks& tasks) {
    const auto take_step = [&](order::Step step) {
        switch (step) {
        case order::Step::suspend:
            return tasks.suspend();
        case order::Step::resume:
            return tasks.resume();
        case order::Step::finish:
        case order::Step::finish_sparing_daemons:
            return finish(step == order::Step::finish_sparing_daemons);
        case order::Step::remove:
            return;
        }
    };
    const auto signal = [&](const order::Signal& sent) {
        if (!sent.ends_tasks)
            return tasks.signal(sent.number);
        if (crashes_)
            crashes_->stop();
        tasks.end(sent.number, [this] { scope_.guard([this] { nspace_->tasks_are_ending(); }); });
    };
    const auto feed = [&](const order::Input& input) {
        if (output_->shows_prompt())
            send_report(report::Interactive{});
        input_->feed(input);
    };
    const auto start = [&](const order::Start& job) {
        job_features_ = job.features;
        setup_->tasks.tune(job.features);
        watch_tasks();
        setup_->tasks.set_free_port(job.free_port);
        tasks.start_more();
    };
    std::visit(Overloaded{start, take_step, signal, feed,
                          [&](const order::Credit& credit) { output_->add_credit(credit); },
                          [&](const OutputDeadline& deadline) { output_->set_deadline(deadline); },
                          [](const auto& /*is not about tasks*/) {}},
               order);
}

Tasks::Start NodeJob::prepare_task(uint32_t local_rank) {
    const Rank rank = setup_->tasks.ranks()[local_rank];
    TaskContact contact = nspace_->prepare_task(rank);
    Tasks::Start start{setup_->tasks.launch(local_rank, std::move(contact.variables))};
    start.keep_alive = setup_;
    start.launch.caller_limits = spec_->caller_limits;
    start.launch.starts_stopped = spec_->starts_stopped;
    auto& [input, output, error, inherited] = start.descriptors;
    output = open_stdout(rank, start.launch);
    input = input_->open(rank);
    error =
        plan_.stdio.merges_error ? duplicate(output.get()) : output_->open_pipe(rank, Channel::err);
    static_assert(TaskContact::inherited_number == 3);
    inherited = std::move(contact.inherited);
    return start;
}

Fd NodeJob::open_stdout(Rank rank, Launch& launch) {
    const TerminalRank size = spec_->terminal.value_or(TerminalRank());
    const bool is_users = spec_->terminal && size.rank == rank;
    std::optional<Terminal> terminal = plan_.stdio.pty || is_users
                                           ? open_terminal(size.rows, size.columns, is_users)
                                           : std::nullopt;
    if (!terminal) {
        if (plan_.stdio.pty && !std::exchange(lacks_terminals_, true))
            send_report(report::Notes{{"no terminal is left for rank " + std::to_string(rank) +
                                       " (-o pty), so its output may come late"}});
        return output_->open_pipe(rank, Channel::out);
    }
    if (is_users)
        input_->use_terminal(rank, duplicate(terminal->slave.get()),
                             duplicate(terminal->master.get()));
    if (is_users && plan_.stdio.pty)
        launch.group = Launch::Group::own_session;
    output_->read_terminal(rank, std::move(terminal->master), is_users);
    return plan_.stdio.pty ? std::move(terminal->slave) : output_->open_pipe(rank, Channel::out);
}

// Always report the exit, even if draining the task's output throws. Otherwise the job never ends.
void NodeJob::task_ended(report::TaskExit exit, const rusage& usage) {
    exit.crash = crashes_ ? crashes_->crash_of(exit.rank) : std::nullopt;
    // The crash is the cause, even if another signal came meanwhile.
    if (exit.crash && exit.crash->pid == exit.pid) {
        exit.status = 0;
        exit.signal = exit.crash->signal;
        exit.ended_by_jobshell = false;
    }
    if (usage_)
        exit.sampled = usage_->usage_of(exit.rank);
    exit.peak_memory_bytes = std::max(exit.peak_memory_bytes, exit.sampled.peak_bytes);
    if (!exit.ended_by_jobshell)
        exit.out_of_memory = shell_.memory_watch().explain(exit.status, exit.signal, usage);
    if (exit.out_of_memory)
        exit.out_of_memory->peak_bytes = exit.peak_memory_bytes;
    scope_.guard([&] {
        output_->drain(exit.rank);
        nspace_->drain_task(exit.rank);
    });
    nspace_->when_settled(exit.rank, [this, exit] { report_exit(exit); });
}

void NodeJob::report_exit(report::TaskExit exit) {
    exit.finalized = nspace_->presence(exit.rank) == Namespace::Presence::finalized;
    exit.skipped_finalize = nspace_->presence(exit.rank) == Namespace::Presence::joined;
    send_report(exit);
    scope_.guard([&] { nspace_->task_ended(exit.rank); });
    input_->close(exit.rank);
}

void NodeJob::answer(const Query& query, const OnAnswer& on_answer) {
    if (const auto* asked = std::get_if<question::Inspect>(&query.question); asked && tasks_)
        return inspect_tasks(asked->query, query.time_limit.value_or(Duration()), on_answer);
    Answer answer;
    if (const auto* waits = std::get_if<question::Waits>(&query.question); waits && tasks_)
        scope_.guard([&] { answer = list_waits(*waits); });
    on_answer(std::move(answer));
}

void NodeJob::watch_tasks() {
    using Scope = inspect::UsageMonitor::Scope;
    if (plan_.stacks_on_timeout)
        crashes_.emplace(scope_, setup_->scratch.tmp_dir, shell_.children());
    if (plan_.summarises || plan_.measures_memory)
        usage_.emplace(scope_, plan_.summarises ? Scope::everything : Scope::rank_memory,
                       std::bind_front(&NodeJob::running_tasks, this), shell_.children());
}

std::vector<inspect::Task> NodeJob::running_tasks() const {
    std::vector<inspect::Task> running;
    for (const auto& [rank, pid] : tasks_->running())
        running.push_back({rank, pid});
    return running;
}

void NodeJob::inspect_tasks(inspect::Query query, Duration time_limit, const OnAnswer& on_answer) {
    std::vector<inspect::Task> exited;
    const std::vector<Rank>& ranks = setup_->tasks.ranks();
    for (size_t local = 0; local < ranks.size(); ++local)
        if (tasks_->pid_of(ranks[local]) == 0 && tasks_->pids()[local] != 0)
            exited.push_back({ranks[local], tasks_->pids()[local]});
    const auto place = inspections_.emplace(inspections_.end());
    *place = std::make_unique<inspect::Inspection>(
        shell_.loop(), query, running_tasks(), time_limit, shell_.children(),
        [this, place, query, exited, on_answer](inspect::Findings findings) {
            findings.note_exited(query, exited);
            on_answer({.findings = std::move(findings)});
            inspections_.erase(place);
        });
}

Answer NodeJob::list_waits(const question::Waits& question) {
    Answer answer;
    std::map<Rank, std::string> waits;
    scope_.guard([&] {
        for (Wait& wait : nspace_->waits()) {
            answer.fence_is_open |= question.fence && wait.fence == question.fence;
            waits[wait.rank] = std::move(wait.what);
        }
    });
    for (const auto& [rank, pid] : tasks_->running())
        if (!question.fence || nspace_->is_missing(rank, *question.fence))
            answer.waits.push_back({rank, pid, waits[rank]});
    return answer;
}

void NodeJob::finish(bool spares_daemons) {
    usage_.reset();
    scope_.guard([this] { nspace_->close(); });
    output_->finish(std::bind_front(&NodeJob::end_orphans, this, spares_daemons),
                    [this] { nspace_->when_settled({}, [this] { clean_up(); }); });
}

// An orphan that has left its group and cleared its environment could belong to any job, so it is
// killed when the last job ends.
void NodeJob::end_orphans(bool spares_daemons, const Callback& then) {
    const auto is_ours = [this](pid_t pid) {
        return shell_.has_processes_only_of(*this) || tasks_->has_group(getpgid(pid)) ||
               proc::has_any_variable(pid, {setup_->scratch.task_mark()});
    };
    const auto is_daemon = [this](pid_t pid) {
        const pid_t session = getsid(pid);
        return session > 0 && session != getsid(0) && !tasks_->has_group(session);
    };
    sweep_ = std::make_unique<OrphanSweep>(
        scope_, shell_.children(),
        OrphanSweep::Rules{plan_.timeouts.time_to_die(), !tasks_->were_ended(), spares_daemons,
                           is_ours, is_daemon},
        [this, then](const OrphanSweep::Outcome& outcome) {
            is_swept_ = true;
            if (!outcome.killed_daemons.empty())
                send_report(report::KilledDaemons{outcome.killed_daemons});
            if (!outcome.survivors.empty())
                send_report(report::Survivors{{}, outcome.survivors});
            then();
        });
}

// A task that could not be killed may block the job's worker thread for ever, so use a new one.
void NodeJob::clean_up() {
    if (tasks_->has_survivors())
        worker_ = std::make_unique<Worker>(scope_);
    clean_up_deadline_.start(time_to_clean_up);
    worker_->run([this, leftovers = leftovers_,
                  trace = plan_.trace_pmix ? setup_->tasks.trace_file() : ""]() -> Callback {
        std::optional<Report> news;
        try {
            if (is_present(trace))
                news = report::PmixTrace{read_file(trace, largest_trace)};
        } catch (const Error& error) {
            news = report::Failure{error.what(), error.status()};
        }
        remove_files(leftovers);
        return [this, leftovers, news] {
            clean_up_deadline_.stop();
            shell_.guardian().forget(leftovers);
            if (news)
                send_report(*news);
            send_report(report::Stage::done);
        };
    });
}

void NodeJob::report(const TaskEvent& event) {
    const auto* abort = std::get_if<task_event::Aborted>(&event);
    if (abort != nullptr && output_)
        output_->drain(abort->rank);
    if (abort != nullptr && abort->code == 0 && uses_openshmem(processes_of(abort->rank)))
        return send_report(TaskEvent(task_event::Aborted{abort->rank, 0, "", true}));
    send_report(event);
}

void NodeJob::remove_at_end(const std::string& path) {
    if (path.find('\0') == std::string::npos)
        track({{Leftover::Kind::file, path}});
}

void NodeJob::remove_tree_at_end(const std::string& path) {
    if (path.find('\0') == std::string::npos)
        track({{Leftover::Kind::directory, path}});
}

std::string NodeJob::topology_xml() {
    return shell_.topology_xml((job_features_ & (feature::fabric | feature::gpu)) != 0);
}

// A dying process closes its sockets first, so peers that fail as a result could be reaped before
// it. Reap it now.
void NodeJob::client_lost(Rank rank) {
    if (tasks_)
        tasks_->reap_if_dying(rank);
}

std::vector<pid_t> NodeJob::processes_of(Rank rank) {
    const pid_t task = tasks_ ? tasks_->pid_of(rank) : 0;
    return task != 0 ? proc::family_of(task) : std::vector<pid_t>();
}

void NodeJob::spawn(Rank parent, const SpawnRequest& request, const OnSpawned& then) {
    shell_.tree().ask(
        {spec_->id, VertexSet::range(0, 1), std::nullopt, question::Spawn{parent, request}},
        [self = self_, then](const Answer& answer) {
            if (NodeJob* job = *self)
                job->scope_.guard([&] {
                    then(answer.spawned.value_or(SpawnResult{.error = "the job has ended"}));
                });
        });
}

} // namespace jobshell
