#pragma once

#include "support/rank_set.hpp"
#include "support/text.hpp"

#include <pmix_common.h>

#include <span>

namespace jobshell {

// Reads the pmix_info_t array that a PMIx call was given.
class Directives {
public:
    Directives(const pmix_info_t* first, size_t count) : infos_(first, first ? count : 0) {}
    // The array in a value; none if it holds something else.
    explicit Directives(const pmix_value_t& value);

    std::span<const pmix_info_t> all() const { return infos_; }
    const pmix_value_t* find(const char* key) const;
    bool flag(const char* key) const;
    std::optional<int64_t> number(const char* key) const;
    std::optional<std::string> text(const char* key) const;
    std::optional<Duration> timeout() const;

    // What a job-control request wants removed when the job ends.
    std::vector<std::string> files_to_remove() const;
    std::vector<std::string> trees_to_remove() const;

private:
    std::vector<std::string> absolute_paths(const char* key) const;

    std::span<const pmix_info_t> infos_;
};

// The ranks that a list of processes names; an empty list is the whole job. Nothing, if one of
// them is not in this job.
std::optional<RankSet> ranks_named(const pmix_proc_t* procs, size_t count,
                                   const std::string& name_space, uint32_t job_size);

pmix_proc_t make_proc(const std::string& name_space, Rank rank);

} // namespace jobshell
