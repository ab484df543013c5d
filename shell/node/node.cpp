#include "shell/node/node.hpp"

#include "pmix_server/front_ends.hpp"
#include "pmix_server/pmi/segments.hpp"
#include "shell/installation.hpp"
#include "shell/process/proc.hpp"
#include "support/overloaded.hpp"

namespace jobshell {
namespace {

using Time = report::TaskExit::Time;

constexpr Duration group_check_period{10};
constexpr size_t largest_trace = 256 << 20;

Time to_time(const timeval& time) {
    return std::chrono::seconds(time.tv_sec) + Time(time.tv_usec);
}

Scratch& created(ShellParts& shell) {
    if (shell.node < shell.briefing.plan.hosts.size())
        shell.scratch.create(shell.guardian);
    return shell.scratch;
}

} // namespace

Node::Node(ShellParts& shell)
    : shell_(shell), plan_(shell.briefing.plan),
      setup_(plan_, shell.node, shell.inherited, created(shell)),
      nspace_(exchange_.add_job(shell.loop, *this, job_info(),
                                {plan_.timeouts.fence_warn, plan_.timeouts.fence})),
      input_(shell.loop, plan_, setup_.ranks(), shell.self == 0,
             [this](report::InputTaken taken) { shell_.tree.report(taken); }),
      output_(shell.loop, plan_, setup_.ranks(),
              [this](const Report& output) { shell_.tree.report(output); }),
      starter_(shell.loop, [this] { start_next_task(); }),
      next_idle_check_(shell.loop, [this] { report_if_idle(); }),
      last_hope_(shell.loop, [this] { forsake_tasks(); }) {
    if (!setup_.ranks().empty())
        offer_front_ends(exchange_, nspace_,
                         {plan_.front_ends.native, plan_.front_ends.openpmix, plan_.front_ends.pmi,
                          plan_.offers_topology_file, installation::openpmix_library(),
                          plan_.front_ends.openpmix ? setup_.topology().get() : nullptr});
    output_.start();
}

JobInfo Node::job_info() const {
    JobInfo job = setup_.job_info(shell_.briefing.name_space);
    for (NodeId node = 0; node < plan_.hosts.size(); ++node)
        job.vertices.push_back(shape_.vertex_of(node));
    job.universe_size = job.size();
    return job;
}

void Node::send(Vertex neighbour, const PeerMessage& message) {
    shell_.tree.send(neighbour, message);
}

void Node::report(const TaskEvent& event) {
    if (const auto* abort = std::get_if<task_event::Aborted>(&event))
        output_.drain(abort->rank);
    shell_.tree.report(event);
}

// An MPI picks its network card by the topology, so this one has the devices.
std::string Node::topology_xml() {
    return Topology(true).xml();
}

// A dying process closes its sockets first, so those that fail of that could be reaped before it.
void Node::client_lost(Rank rank) {
    if (const auto task = running_.find(rank); task != running_.end())
        shell_.children.reap_if_dying(task->second.pid);
}

void Node::obey(const Order& order) {
    std::visit(Overloaded{
                   [&](order::Step step) { take_step(step); },
                   [&](const order::Signal& signal) {
                       signal.ends_tasks ? end_tasks(signal.number) : signal_tasks(signal.number);
                   },
                   [&](const order::Expect& expect) { nspace_.expect(expect.fence); },
                   [&](const order::Abandon& abandon) { nspace_.abandon(abandon.ranks); },
                   [&](const order::Census& census) { take_census(census); },
                   [&](const order::Input& input) { input_.feed(input); },
                   [&](const order::Credit& credit) { output_.add_credit(credit); },
                   [&](const order::Patience& patience) { output_.limit_patience(patience.limit); },
                   [](const order::Dismiss& /*is for the shell*/) {},
               },
               order);
}

void Node::take_step(order::Step step) {
    switch (step) {
    case order::Step::start:
        return start_next_task();
    case order::Step::suspend:
        starter_.stop();
        return signal_families(SIGSTOP);
    case order::Step::resume:
        starter_.start({});
        return signal_families(SIGCONT);
    case order::Step::finish:
        return finish();
    }
}

// One for each turn of the loop, so that signals and the first tasks are served in between. If it
// cannot start, the exception becomes a failure, and the root then ends the rest.
void Node::start_next_task() {
    if (ending_ || started_ == setup_.ranks().size())
        return report_if_idle();
    try {
        start_task(started_);
    } catch (const Error& error) {
        throw Error("rank " + std::to_string(setup_.ranks()[started_]) + ": " + error.what(),
                    error.status());
    }
    ++started_;
    starter_.start({});
}

void Node::start_task(uint32_t local_rank) {
    const Rank rank = setup_.ranks()[local_rank];
    TaskContact contact = nspace_.prepare_task(rank);
    Launch launch = setup_.launch(local_rank, std::move(contact.variables));
    const std::array streams{input_.open(rank), output_.open(rank, Channel::out),
                             output_.open(rank, Channel::err), std::move(contact.inherited)};
    static_assert(TaskContact::inherited_number == 3);
    for (const Fd& stream : streams)
        if (stream)
            launch.descriptors.push_back(stream.get());

    Task task{0, Clock::now(), std::chrono::system_clock::now()};
    task.pid =
        shell_.children.start(launch, Guardian::Ward::task,
                              [this, rank](const Children::Exit& exit) { task_ended(rank, exit); });
    running_[rank] = task;
}

void Node::task_ended(Rank rank, const Children::Exit& exit) {
    const Task task = running_.extract(rank).mapped();
    // The job could not end if the exit went untold, whatever the task's last words set off.
    report_failure_of(shell_.tree, [&] {
        output_.drain(rank);
        nspace_.drain_task(rank);
    });
    const Namespace::Presence presence = nspace_.presence(rank);
    shell_.tree.report(
        report::TaskExit{.rank = rank,
                         .pid = task.pid,
                         .status = exit.status,
                         .signal = exit.signal,
                         .ended_by_jobshell = task.ended_by_jobshell,
                         .finalized = presence == Namespace::Presence::finalized,
                         .skipped_finalize = presence == Namespace::Presence::joined,
                         .start_time = duration_cast<Time>(task.start_time.time_since_epoch()),
                         .wall_time = duration_cast<Time>(Clock::now() - task.started),
                         .user_time = to_time(exit.usage.ru_utime),
                         .system_time = to_time(exit.usage.ru_stime),
                         .peak_memory_bytes = static_cast<uint64_t>(exit.usage.ru_maxrss) * 1024});
    report_failure_of(shell_.tree, [&] { nspace_.task_ended(rank); });
    input_.close(rank);
    report_if_idle();
}

// A wrapper script dies of a signal at once, while the program under it may be writing its
// checkpoint. So a task that is being ended lasts as long as its process group.
void Node::report_if_idle() {
    const bool more_to_start = !ending_ && started_ < setup_.ranks().size();
    if (!running_.empty() || more_to_start)
        return;
    std::erase_if(signalled_groups_, [](pid_t group) { return kill(-group, 0) != 0; });
    if (!signalled_groups_.empty())
        next_idle_check_.start(group_check_period);
    else if (!std::exchange(idle_, true))
        shell_.tree.report(report::Stage::idle);
}

void Node::signal_tasks(int number) {
    for (const auto& [rank, task] : running_)
        shell_.children.signal(task.pid, number);
}

void Node::signal_families(int number) {
    for (const auto& [rank, task] : running_)
        shell_.children.signal_family(task.pid, number);
}

void Node::end_tasks(int signal) {
    if (signal == SIGKILL && !last_hope_.active())
        last_hope_.start(plan_.timeouts.time_to_die());

    // Those that are already on their way out did not end by our doing.
    for (auto next = running_.begin(); !ending_ && next != running_.end();) {
        const auto [rank, task] = *next;
        if (!shell_.children.reap_if_dying(task.pid))
            next->second.ended_by_jobshell = true;
        next = running_.upper_bound(rank);
    }
    if (!std::exchange(ending_, true))
        for (const auto& [rank, task] : running_)
            signalled_groups_.push_back(task.pid);
    if (signal == SIGKILL) // what is left of them goes with the orphans
        signalled_groups_.clear();

    nspace_.tasks_are_ending();
    note_shared_segments();
    signal_tasks(signal);
    signal_tasks(SIGCONT); // a stopped task could not act on it
    report_if_idle();
}

// The MPI program may run under a wrapper.
void Node::note_shared_segments() {
    const auto note = [this](pid_t pid) {
        for (const std::string& path : pmi::segments_in(proc::file(pid, "maps")))
            remove_at_end(path);
    };
    for (const auto& [rank, task] : running_)
        if (plan_.front_ends.pmi && nspace_.presence(rank) == Namespace::Presence::joined)
            proc::for_each_in_family(task.pid, note);
}

void Node::forsake_tasks() {
    std::vector<Rank> ranks;
    std::vector<pid_t> pids;
    for (const auto& [rank, task] : std::exchange(running_, {})) {
        shell_.children.forsake(task.pid);
        ranks.push_back(rank);
        pids.push_back(task.pid);
    }
    if (!pids.empty())
        shell_.tree.report(report::Survivors{RankSet(ranks), pids});
    report_if_idle();
}

void Node::end_orphans() {
    if (const std::vector<pid_t> pids = shell_.children.end_orphans(); !pids.empty())
        shell_.tree.report(report::Survivors{{}, pids});
}

void Node::take_census(const order::Census& census) {
    std::map<Rank, std::string> waits;
    report_failure_of(shell_.tree, [&] {
        for (Wait& wait : nspace_.waits())
            waits[wait.rank] = std::move(wait.what);
    });
    report::Census answer{census.ticket};
    for (const auto& [rank, task] : running_)
        if (!census.fence || nspace_.is_missing(rank, *census.fence))
            answer.entries.push_back({rank, task.pid, waits[rank]});
    shell_.tree.report(answer);
}

void Node::finish() {
    const auto clean_up = [this] {
        report_failure_of(shell_.tree, [&] {
            if (plan_.trace_pmix && is_present(setup_.trace_file()))
                shell_.tree.report(
                    report::PmixTrace{read_file(setup_.trace_file(), largest_trace)});
        });
        shell_.guardian.remove_files();
        shell_.tree.report(report::Stage::done);
    };
    nspace_.close();
    output_.finish([this] { end_orphans(); }, clean_up);
}

} // namespace jobshell
