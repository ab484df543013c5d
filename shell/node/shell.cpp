#include "shell/node/shell.hpp"

#include "support/installation.hpp"
#include "support/wire.hpp"

#include <fcntl.h>

namespace jobshell {

Shell::Shell(EventLoop& loop, const TreePlan& plan, Vertex self, Handlers handlers)
    : handlers_(std::move(handlers)),
      scope_(loop,
             [this](const Error& error) {
                 tree_.report(no_job, report::Failure{error.what(), error.status()});
             }),
      tree_(
          scope_, plan, self,
          {.on_order = std::bind_front(&Shell::handle_order, this),
           .on_query = std::bind_front(&Shell::answer, this),
           .on_peer_message =
               [this](Vertex from, JobId job, PeerMessage message) {
                   exchange_.receive(from, job, std::move(message));
               },
           .on_report = [this](Vertex origin, JobId job,
                               const Report& report) { handlers_.on_report(origin, job, report); },
           .on_orphaned = [this] { handlers_.on_exit(exit_status::own_error); },
           .last_output = [this](Vertex child) { return child_starters_.last_output(child); }}),
      children_(scope_, guardian_), exchange_(scope_, *this, tree_.shape(), self),
      front_ends_(exchange_, installation::openpmix_library()),
      scratch_tag_(jobshell::scratch_tag(plan, self)), ports_(plan.ports) {}

// The handlers' owner is already partly destroyed, so it must get no more reports.
Shell::~Shell() {
    handlers_.on_report = [](Vertex, JobId, const Report&) {};
    jobs_.clear();
}

void Shell::handle_order(JobId job, const Order& order) {
    const auto* step = std::get_if<order::Step>(&order);
    if (const auto* exit = std::get_if<order::Exit>(&order)) {
        child_starters_.when_ended([this, status = exit->status] { handlers_.on_exit(status); });
    } else if (const auto* start = std::get_if<order::StartShell>(&order)) {
        child_starters_.start(*start);
    } else if (const auto* replaced = std::get_if<order::StartedByRoot>(&order)) {
        child_starters_.stop_waiting_for(replaced->child);
    } else if (const auto* added = std::get_if<order::AddJob>(&order)) {
        auto input = callers_stdin_.extract(job);
        jobs_.try_emplace(job, *this, added->spec, input ? std::move(input.mapped()) : Fd());
    } else if (step != nullptr && *step == order::Step::remove) {
        jobs_.erase(job);
    } else if (const auto found = jobs_.find(job); found != jobs_.end()) {
        found->second.handle_order(order);
    }
}

void Shell::answer(const Query& query, const OnAnswer& on_answer) {
    if (const auto* spawn = std::get_if<question::Spawn>(&query.question)) {
        handlers_.on_spawn(query.job, *spawn, [on_answer](const SpawnResult& result) {
            on_answer({.spawned = result});
        });
    } else if (const auto* hardware = std::get_if<question::Hardware>(&query.question)) {
        Topology topology(true);
        Answer answer;
        answer.hardware[tree_.self()] =
            count_node(topology, handlers_.environment_for(hardware->callers));
        on_answer(std::move(answer));
    } else if (const auto found = jobs_.find(query.job); found != jobs_.end()) {
        found->second.answer(query, on_answer);
    } else {
        on_answer({});
    }
}

Environment Shell::environment_for(const JobPlan& plan) const {
    return handlers_.environment_for(plan.inherited);
}

void Shell::offer_front_ends(Namespace& nspace, const JobPlan& plan) {
    front_ends_.offer(nspace, {plan.front_ends.native, plan.front_ends.openpmix,
                               plan.front_ends.pmi, plan.offers_topology_file});
}

// An MPI picks its network card and GPU by the devices, but finding them takes a scan of the bus.
const std::string& Shell::topology_xml(bool with_devices) {
    std::string& xml = topology_xml_[with_devices];
    if (xml.empty())
        xml = Topology(with_devices).xml();
    return xml;
}

std::vector<uint32_t> Shell::busy_cpus() const {
    std::vector<uint32_t> cpus;
    for (const auto& [id, job] : jobs_)
        job.add_busy_cpus(cpus);
    return cpus;
}

bool Shell::has_processes_only_of(const NodeJob& job) const {
    return !spares_unknown_orphans_ && std::ranges::none_of(jobs_, [&](const auto& entry) {
        return &entry.second != &job && entry.second.may_have_processes();
    });
}

void Shell::send(Vertex neighbour, JobId job, const PeerMessage& message) {
    multicast({neighbour}, job, std::make_shared<const std::string>(wire::encode(message)));
}

void Shell::multicast(const std::vector<Vertex>& neighbours, JobId job,
                      const std::shared_ptr<const std::string>& message) {
    tree_.send(neighbours, job, message);
}

// Links keep their order, so each shell adds the jobs before it gets any later message.
void Shell::register_on_all_shells(JobId first, JobId second, Callback then) {
    handlers_.on_register_jobs(first, second);
    then();
}

void Shell::start_helper(const std::string& name, Fd socket,
                         std::function<void(int status, int signal)> on_exit) {
    const Fd null(checked(open("/dev/null", O_RDWR | O_CLOEXEC), "cannot open /dev/null"));
    const std::vector<std::string> argv{name};
    children_.start({.program = installation::private_file(name),
                     .argv = argv,
                     .environment = assignments(own_environment()),
                     .descriptors = {null.get(), null.get(), STDERR_FILENO, socket.get()},
                     .dies_with_shell = true},
                    Guardian::Role::task, [then = std::move(on_exit)](const Children::Exit& exit) {
                        then(exit.status, exit.signal);
                    });
}

std::string Shell::shell_directory() {
    if (directory_.empty()) {
        // The loop makes this folder, and TMPDIR may be on a file system that stalls.
        const Environment in_memory{{"TMPDIR", "/dev/shm"}};
        Scratch scratch({.job_id = "node"},
                        access("/dev/shm", W_OK) == 0 ? in_memory : own_environment(),
                        scratch_tag_);
        guardian_.track(scratch.leftovers());
        scratch.create();
        directory_ = scratch.tmp_dir;
    }
    return directory_;
}

} // namespace jobshell
