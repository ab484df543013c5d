#pragma once

// The arguments of PMIx's dynamic calls in the Exchange's terms, for both PMIx front ends.

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/exchange/names.hpp"
#include "pmix_server/exchange/spawn.hpp"

namespace jobshell {

pmix_status_t pmix_status_of(CallStatus status);

// `find` gives the job of a namespace, or null. Nothing if a process is in no such job.
std::optional<ProcSet> procs_named(std::span<const pmix_proc_t> procs,
                                   const std::function<const JobInfo*(const char*)>& find);

// Nothing if an app has no program.
std::optional<SpawnRequest> spawn_request(const Directives& of_job,
                                          std::span<const pmix_app_t> apps);
// The key of the first directive that jobshell's spawn does not support, if there is one.
std::optional<std::string> unserved_spawn_directive(const Directives& of_job,
                                                    std::span<const pmix_app_t> apps);

// Publish takes its values and its directives in one array.
bool is_directive(const pmix_info_t& info);
// With no values yet. Nothing for a range that is not served.
std::optional<names::Publish> publish_request(const Directives& directives);
names::Lookup lookup_request(std::vector<std::string> keys, const Directives& directives);

} // namespace jobshell
