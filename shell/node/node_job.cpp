#include "shell/node/node_job.hpp"

#include "shell/node/shell.hpp"
#include "shell/node/terminal.hpp"
#include "shell/process/proc.hpp"
#include "support/overloaded.hpp"

namespace jobshell {
namespace {

constexpr size_t largest_trace = 256 << 20;
// After this the files are left to the guardian.
constexpr Duration time_to_clean_up{30'000};

Scratch created(Scratch scratch) {
    scratch.create();
    return scratch;
}

} // namespace

NodeJob::Setup::Setup(std::shared_ptr<const JobSpec> job, NodeId node, const Environment& inherited,
                      Scratch directories)
    : spec(std::move(job)), scratch(created(std::move(directories))),
      tasks(spec->plan, node, inherited, scratch), output(open_output_files(*spec, tasks)) {}

NodeJob::NodeJob(Shell& shell, std::shared_ptr<const JobSpec> spec, Fd callers_stdin)
    : shell_(shell), spec_(std::move(spec)), plan_(spec_->plan),
      node_(spec_->node_at(shell.tree().self())),
      scope_(shell.loop(),
             [this](const Error& error) {
                 tell_root(report::Failure{error.what(), error.status()});
             }),
      clean_up_deadline_(scope_, [this] { tell_root(report::Stage::done); }) {
    scope_.guard([&] {
        if (node_ < plan_.hosts.size())
            prepare(std::move(callers_stdin));
        else
            add_namespace(TaskSetup(plan_, node_, {}, Scratch(plan_, {})).job_info(""));
    });
}

// If tasks have run, their files go with the shell's, once the last process is dead.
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

void NodeJob::tell_root(const Report& report) {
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
    Scratch scratch(plan_, inherited);
    track(scratch.leftovers());
    worker_ = std::make_unique<Worker>(scope_);
    worker_->run([this, spec = spec_, node = node_, environment = std::move(inherited), scratch,
                  input = std::make_shared<Fd>(std::move(callers_stdin))]() -> Callback {
        set_thread_umask(spec->umask);
        const auto setup = std::make_shared<Setup>(spec, node, environment, scratch);
        return [this, setup, input] { become_ready(setup, std::move(*input)); };
    });
}

void NodeJob::become_ready(const std::shared_ptr<Setup>& setup, Fd callers_stdin) {
    setup_ = setup;
    const auto tell = std::bind_front(&NodeJob::tell_root, this);
    const std::vector<Rank>& ranks = setup->tasks.ranks();
    add_namespace(setup->tasks.job_info(""));
    shell_.offer_front_ends(*nspace_, plan_);
    input_ = std::make_unique<TaskInput>(scope_, plan_, ranks, std::move(callers_stdin), tell);
    output_ = std::make_unique<TaskOutput>(scope_, plan_, std::move(setup->output), tell);
    tasks_ = std::make_unique<Tasks>(
        scope_, shell_.children(), *worker_, ranks, plan_.timeouts.time_to_die(),
        Tasks::Handlers{std::bind_front(&NodeJob::prepare_task, this),
                        std::bind_front(&NodeJob::task_ended, this), tell});
    if (std::vector<std::string> notes = setup->tasks.notes(); !notes.empty())
        tell_root(report::Notes{std::move(notes)});
    tell_root(report::Stage::ready);
}

void NodeJob::obey(const Order& order) {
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
        case order::Step::start:
            return tasks.start_more();
        case order::Step::suspend:
            return tasks.suspend();
        case order::Step::resume:
            return tasks.resume();
        case order::Step::finish:
            return finish();
        case order::Step::remove:
            return;
        }
    };
    const auto signal = [&](const order::Signal& sent) {
        if (!sent.ends_tasks)
            return tasks.signal(sent.number);
        tasks.end(sent.number, [this] { scope_.guard([this] { nspace_->tasks_are_ending(); }); });
    };
    const auto feed = [&](const order::Input& input) {
        if (output_->shows_prompt())
            tell_root(report::Interactive{});
        input_->feed(input);
    };
    std::visit(Overloaded{take_step, signal, feed,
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
    std::optional<Terminal> terminal =
        plan_.stdio.pty ? open_terminal(size.rows, size.columns) : std::nullopt;
    if (!terminal) {
        if (plan_.stdio.pty && !std::exchange(lacks_terminals_, true))
            tell_root(report::Notes{{"no terminal is left for rank " + std::to_string(rank) +
                                     " (-o pty), so its output may come late"}});
        return output_->open_pipe(rank, Channel::out);
    }
    const bool is_users = spec_->terminal && size.rank == rank;
    if (is_users) {
        input_->use_terminal(rank, duplicate(terminal->slave.get()),
                             duplicate(terminal->master.get()));
        launch.group = Launch::Group::own_session;
    }
    output_->read_terminal(rank, std::move(terminal->master), is_users);
    return std::move(terminal->slave);
}

// The job could not end if the exit went untold, whatever the task's last words set off.
void NodeJob::task_ended(report::TaskExit exit, const rusage& usage) {
    if (!exit.ended_by_jobshell)
        exit.out_of_memory = shell_.memory_watch().explain(exit.status, exit.signal, usage);
    scope_.guard([&] {
        output_->drain(exit.rank);
        nspace_->drain_task(exit.rank);
    });
    exit.finalized = nspace_->presence(exit.rank) == Namespace::Presence::finalized;
    exit.skipped_finalize = nspace_->presence(exit.rank) == Namespace::Presence::joined;
    tell_root(exit);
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

void NodeJob::inspect_tasks(inspect::Query query, Duration time_limit, const OnAnswer& on_answer) {
    std::vector<inspect::Task> running;
    std::vector<inspect::Task> exited;
    const std::vector<Rank>& ranks = setup_->tasks.ranks();
    for (size_t local = 0; local < ranks.size(); ++local) {
        if (const pid_t pid = tasks_->pid_of(ranks[local]))
            running.push_back({ranks[local], pid});
        else if (tasks_->pids()[local] != 0)
            exited.push_back({ranks[local], tasks_->pids()[local]});
    }
    const auto start_unwinder = [this](const std::string& program, std::vector<int> descriptors) {
        const std::vector<std::string> argv{"js-unwind"};
        shell_.children().start(
            {.program = program, .argv = argv, .descriptors = std::move(descriptors)},
            Guardian::Role::task, [](const Children::Exit& /*shows in its answers*/) {});
    };
    const auto place = inspections_.emplace(inspections_.end());
    *place = std::make_unique<inspect::Inspection>(
        shell_.loop(), query, std::move(running), time_limit, start_unwinder,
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

void NodeJob::finish() {
    scope_.guard([this] { nspace_->close(); });
    output_->finish(std::bind_front(&NodeJob::end_orphans, this), [this] { clean_up(); });
}

// An orphan that has left its group and cleared its environment could be any job's, so it goes
// with the last of them.
void NodeJob::end_orphans(const Callback& then) {
    const auto is_ours = [this](pid_t pid) {
        return shell_.has_processes_only_of(*this) || tasks_->has_group(getpgid(pid)) ||
               proc::has_any_variable(pid, {setup_->scratch.task_mark()});
    };
    sweep_ = std::make_unique<OrphanSweep>(scope_, shell_.children(), plan_.timeouts.time_to_die(),
                                           is_ours, [this, then](const std::vector<pid_t>& left) {
                                               is_swept_ = true;
                                               if (!left.empty())
                                                   tell_root(report::Survivors{{}, left});
                                               then();
                                           });
}

// A task that could not be killed may hold the job's first worker for ever.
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
                tell_root(*news);
            tell_root(report::Stage::done);
        };
    });
}

void NodeJob::report(const TaskEvent& event) {
    if (const auto* abort = std::get_if<task_event::Aborted>(&event); abort && output_)
        output_->drain(abort->rank);
    tell_root(event);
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
    return shell_.topology_xml();
}

// A dying process closes its sockets first, so those that fail of that could be reaped before it.
void NodeJob::client_lost(Rank rank) {
    if (tasks_)
        tasks_->reap_if_dying(rank);
}

std::vector<pid_t> NodeJob::processes_of(Rank rank) {
    std::vector<pid_t> pids;
    if (const pid_t task = tasks_ ? tasks_->pid_of(rank) : 0)
        proc::for_each_in_family(task, [&](pid_t pid) { pids.push_back(pid); });
    return pids;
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
