#pragma once

#include "lua-free-config/config.hpp"
#include "personalities/edits.hpp"
#include "personalities/tuning/tunable.hpp"

namespace jobshell {

struct AppFacts {
    std::vector<std::string> argv;
    std::string directory; // absolute
    uint32_t tasks = 1;
    std::string prefix; // --prefix, absolute; empty for none

    // --env-remove (as `remove`), -x and -ax, in any mix. Removals apply before the personality and
    // the others after it, in order. `-x NAME` is a `set` to the caller's value, not templated.
    std::vector<Edit> user_edits;
    TaskFacts first_task; // its environment is the one in which libraries are resolved
};

struct JobFacts {
    Environment inherited;
    std::vector<AppFacts> apps;
    std::vector<std::string> refused_calls; // native::refused_calls()
    std::string native_client;              // the library's path
    std::string job_id;
    bool fault_tolerant = false; // --with-ft ulfm
    bool has_spectrum_options = false;
    bool stdout_is_terminal = false; // the tasks' stdout
    bool shares_shells = false;      // a pool's job, or a spawned job
};

struct AppChoice {
    std::string personality; // a name that `-o mpi=` takes, or "generic" when nothing is known
    std::string why;
    std::string program;      // where argv[0] was found; empty if it is not on this node
    std::string mpi_library;  // its path; empty if there is none
    std::string library_rule; // what found it: "DT_RPATH", "LD_LIBRARY_PATH", "ld.so.cache", ...
    std::vector<Edit> edits;  // complete and in order: for App::edits
    std::vector<Limit> limits;
    Tunable tunable;
    bool reads_topology_file = false;
};

struct Choice {
    std::vector<AppChoice> apps;
    FrontEnds front_ends;
    std::string why;
    bool offers_topology_file = false; // over PMI; only if every app's MPI is known to read it
    std::vector<std::string> warnings; // one line each, without the "jobshell: " prefix
};

// Picks personalities and front ends, running nothing. Throws an Error for a mismatch, a --prefix
// that cannot take effect and the like. A program that is not found is no error here: callers use
// find_program where it has to exist.
Choice choose(const Config& config, const JobFacts& job);

} // namespace jobshell
