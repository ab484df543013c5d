#include "shell/root/admission.hpp"

#include "shell/placement/fit.hpp"

namespace jobshell {
namespace {

JobPlan fit_with(ResolvedJob job, bool oversubscribe, const Resources& resources) {
    job.request.placement.oversubscribe = oversubscribe;
    return fit(job, resources);
}

std::optional<Error> why_it_cannot_fit(const ResolvedJob& job, const Resources& whole) {
    try {
        fit(job, whole);
        return std::nullopt;
    } catch (const Error& error) {
        return error;
    }
}

} // namespace

Reservation::Reservation(Admission& admission, JobPlan& plan)
    : admission_(admission), holdings_(admission.slots_.take(plan)),
      descriptors_(admission.descriptors_of(plan)) {
    admission.descriptors_held_ += descriptors_;
}

Reservation::~Reservation() {
    for (const Holding& holding : holdings_)
        admission_.slots_.give_back(holding);
    admission_.descriptors_held_ -= descriptors_;
    admission_.next_pass_.start({});
}

void Reservation::release_slot(NodeId node) {
    Holding& holding = holdings_.at(node);
    if (holding.tasks == 0)
        return;
    --holding.tasks;
    admission_.slots_.give_back({holding.host, 1});
    admission_.next_pass_.start({});
}

Admission::Admission(EventLoop& loop, const Resources& resources)
    : slots_(resources),
      own_host_(resources.this_machine ? resources.hosts.at(*resources.this_machine).name : ""),
      next_pass_(loop, [this] { admit_what_fits(); }) {}

// A job needs descriptors for its caller's streams and files, and one for each thread to wake the
// loop. On the root's own node it also needs its front ends' and each task's pipes and sockets.
uint64_t Admission::descriptors_for(uint32_t tasks_beside_root) {
    return 12 + (tasks_beside_root > 0 ? 8 + uint64_t{6} * tasks_beside_root : 0);
}

uint64_t Admission::descriptors_of(const JobPlan& plan) const {
    const auto own = std::ranges::find(plan.hosts, own_host_);
    return descriptors_for(own != plan.hosts.end() ? plan.layout.count_on(own - plan.hosts.begin())
                                                   : 0);
}

AdmittedJob Admission::admit_now(JobPlan plan) {
    auto reservation = std::make_unique<Reservation>(*this, plan);
    return {std::move(plan), std::move(reservation)};
}

void Admission::submit(Ticket ticket, AdmissionRequest request) {
    if (const std::optional<Spawn> terms = request.spawn)
        spawns_[ticket] = {std::move(request), *terms, Clock::now() + terms->longest_wait};
    else
        queue_[ticket] = std::move(request);
    next_pass_.start({});
}

void Admission::withdraw(Ticket ticket) {
    queue_.erase(ticket);
    next_pass_.start({});
}

void Admission::family_ended(Ticket family) {
    std::erase_if(spawns_, [&](const auto& entry) { return entry.second.terms.family == family; });
    if (overfilling_family_ == family)
        overfilling_family_.reset();
    next_pass_.start({});
}

void Admission::lose_hosts(const std::vector<std::string>& hosts) {
    for (const std::string& host : hosts)
        slots_.lose(host);
    has_lost_hosts_ = true;
    next_pass_.start({});
}

// A job that oversubscribes is planned on the whole tree, and waits until all its hosts are free.
// Throws if the job could never run.
std::optional<JobPlan> Admission::fit_on_free_slots(const ResolvedJob& job) const {
    const uint64_t free_slots = slots_.count_free();
    if (free_slots == 0 && descriptors_held_ > 0)
        return std::nullopt;
    std::optional<JobPlan> plan;
    try {
        if (free_slots >= job.plan.layout.size())
            plan = fit(job, slots_.free());
    } catch (const Error& /*does not fit yet*/) { // NOLINT(bugprone-empty-catch)
    }
    if (!plan || !slots_.has_room(*plan))
        plan = fit(job, slots_.whole());
    const bool has_descriptors =
        descriptors_held_ == 0 || descriptors_held_ + descriptors_of(*plan) <= descriptor_limit_;
    return has_descriptors && slots_.has_room(*plan) ? std::move(plan) : std::nullopt;
}

// Uses free slots if there are enough, and otherwise overfills hosts that have no stated limit.
std::optional<JobPlan> Admission::fit_spawn(const WaitingSpawn& spawn) {
    const ResolvedJob& job = *spawn.request.job;
    try {
        try {
            return fit_with(job, false, slots_.free());
        } catch (const DoesNotFit&) {
            return fit(job, slots_.overfull());
        }
    } catch (const DoesNotFit&) {
        if (Clock::now() < spawn.deadline)
            return std::nullopt;
        if (!spawn.terms.is_within_universe)
            throw;
    }
    if (overfilling_family_.value_or(spawn.terms.family) != spawn.terms.family)
        return std::nullopt;
    overfilling_family_ = spawn.terms.family;
    return fit(job, slots_.overfull(true));
}

// A handler may change the queue, so each waiting spawn is looked up afresh.
void Admission::admit_spawns() {
    for (auto next = spawns_.begin(); next != spawns_.end();) {
        const Ticket ticket = next->first;
        std::optional<JobPlan> plan;
        try {
            plan = fit_spawn(next->second);
        } catch (const Error& error) {
            spawns_.extract(next).mapped().request.on_refused(error);
        }
        if (plan)
            spawns_.extract(next).mapped().request.on_admitted(admit_now(std::move(*plan)));
        next = spawns_.upper_bound(ticket);
    }
    const Clock::time_point now = Clock::now();
    auto soonest = Clock::time_point::max();
    for (const auto& [ticket, spawn] : spawns_)
        if (spawn.deadline > now || !overfilling_family_ || !spawn.terms.is_within_universe)
            soonest = std::min(soonest, std::max(spawn.deadline, now));
    if (soonest != Clock::time_point::max() && !next_pass_.active())
        next_pass_.start(std::chrono::ceil<Duration>(soonest - now));
}

void Admission::admit_what_fits() {
    if (std::exchange(has_lost_hosts_, false)) {
        const Resources whole = slots_.whole();
        for (auto next = queue_.begin(); next != queue_.end();) {
            const Ticket ticket = next->first;
            if (const auto error = why_it_cannot_fit(*next->second.job, whole))
                queue_.extract(next).mapped().on_refused(*error);
            next = queue_.upper_bound(ticket);
        }
    }
    admit_spawns();
    while (spawns_.empty() && !queue_.empty()) {
        std::optional<JobPlan> plan;
        try {
            plan = fit_on_free_slots(*queue_.begin()->second.job);
        } catch (const Error& error) {
            queue_.extract(queue_.begin()).mapped().on_refused(error);
            continue;
        }
        if (!plan)
            return;
        queue_.extract(queue_.begin()).mapped().on_admitted(admit_now(std::move(*plan)));
    }
}

} // namespace jobshell
