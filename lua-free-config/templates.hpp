#pragma once

#include "support/environment.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace jobshell {

// What a template may say about one task.
struct TaskFacts {
    uint32_t rank = 0;
    uint32_t size = 1;
    uint32_t local_rank = 0;
    uint32_t app = 0;
    uint32_t node = 0;
    std::string host;
    uint32_t local_size = 1;

    // These two are for built-in personalities alone.
    std::string shmdir; // in shared memory; private to the job on this node, and removed with it
    bool oversubscribed = false;

    std::string job;
    uint32_t cores = 1; // bound to the task, or else its even share of the node's cores

    // Further templates for jobshell's own edits, by name. All tasks of a node share them.
    const Environment* job_values = nullptr;

    std::string first_host; // rank 0's
    uint16_t free_port = 0; // on first_host; known only once the tasks start
};

constexpr std::string_view template_names =
    "{{rank}}, {{size}}, {{local_rank}}, {{local_size}}, {{app}}, {{node}}, {{host}}, {{job}}, "
    "{{cores}}, {{first_host}} and {{free_port}}";
constexpr std::string_view free_port_template = "{{free_port}}";

// Fills those in. {{rank:3}} pads with zeros to three digits, and {{rank:>3}} with spaces. All
// other text stays as it is.
// The first is for a file's name or a label, and throws for {{free_port}}.
std::string fill_template(std::string_view text, const TaskFacts& task);
std::string fill_variable_template(std::string_view text, const TaskFacts& task);

// The first {{NAME}} in the text that fill_template leaves as it is; empty if there is none.
std::string unknown_template(std::string_view text);

// The first {{NAME}} in the text that fill_template replaces; empty if there is none.
std::string known_template(std::string_view text);

// Also fills in {{shmdir}}, {{oversubscribed}} (1, or nothing), the job's values and
// {{first_address}}, which is {{first_host}} but needs no name server in a job of one node.
std::string fill_built_in_template(std::string_view text, const TaskFacts& task);

} // namespace jobshell
