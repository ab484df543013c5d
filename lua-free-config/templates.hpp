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

    // For built-in personalities alone.
    uint32_t local_size = 1;
    std::string shmdir; // in shared memory; private to the job on this node, and removed with it
    bool oversubscribed = false;
};

// Fills in {{rank}}, {{size}}, {{local_rank}}, {{app}}, {{node}} and {{host}}. All other text
// stays as it is.
std::string fill_template(std::string_view text, const TaskFacts& task);

// Also fills in {{local_size}}, {{shmdir}} and {{oversubscribed}} (1, or nothing).
std::string fill_built_in_template(std::string_view text, const TaskFacts& task);

} // namespace jobshell
