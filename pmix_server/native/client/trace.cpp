#include "pmix_server/native/client/trace.hpp"

#include "support/fd.hpp"
#include "support/text.hpp"

#include <fcntl.h>

#include <cstdlib>
#include <mutex>
#include <set>

namespace jobshell::native {
namespace {

const char* trace_file() {
    static const char* const path = std::getenv("JOBSHELL_PMIX_TRACE");
    return path;
}

} // namespace

bool tracing() {
    return trace_file() != nullptr;
}

void trace(std::string_view kind, std::string_view subject, std::string_view outcome) noexcept {
    static std::mutex mutex;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): the callers have no way to report it
    static auto* const written = new std::set<std::string>; // outlives the program's destructors
    const std::string line =
        join({std::string(kind), printable(subject, 512), std::string(outcome)}, "\t") + "\n";
    const std::lock_guard lock(mutex);
    if (written->insert(line).second)
        write_all(Fd(open(trace_file(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)).get(),
                  line);
}

} // namespace jobshell::native
