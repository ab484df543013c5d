#include "shell/plan/slot_claim.hpp"

#include "shell/placement/fit.hpp"
#include "shell/placement/node_placement.hpp"
#include "shell/placement/placement.hpp"
#include "shell/placement/slots.hpp"
#include "shell/schedulers/starter.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <thread>

namespace jobshell {
namespace {

using Neighbours = MappingRules::Neighbours;

constexpr Duration claim_retry_period{50};
constexpr uint32_t guessed_gpus = 64;

// A claim is a lock on bytes of /dev/zero: one byte for each slot, core and GPU. It needs no file,
// and the kernel releases it when the process ends.
class ClaimTable {
public:
    ClaimTable(int fd, std::string allocation, const Resources& resources)
        : fd_(fd), key_(std::to_string(geteuid()) + " " + std::move(allocation)),
          resources_(resources) {}

    // What other processes hold, on the hosts where they hold any.
    std::vector<Holding> read() {
        std::vector<Holding> holdings;
        for (size_t host = 0; host < resources_.hosts.size(); ++host) {
            const std::vector<uint32_t>& slots = taken_slots_[host] = locked(start_of(host, slot));
            if (!slots.empty())
                holdings.push_back({host,
                                    static_cast<uint32_t>(slots.size()),
                                    {locked(start_of(host, core)), locked(start_of(host, gpu))}});
        }
        return holdings;
    }

    // False, with nothing held, if another process was faster.
    bool claim(const std::vector<Holding>& holdings) {
        const bool has_all = std::ranges::all_of(holdings, [this](const Holding& holding) {
            std::vector<uint32_t> slots;
            for (uint32_t index = 0; slots.size() < holding.tasks; ++index)
                if (!std::ranges::binary_search(taken_slots_[holding.host], index))
                    slots.push_back(index);
            return lock(start_of(holding.host, slot), slots) &&
                   lock(start_of(holding.host, core), holding.share.cores) &&
                   lock(start_of(holding.host, gpu), holding.share.gpus);
        });
        if (!has_all)
            set(F_UNLCK, 0, 0);
        return has_all;
    }

    // Any user can lock /dev/zero, and another user's lock must not make a job wait.
    bool has_foreign_lock() const { return has_foreign_lock_; }

private:
    enum Kind : uint8_t { slot, core, gpu };
    static constexpr off_t bytes_per_kind = 1 << 16;

    off_t start_of(size_t host, Kind kind) const {
        const size_t hash = std::hash<std::string>()(key_ + " " + resources_.hosts[host].name);
        return static_cast<off_t>((hash >> 20 << 2) + kind) * bytes_per_kind;
    }

    bool set(short type, off_t start, off_t length) const {
        flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
        return fcntl(fd_, F_SETLK, &range) == 0;
    }

    bool lock(off_t start, const std::vector<uint32_t>& indexes) const {
        const RankSet bytes(indexes);
        return std::ranges::all_of(bytes.ranges(), [&](const auto& range) {
            return set(F_WRLCK, start + range.first, range.end - range.first);
        });
    }

    // F_GETLK returns any one lock in a range, so the parts on both sides of that lock are queried
    // too.
    std::vector<uint32_t> locked(off_t start) {
        std::vector<uint32_t> indexes;
        for (std::vector<std::pair<off_t, off_t>> open{{start, start + bytes_per_kind}};
             !open.empty();) {
            const auto [from, to] = open.back();
            open.pop_back();
            flock found{
                .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = from, .l_len = to - from};
            if (from >= to || fcntl(fd_, F_GETLK, &found) != 0 || found.l_type == F_UNLCK)
                continue;
            struct stat owner {};
            if (found.l_len == 0 || found.l_pid <= 0 ||
                (stat(fmt::format("/proc/{}", found.l_pid).c_str(), &owner) == 0 &&
                 owner.st_uid != geteuid())) {
                has_foreign_lock_ = true;
                return {};
            }
            const off_t first = std::max(from, found.l_start);
            const off_t end = std::min(to, found.l_start + found.l_len);
            for (off_t byte = first; byte < end; ++byte)
                indexes.push_back(byte - start);
            open.insert(open.end(), {{from, first}, {end, to}});
        }
        std::ranges::sort(indexes);
        return indexes;
    }

