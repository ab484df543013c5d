#include "personalities/shared_container.hpp"

#include "support/error.hpp"

#include <algorithm>

namespace jobshell {

void refuse_shared_container(const JobFacts& job, const AppFacts& app, Setup& setup) {
    if (!job.shares_shells)
        return;
    const auto runtime = std::ranges::find_if(app.argv, [](const std::string& word) {
        const std::string name = word.substr(word.rfind('/') + 1);
        return name == "apptainer" || name == "singularity";
    });
    if (std::count(runtime, app.argv.end(), "--sharens") > 0)
        throw Error("in a pool or a spawn, Apptainer's --sharens would run this job in another "
                    "job's container; leave it out, as MPI does not need it under jobshell");
    setup.origin = "a job that shares its shells";
    setup.set("JOBSHELL_SHARES_SHELL", "1");
}

} // namespace jobshell
