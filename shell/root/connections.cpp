#include "shell/root/connections.hpp"

namespace jobshell {

void Connections::count(const std::vector<JobId>& jobs, int change) {
    for (const JobId job : jobs)
        for (const JobId peer : jobs)
            if (job != peer && (counts_[job][peer] += change) <= 0)
                counts_[job].erase(peer);
}

void Connections::remove(JobId job) {
    for (const JobId peer : peers_of(job))
        counts_[peer].erase(job);
    counts_.erase(job);
}

std::vector<JobId> Connections::peers_of(JobId job) const {
    std::vector<JobId> peers;
    if (const auto found = counts_.find(job); found != counts_.end())
        for (const auto& [peer, count] : found->second)
            peers.push_back(peer);
    return peers;
}

} // namespace jobshell