    int fd_;
    std::string key_;
    const Resources& resources_;
    std::map<size_t, std::vector<uint32_t>> taken_slots_; // by host
    bool has_foreign_lock_ = false;
};

// No shell runs yet to count a host's hardware, so guess whatever the allocation does not state.
Slots slots_beside(const std::vector<Holding>& others, const PlannedRun& run) {
    uint32_t gpus = 0;
    if (!others.empty() && wants_gpus(run.plan.job)) {
        Topology topology(true);
        gpus = count_node(topology, run.job->caller.environment).gpus;
    }
    Slots slots(*run.plan.resources);
    for (const Host& host : run.plan.resources->hosts)
        slots.set_hardware(host.name, {host.cores.value_or(host.slots),
                                       host.gpus.value_or(gpus > 0 ? gpus : guessed_gpus)});
    for (const Holding& holding : others)
        slots.occupy(holding);
    return slots;
}

std::optional<JobPlan> plan_on_free_slots(const PlannedRun& run, const Slots& slots) {
    if (slots.has_room(run.plan.job))
        return run.plan.job;
    ResolvedJob job = *run.job;
    if (run.plan.resources->stated_by_app.size() > 1)
        job.stated_hosts = run.plan.resources->stated_by_app;
    try {
        JobPlan plan = fit(job, slots.free());
        return slots.has_room(plan) ? std::optional(std::move(plan)) : std::nullopt;
    } catch (const Error& /*does not fit*/) {
        return std::nullopt;
    }
}

} // namespace

SlotClaim::SlotClaim(PlannedRun& run) {
    const JobRequest& request = run.job->request;
    const Neighbours neighbours = request.mapping.rules.neighbours;
    const std::string allocation = allocation_id(run.job->caller.environment);
    if (allocation.empty() || neighbours == Neighbours::ignored || request.hosts.join ||
        run.plan.job.explanation.is_on_this_machine_alone)
        return;
    locks_ = Fd(checked(open("/dev/zero", O_WRONLY | O_CLOEXEC), "cannot open /dev/zero"));
    const std::shared_ptr<const Resources> resources = run.plan.resources;
    ClaimTable table(locks_.get(), allocation, *resources);
    const bool is_dry = request.dry_run != JobRequest::DryRun::no;
    for (bool is_waiting = false;;
         std::this_thread::sleep_for(claim_retry_period + Duration(getpid() % 16))) {
        const std::vector<Holding> others = table.read();
        if (table.has_foreign_lock())
            return;
        Slots slots = slots_beside(others, run);
        std::optional<JobPlan> plan =
            others.empty() ? run.plan.job : plan_on_free_slots(run, slots);
        if (!plan && (neighbours != Neighbours::awaited || is_dry)) {
            run.plan.job.explanation.warnings.push_back(
                fmt::format("another of your jobs uses the same slots on {}; under jobshell --pool "
                            "each waits for its own",
                            resources->hosts[others[0].host].name));
            return;
        }
        if (!plan) {
            if (!std::exchange(is_waiting, true))
                write_all(STDERR_FILENO, own_lines("waiting for slots that your other jobs hold"));
            continue;
        }
        const std::vector<Holding> own = slots.take(*plan);
        if (!is_dry && !table.claim(own))
            continue;
        if (others.empty()) // with no other jobs, the usual placement holds
            return;
        for (size_t node = 0; node < own.size(); ++node) {
            plan->shares[node].is_guess = !resources->hosts[own[node].host].gpus;
            if (std::ranges::count(others, own[node].host, &Holding::host) == 0)
                plan->shares[node].cores.clear();
        }
        run.set_job_plan(std::move(*plan));
        return;
    }
}

} // namespace jobshell
