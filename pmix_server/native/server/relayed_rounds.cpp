#include "pmix_server/native/server/relayed_rounds.hpp"

#include <sys/eventfd.h>

namespace jobshell::native {
namespace {

FenceId whole_job_fence(const Namespace& nspace, uint64_t round) {
    return {FrontEndKind::native, nspace.everyone(), round};
}

} // namespace

RelayedRounds::RelayedRounds(Namespace& nspace, SharedMemory& memory, Values& values)
    : nspace_(nspace), control_(memory.control()), values_(values), barrier_(memory),
      setup_(nspace, control_, values), wake_shell_(make_eventfd()), wake_leader_(make_eventfd()),
      woken_(nspace.loop(), wake_shell_.get(), Watch::For::new_input, [this] { on_woken(); }) {
    woken_.start();
}

void RelayedRounds::on_woken() {
    const uint64_t round = control_.round_for_shell;
    if (setup_.is_direct(round)) {
        request_if_unreleased(round);
    } else if (round == last_round_before_direct_ + 1 && barrier_.all_arrived(round)) {
        setup_.advance(++last_round_before_direct_);
        due_rounds_.insert(round);
    }
    enter_due_rounds();
}

void RelayedRounds::request_if_unreleased(uint64_t round) {
    if (barrier_.all_arrived(round) && !barrier_.is_released(round))
        nspace_.exchange().collectives().request_relay(nspace_.job().id,
                                                       whole_job_fence(nspace_, round));
}

void RelayedRounds::on_request(uint64_t round) {
    due_rounds_.insert(round);
    control_.relayed_round = std::max(control_.relayed_round.load(), round);
    wake_leader();
    enter_due_rounds();
    // The previous round passed elsewhere, so our leader may be lost.
    if (setup_.is_direct(round - 1))
        request_if_unreleased(round - 1);
}

void RelayedRounds::wake_leader() const {
    eventfd_write(wake_leader_.get(), 1);
}

void RelayedRounds::enter_due_rounds() {
    while (!due_rounds_.empty() && barrier_.all_arrived(*due_rounds_.begin())) {
        const uint64_t round = due_rounds_.extract(due_rounds_.begin()).value();
        const JobId job = nspace_.job().id;
        Arrival arrival{.job = job, .round = round, .lists_own_waits = true};
        if (barrier_.collects(round))
            arrival.data = values_.collect_node(round);
        arrival.then = [this, round](const CollectiveResult& result) { release(round, result); };
        nspace_.exchange().collectives().enter(Collective::of(job, whole_job_fence(nspace_, round)),
                                               std::move(arrival));
    }
}

void RelayedRounds::release(uint64_t round, const CollectiveResult& result) {
    if (result.status != CallStatus::done)
        return barrier_.abandon();
    if (!barrier_.is_released(round))
        values_.import(result.data);
    barrier_.release(round);
}

std::vector<Wait> fence_waits(Namespace& nspace, const SharedMemory& memory) {
    const Barrier barrier(memory);
    memory.check();
    barrier.check_counter();
    std::vector<Wait> waits;
    for (uint32_t local = 0; local < memory.local_size(); ++local) {
        const Slot& slot = memory.slot(local);
        const uint64_t round = slot.entered_round;
        if (!barrier.is_released(round))
            waits.push_back({nspace.local_ranks()[local], "a fence", whole_job_fence(nspace, round),
                             slot.timed != 0});
    }
    return waits;
}

} // namespace jobshell::native
