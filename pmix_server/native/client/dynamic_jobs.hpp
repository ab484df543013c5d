#pragma once

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/native/client/channel.hpp"

namespace jobshell::native {

// The jobs and groups that a process can name. The shell describes another job when the process
// first names it.
class Jobs {
public:
    Jobs(Channel& channel, const JobInfo& own, Rank rank)
        : channel_(channel), own_(own), rank_(rank) {}

    bool is_own(const char* name_space) const {
        return name_space == nullptr || name_space[0] == '\0' || own_.name_space == name_space;
    }
    // Null if there is no such job.
    std::shared_ptr<const JobInfo> find(const char* name_space);

    // Translates a rank of a group to a rank of its job. Any other process is returned unchanged.
    pmix_proc_t outside_group(const pmix_proc_t& proc);
    // An empty list is the caller's job. Throws if a process is in no job.
    ProcSet resolve(const pmix_proc_t* procs, size_t count);
    // Throws unless the caller is among the processes.
    request::Fence collective(Operation operation, ProcSet procs, const Directives& directives,
                              std::string tag = {}) const;

    // Returns the members, in the order of their ranks in the group.
    std::vector<pmix_proc_t> add_group(const std::string& name, const ProcSet& procs);
    // Throws if there is no such group.
    ProcSet group(const std::string& name);
    void remove_group(const std::string& name);

    // PMIx_Store_internal's values for ranks of other jobs.
    void store(const JobInfo& job, Rank rank, std::string_view key, std::string value);
    std::optional<std::string> stored(const JobInfo& job, Rank rank, std::string_view key);

private:
    struct Other {
        std::shared_ptr<const JobInfo> info;
        std::map<std::pair<Rank, std::string>, std::string> stored;
    };
    struct Group {
        ProcSet procs;
        std::vector<pmix_proc_t> members;
    };

    Channel& channel_;
    const JobInfo& own_;
    Rank rank_;
    std::mutex mutex_;
    std::map<std::string, Other> others_;
    std::map<std::string, Group> groups_;
};

} // namespace jobshell::native
