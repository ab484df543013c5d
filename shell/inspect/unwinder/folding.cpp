#include "shell/inspect/unwinder/folding.hpp"

#include "shell/inspect/messages.hpp"
#include "shell/inspect/unwinder/names.hpp"

#include <algorithm>
#include <cctype>
#include <set>

namespace jobshell::inspect {
namespace {

using Position = std::vector<Call>::const_iterator;

// By its C spelling, such as MPI_Comm_split. This finds an MPI that is linked statically too.
bool is_mpi_function(const Call& call) {
    const std::string& name = call.frame.function;
    const size_t prefix = name.starts_with("MPI_") ? 4 : (name.starts_with("MPIX_") ? 5 : 0);
    return prefix != 0 && name.size() > prefix + 1 && std::isupper(name[prefix]) != 0 &&
           std::none_of(name.begin() + prefix + 1, name.end(),
                        [](unsigned char letter) { return std::isupper(letter) != 0; });
}

bool enters_mpi(const Call& call) {
    return call.in == Call::In::mpi_library || is_mpi_function(call);
}

bool is_system(const Call& call) {
    return call.in == Call::In::system_library;
}

bool is_runtime(const Call& call) {
    return is_system(call) || call.in == Call::In::openmp_runtime;
}

bool is_stdlib(const Call& call) {
    return call.in == Call::In::python_stdlib;
}

bool is_users_code(const Call& call) {
    return call.in == Call::In::program || call.in == Call::In::python_script;
}

// Skips the frames that only start a module, a thread or a worker. In a forked worker, that
// includes the parent's frames.
std::optional<Position> python_start(const std::vector<Call>& calls) {
    const auto launcher = std::find_if(calls.rbegin(), calls.rend(), [](const Call& call) {
        return is_stdlib(call) && starts_with_any(call.frame.function, {"_run_code", "_bootstrap"});
    });
    if (launcher == calls.rend())
        return std::nullopt;
    const auto first = std::find_if_not(launcher.base(), calls.end(), is_stdlib);
    return first != calls.end() && !is_system(*first) ? first : launcher.base() - 1;
}

Position start_of(const std::vector<Call>& calls) {
    if (const std::optional<Position> start = python_start(calls))
        return *start;
    // In Fortran, the compiler's main calls the user's MAIN.
    for (const char* name : {"MAIN", "main"})
        if (const auto found = std::ranges::find_if(
                calls,
                [&](const Call& call) { return call.frame.function == name && !call.is_python(); });
            found != calls.end())
            return found;
    // Otherwise it is what follows _start, or the start of a thread.
    const auto after_start = calls.begin() + (calls.size() > 1 && is_system(calls[1]) ? 1 : 0);
    const auto first = std::find_if_not(after_start, calls.end(), [](const Call& call) {
        return is_runtime(call) || call.frame.library.starts_with("libstdc++");
    });
    return first != calls.end() ? first : after_start;
}

// The one frame that stands for the frames in [first, end).
const Call& entry_of(Position first, Position end, bool (*is_best)(const Call&)) {
    const auto best = std::find_if(first, end, is_best);
    return best != end ? *best : *first;
}

void drop_location(Frame& frame) {
    frame.file.clear();
    frame.line = 0;
}

} // namespace

bool is_library_call(const Call& call) {
    return call.has_symbol && (enters_mpi(call) || is_system(call));
}

std::vector<Call> folded(std::vector<Call> calls) {
    const bool has_python = std::ranges::any_of(calls, &Call::is_python);
    if (has_python)
        std::erase_if(calls, [](const Call& call) { return call.in == Call::In::interpreter; });
    std::vector<Call> kept;
    std::set<std::string> users_files;
    for (Position call = start_of(calls), end = calls.end(); call != end;) {
        auto next = call + 1;
        if (enters_mpi(*call)) {
            // MPI calls into all kinds of libraries. An inner frame is a user's callback only if
            // its file also appears outside the MPI call.
            users_files.erase(call->frame.library);
            next = std::find_if(next, end, [&](const Call& inner) {
                return users_files.contains(inner.frame.library);
            });
            kept.push_back(entry_of(call, next, is_mpi_function));
            // A language binding's frame and MPI's own should merge.
            kept.back().frame.library.clear();
            drop_location(kept.back().frame);
        } else if (call->in == Call::In::openmp_runtime) {
            next = std::find_if_not(next, end, is_runtime);
            kept.push_back(*call);
            if (!call->has_symbol) // reached by a tail call, like the barrier after a region
                kept.back().frame.function = "OpenMP";
        } else if (is_system(*call)) {
            next = std::find_if_not(next, end, is_system);
            const Call& entry = entry_of(call, next, is_library_call);
            if (entry.has_symbol || !has_python || kept.empty())
                kept.push_back(entry);
        } else if (is_stdlib(*call)) {
            next = std::find_if_not(next, end, is_stdlib);
            kept.push_back(*call);
            drop_location(kept.back().frame);
        } else {
            users_files.insert(call->frame.library);
            // In a stripped library, such as a BLAS, the entry point says more than the bare
            // offsets inside it.
            while (call->in != Call::In::program && next != end && !next->has_symbol &&
                   next->frame.library == call->frame.library)
                ++next;
            kept.push_back(*call);
            kept.back().frame.function = without_signature(call->frame.function);
        }
        call = next;
    }
    return kept;
}

// A thread that is only in libraries matters if it computes, or waits for a lock or in OpenMP.
bool is_idle_thread(const std::vector<Call>& calls, bool is_running) {
    if (std::ranges::any_of(calls, is_users_code) || std::ranges::any_of(calls, is_mpi_function))
        return false;
    if (enters_mpi(calls.front()) || is_runtime(calls.front()) ||
        calls.front().in == Call::In::interpreter ||
        (is_stdlib(calls.front()) && calls.size() <= 2))
        return true;
    const Call& last = calls.back();
    if (last.in == Call::In::openmp_runtime)
        return false;
    return is_system(last)
               ? !starts_with_any(last.frame.function,
                                  {"pthread_mutex_", "pthread_rwlock_", "pthread_spin_"})
               : !is_running;
}

// A worker of a Python pool waits for its next task in the standard library.
bool is_idle_process(const std::vector<Call>& calls) {
    const auto innermost = std::ranges::find_if(calls.rbegin(), calls.rend(), &Call::is_python);
    return innermost != calls.rend() && is_stdlib(*innermost) &&
           std::ranges::count(calls, Call::In::python_script, &Call::in) == 0;
}

} // namespace jobshell::inspect
