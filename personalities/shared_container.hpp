#pragma once

#include "personalities/choice.hpp"
#include "personalities/setup.hpp"

namespace jobshell {

// With --sharens, Apptainer gives all children of one process the same container, and in a pool
// those are the tasks of every job. Throws for a pool's job that asks for it, and has the preload
// refuse a script that does.
void refuse_shared_container(const JobFacts& job, const AppFacts& app, Setup& setup);

} // namespace jobshell
