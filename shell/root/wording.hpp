#pragma once

// The phrases that the root's messages are made of.

#include "shell/tree/messages.hpp"

namespace jobshell {

// "" for the job that the user started, and " of spawned job 2" for one below it
std::string of_job(const JobSpec& job);

// "rank 3 on n2", or "rank 3 of spawned job 2 on n2"
std::string rank_phrase(const JobSpec& job, Rank rank);

// Those of the job's hosts whose shells are in the set.
std::vector<std::string> hosts_among(const JobSpec& job, const VertexSet& shells);

// "n1, n2, n3 and 40 more"
std::string host_phrase(const std::vector<std::string>& hosts);

// "rank 3 on n2 (pid 4711) outlived SIGKILL by 5s; ..."
std::string survivors_text(const JobSpec& job, const std::string& host,
                           const report::Survivors& survivors);

// "exited with status 5" or "was killed by SIGSEGV"
std::string outcome(int status, int signal);
std::string outcome(const report::TaskExit& exit);

} // namespace jobshell
