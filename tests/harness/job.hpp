#pragma once

// Lets one test body serve every front end, on one node and across nodes:
//
//     TEST_CASE("...", "[anywhere]") {
//         Job job(each_front_end());
//         CHECK(job.act(4, "init 3:exit=5 fence").status == 5);
//     }

#include "harness/sandbox.hpp"

namespace jobshell::test {

enum class FrontEnd { automatic, native, openpmix, pmi };

// These run the calling case once for each value.
FrontEnd each_front_end();
FrontEnd each_pmix_front_end();
Mpi each_mpi();
Mpi each_mpi_of(const Words& names);

// A sandbox for jobs on one front end, which fails the case if they leave anything behind.
// In the cluster, ranks go over ssh to as many as four nodes, at least two to a node.
class Job : public Sandbox {
public:
    enum class Place { anywhere, this_node };

    explicit Job(FrontEnd chosen = FrontEnd::automatic, Place place = Place::anywhere);
    ~Job();

    const FrontEnd front_end;
    const bool across_nodes;

    // jobshell, the options that pick the front end and hosts for so many ranks, then `rest`.
    Words launcher(int ranks);
    Words command(int ranks, const Words& rest); // with -n
    Words running_bash(int ranks, const std::string& text, const Words& options = {});

    // The steps are those of tests/programs/actor/main.c.
    Words actor(const std::string& steps) const;
    Words acting(int ranks, const std::string& steps, const Words& options = {});
    Result act(int ranks, const std::string& steps, const Words& options = {});

    // Has every shell that runs tasks started by this script, which gets its command as "$@".
    void wrap_shells(const std::string& bash_text);

    // Where the last command puts a rank, and how a message names it.
    std::string host_of(int rank) const;
    std::string name_of(int rank) const;

private:
    int ranks_per_node_ = 1;
    Words local_wrapper_;
    Catch::ScopedMessage description_;
};

// The pid that a rank printed in the actor's step "ready".
pid_t pid_of(const Process& job, int rank);

// The lines that jobshell wrote itself.
std::string own_words(const std::string& err);

// What ranks 0 to N - 1 print if each prints `pattern`, with its rank for every #; sorted.
Words from_each_rank(int ranks, const std::string& pattern);

// A bash command that waits for a file.
std::string await(const std::string& file);

} // namespace jobshell::test
