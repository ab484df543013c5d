#pragma once

// The phrases that the root's messages are made of.

#include "shell/plan/plan.hpp"
#include "shell/tree/messages.hpp"

namespace jobshell {

// "rank 3 on n2"
std::string rank_phrase(const JobPlan& plan, Rank rank);

// "n1, n2, n3 and 40 more"
std::string host_phrase(const std::vector<std::string>& hosts);

// "rank 3 on n2 (pid 4711) outlived SIGKILL by 5s; ..."
std::string survivors_text(const JobPlan& plan, const std::string& host,
                           const report::Survivors& survivors);

// "exited with status 5" or "was killed by SIGSEGV"
std::string outcome(int status, int signal);

} // namespace jobshell
