#pragma once

#include "pmix_server/exchange/job_info.hpp"

#include <map>

namespace jobshell {

// Which jobs are connected in MPI's sense, and so cannot outlive one another's failure.
class Connections {
public:
    // A parent and its child are connected until they disconnect. PMI has no way to disconnect.
    void spawn(JobId parent, JobId child) { counts_[parent][child] = counts_[child][parent] = 0; }
    void connect(const std::vector<JobId>& jobs) { count(jobs, 1); }
    void disconnect(const std::vector<JobId>& jobs) { count(jobs, -1); }
    void remove(JobId job);

    std::vector<JobId> peers_of(JobId job) const;

private:
    void count(const std::vector<JobId>& jobs, int change);

    std::map<JobId, std::map<JobId, int>> counts_;
};

} // namespace jobshell
