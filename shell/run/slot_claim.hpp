#pragma once

#include "shell/plan/plan.hpp"
#include "support/fd.hpp"

namespace jobshell {

// Notices when two jobshells of one user start on the same hosts of an allocation. Each fills them
// from the first slot, so their tasks would share cores while others idle.
class SlotClaim {
public:
    explicit SlotClaim(const JobPlan& plan);

    // Empty unless another jobshell has the host.
    const std::string& warning() const { return warning_; }

private:
    std::vector<Fd> sockets_;
    std::string warning_;
};

} // namespace jobshell
