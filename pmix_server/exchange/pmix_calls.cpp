#include "pmix_server/exchange/pmix_calls.hpp"

#include <algorithm>

namespace jobshell {
namespace {

// Open MPI puts a directive in the app's list or the job's, depending on its version.
std::string text_of(const char* key, const Directives& of_app, const Directives& of_job) {
    return of_app.text(key).value_or(of_job.text(key).value_or(""));
}

void add_variables(Environment& variables, const Directives& directives) {
    for (const pmix_info_t& info : directives.all()) {
        const pmix_envar_t& variable = info.value.data.envar;
        const std::string_view key = info.key;
        if ((key == PMIX_SET_ENVAR || key == PMIX_ADD_ENVAR) && info.value.type == PMIX_ENVAR &&
            variable.envar != nullptr)
            variables[variable.envar] = variable.value != nullptr ? variable.value : "";
    }
}

SpawnRequest::App app_request(const pmix_app_t& app, const Directives& of_job) {
    const Directives of_app(app.info, app.ninfo);
    SpawnRequest::App request;
    for (char** word = app.argv; word != nullptr && *word != nullptr; ++word)
        request.argv.emplace_back(*word);
    if (app.cmd != nullptr) {
        request.argv.resize(std::max<size_t>(request.argv.size(), 1));
        request.argv[0] = app.cmd;
    }
    request.tasks = std::max(app.maxprocs, 1);
    for (char** entry = app.env; entry != nullptr && *entry != nullptr; ++entry)
        if (const std::string text = *entry; text.find('=') != std::string::npos)
            request.variables[text.substr(0, text.find('='))] = text.substr(text.find('=') + 1);
    add_variables(request.variables, of_job);
    add_variables(request.variables, of_app);

    request.directory = text_of(PMIX_WDIR, of_app, of_job);
    if (app.cwd != nullptr && *app.cwd != '\0' && !request.directory.starts_with('/'))
        request.directory = app.cwd + (request.directory.empty() ? "" : "/" + request.directory);
    request.hosts = text_of(PMIX_HOST, of_app, of_job);
    request.host_file = text_of(PMIX_HOSTFILE, of_app, of_job);
    if (request.hosts.empty())
        request.hosts = text_of(PMIX_ADD_HOST, of_app, of_job);
    if (request.host_file.empty())
        request.host_file = text_of(PMIX_ADD_HOSTFILE, of_app, of_job);
    return request;
}

} // namespace

pmix_status_t pmix_status_of(CallStatus status) {
    switch (status) {
    case CallStatus::done:
        return PMIX_SUCCESS;
    case CallStatus::timed_out:
        return PMIX_ERR_TIMEOUT;
    case CallStatus::unreachable:
        return PMIX_ERR_UNREACH;
    case CallStatus::not_found:
        return PMIX_ERR_NOT_FOUND;
    case CallStatus::exists:
        return PMIX_EXISTS;
    case CallStatus::over_limit:
        return PMIX_ERR_OUT_OF_RESOURCE;
    case CallStatus::cancelled:
        return PMIX_ERR_LOST_CONNECTION;
    }
    return PMIX_ERROR;
}

std::optional<ProcSet> procs_named(std::span<const pmix_proc_t> procs,
                                   const std::function<const JobInfo*(const char*)>& find) {
    ProcSet set;
    std::map<JobId, std::vector<Rank>> listed;
    for (const pmix_proc_t& proc : procs) {
        const JobInfo* job = find(proc.nspace);
        if (job == nullptr || (proc.rank >= job->size() && proc.rank != PMIX_RANK_WILDCARD))
            return std::nullopt;
        if (proc.rank == PMIX_RANK_WILDCARD)
            set[job->id] = RankSet::range(0, job->size());
        else
            listed[job->id].push_back(proc.rank);
    }
    for (auto& [job, ranks] : listed)
        set.try_emplace(job, std::move(ranks));
    return set;
}

std::optional<SpawnRequest> spawn_request(const Directives& of_job,
                                          std::span<const pmix_app_t> apps) {
    SpawnRequest request;
    for (const pmix_app_t& app : apps) {
        if (request.apps.emplace_back(app_request(app, of_job)).argv.empty())
            return std::nullopt;
        const Directives of_app(app.info, app.ninfo);
        const auto take_first = [&](std::string& field, const char* key, const char* prefix = "") {
            if (const std::string text = text_of(key, of_app, of_job);
                field.empty() && !text.empty())
                field = prefix + text;
        };
        take_first(request.map_by, PMIX_MAPBY);
        take_first(request.map_by, PMIX_PPR, "ppr:");
        take_first(request.rank_by, PMIX_RANKBY);
        take_first(request.bind_to, PMIX_BINDTO);
    }
    // Open MPI 4.1 spells npernode as "N:n".
    if (request.map_by.starts_with("ppr:") && request.map_by.ends_with(":n"))
        request.map_by += "ode";
    return apps.empty() ? std::nullopt : std::optional(std::move(request));
}

std::optional<std::string> unserved_spawn_directive(const Directives& of_job,
                                                    std::span<const pmix_app_t> apps) {
    for (const char* key : {PMIX_PRELOAD_BIN, PMIX_PRELOAD_FILES, PMIX_PREPEND_ENVAR,
                            PMIX_APPEND_ENVAR, PMIX_UNSET_ENVAR, PMIX_CPU_LIST}) {
        const auto is_asked = [&](const Directives& directives) {
            const pmix_value_t* value = directives.find(key);
            return value != nullptr && (value->type != PMIX_BOOL || value->data.flag);
        };
        if (is_asked(of_job) || std::ranges::any_of(apps, [&](const pmix_app_t& app) {
                return is_asked({app.info, app.ninfo});
            }))
            return key;
    }
    return std::nullopt;
}

bool is_directive(const pmix_info_t& info) {
    return std::string_view(info.key).starts_with("pmix.");
}

std::optional<names::Publish> publish_request(const Directives& directives) {
    names::Publish request;
    switch (directives.number(PMIX_RANGE).value_or(PMIX_RANGE_SESSION)) {
    case PMIX_RANGE_PROC_LOCAL:
        request.range = names::Range::process;
        break;
    case PMIX_RANGE_LOCAL:
        request.range = names::Range::node;
        break;
    case PMIX_RANGE_NAMESPACE:
        request.range = names::Range::job;
        break;
    case PMIX_RANGE_UNDEF:
    case PMIX_RANGE_SESSION:
    case PMIX_RANGE_GLOBAL:
        break;
    default:
        return std::nullopt;
    }
    // Open MPI asks for session persistence, but a pool's jobs must not find each other's old
    // ports.
    const int64_t persistence = directives.number(PMIX_PERSISTENCE).value_or(PMIX_PERSIST_APP);
    request.persistence = persistence == PMIX_PERSIST_FIRST_READ ? names::Persistence::first_read
                          : persistence == PMIX_PERSIST_PROC     ? names::Persistence::process
                          : persistence == PMIX_PERSIST_INDEF    ? names::Persistence::tree
                                                                 : names::Persistence::job;
    return request;
}

names::Lookup lookup_request(std::vector<std::string> keys, const Directives& directives) {
    // The standard makes PMIX_WAIT a count, where 0 means all. Open MPI gives it as a flag.
    int64_t count = directives.number(PMIX_WAIT).value_or(directives.flag(PMIX_WAIT) ? 0 : -1);
    if (count == 0 || count > static_cast<int64_t>(keys.size()))
        count = static_cast<int64_t>(keys.size());
    return {std::move(keys), static_cast<uint32_t>(std::max<int64_t>(count, 0)),
            directives.timeout()};
}

} // namespace jobshell
