#pragma once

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
    uint32_t cores = 1; // that it is bound to, or else its even share of the node's
};

constexpr std::string_view template_names =
    "{{rank}}, {{size}}, {{local_rank}}, {{local_size}}, {{app}}, {{node}}, {{host}}, {{job}} and "
    "{{cores}}";

// Fills those in. {{rank:3}} pads with zeros to three digits. All other text stays as it is.
std::string fill_template(std::string_view text, const TaskFacts& task);

// The first {{NAME}} in the text that fill_template leaves as it is; empty if there is none.
std::string unknown_template(std::string_view text);

// Also fills in {{shmdir}} and {{oversubscribed}} (1, or nothing).
std::string fill_built_in_template(std::string_view text, const TaskFacts& task);

} // namespace jobshell
