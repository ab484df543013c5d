#include "shell/inspect/unwinder/folding.hpp"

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

// Fortran's main program has a main of the compiler's before it.
Position start_of(const std::vector<Call>& calls) {
    const auto named = [&](const char* name) {
        return std::find_if(calls.begin(), calls.end(),
                            [&](const Call& call) { return call.frame.function == name; });
    };
    for (const Position found : {named("MAIN"), named("main")})
        if (found != calls.end())
            return found;
    // With no symbols, main is what follows _start and the C library.
    const auto after_start = calls.begin() + (calls.size() > 1 && is_system(calls[1]) ? 1 : 0);
    const auto first = std::find_if_not(after_start, calls.end(), is_system);
    return first != calls.end() ? first : after_start;
}

// The one frame that stands for a stretch of them.
const Call& entry_of(Position first, Position end, bool (*is_best)(const Call&)) {
    const auto best = std::find_if(first, end, is_best);
    return best != end ? *best : *first;
}

} // namespace

bool is_library_call(const Call& call) {
    return call.has_symbol && (enters_mpi(call) || is_system(call));
}

std::vector<Call> folded(const std::vector<Call>& calls) {
    std::vector<Call> kept;
    std::set<std::string> users_files;
    for (auto call = start_of(calls); call != calls.end();) {
        auto next = call + 1;
        if (enters_mpi(*call)) {
            // MPI calls on all kinds of libraries. Only a file seen before it can be a callback's.
            users_files.erase(call->frame.library);
            next = std::find_if(next, calls.end(), [&](const Call& inner) {
                return users_files.contains(inner.frame.library);
            });
            kept.push_back(entry_of(call, next, is_mpi_function));
            kept.back().frame.library.clear(); // a binding's or MPI's own: the same call
            kept.back().frame.file.clear();
            kept.back().frame.line = 0;
        } else if (is_system(*call)) {
            next = std::find_if_not(next, calls.end(), is_system);
            kept.push_back(entry_of(call, next, is_library_call));
        } else {
            users_files.insert(call->frame.library);
            // In a stripped library, such as a BLAS, the entry says more than the offsets behind
            // it.
            while (call->in == Call::In::library && next != calls.end() && !next->has_symbol &&
                   next->frame.library == call->frame.library)
                ++next;
            kept.push_back(*call);
            kept.back().frame.function = without_signature(call->frame.function);
        }
        call = next;
    }
    return kept;
}

} // namespace jobshell::inspect
