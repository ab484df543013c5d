#include "shell/root/run_job.hpp"

#include "support/error.hpp"

namespace jobshell {

int run_job(const Plan&) {
    throw Error("this build can only plan jobs");
}

} // namespace jobshell
