#pragma once

// Names for the processes of any job on the tree, and the status of a call about them.

#include "support/rank_set.hpp"

#include <map>

namespace jobshell {

// A job's number on its tree, from 1.
using JobId = uint32_t;

struct Proc {
    JobId job = 0;
    Rank rank = 0;

    bool operator==(const Proc&) const = default;
    bool operator<(const Proc& other) const { return fields(*this) < fields(other); }
    template <class Self>
    static auto fields(Self& self) -> decltype(std::tie(self.job, self.rank)) {
        return std::tie(self.job, self.rank);
    }
};

// No job's set is empty.
using ProcSet = std::map<JobId, RankSet>;

inline bool contains(const ProcSet& procs, Proc proc) {
    const auto ranks = procs.find(proc.job);
    return ranks != procs.end() && ranks->second.contains(proc.rank);
}

enum class FrontEndKind : uint8_t { native, openpmix, pmi };

enum class CallStatus : uint8_t {
    done,
    timed_out,
    unreachable, // needs a failed rank, a removed job or another front end
    not_found,
    exists,
    over_limit,
    cancelled, // the caller has finalized or ended
};

} // namespace jobshell
