// Query_info and Log, which need nothing of the shell.

#include "pmix_server/exchange/reserved_keys.hpp"
#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/served.hpp"

#include <syslog.h>

#include <cstring>

namespace jobshell::native::served {
namespace {

pmix_value_t text_value(const std::string& text) {
    return {PMIX_STRING, {.string = const_cast<char*>(text.c_str())}};
}

pmix_proc_t subject_of(const JobInfo& job, const Directives& qualifiers) {
    const pmix_value_t* proc = qualifiers.find(PMIX_PROCID);
    if (proc != nullptr && proc->type == PMIX_PROC && proc->data.proc != nullptr)
        return *proc->data.proc;
    const pmix_value_t* rank = qualifiers.find(PMIX_RANK);
    return make_proc(qualifiers.text(PMIX_NSPACE).value_or(job.name_space),
                     rank != nullptr ? rank->data.rank : PMIX_RANK_WILDCARD);
}

std::string process_set_names(const JobInfo& job) {
    std::vector<std::string> names;
    names.reserve(job.apps.size());
    for (uint32_t app = 0; app < job.apps.size(); ++app)
        names.push_back(process_set_name(app));
    return join(names, ",");
}

std::optional<std::string> process_set_members(const JobInfo& job, const std::string& name) {
    for (uint32_t app = 0; app < job.apps.size(); ++app) {
        if (name != process_set_name(app))
            continue;
        const RankSet ranks = RankSet::range(job.apps[app].first_rank, job.apps[app].size);
        return encode_value(borrow_as_pmix(ArrayValue::of_procs(job.name_space, ranks.list())));
    }
    return std::nullopt;
}

// Encoded; nothing for a key that is not known.
std::optional<std::string> answer(const KeyValues& values, std::string_view key,
                                  const Directives& qualifiers) {
    const JobInfo& job = values.job();
    if (key == PMIX_QUERY_STABLE_ABI_VERSION || key == PMIX_QUERY_PROVISIONAL_ABI_VERSION)
        return encode_value(text_value("0.0")); // as OpenPMIx 4.2, whose ABI this is
    if (key == PMIX_QUERY_NAMESPACES)
        return encode_value(text_value(job.name_space));
    if (key == PMIX_QUERY_NUM_PSETS)
        return encode_value({PMIX_SIZE, {.size = job.apps.size()}});
    if (key == PMIX_QUERY_PSET_NAMES && values.shows_process_sets())
        return encode_value(text_value(process_set_names(job)));
    if (key == PMIX_QUERY_PSET_MEMBERSHIP)
        return process_set_members(job, qualifiers.text(PMIX_PSET_NAME).value_or(""));

    std::vector<pmix_info_t> directives(qualifiers.all().begin(), qualifiers.all().end());
    directives.push_back({PMIX_OPTIONAL, 0, {PMIX_BOOL, {.flag = true}}});
    const pmix_proc_t subject = subject_of(job, qualifiers);
    pmix_value_t* value = nullptr;
    if (Get(&subject, key.data(), directives.data(), directives.size(), &value) != PMIX_SUCCESS)
        return std::nullopt;
    std::string bytes = encode_value(*value);
    destruct_items(PMIX_VALUE, value, 1);
    std::free(value);
    return bytes;
}

struct Results {
    pmix_status_t status = PMIX_ERR_NOT_FOUND;
    pmix_info_t* infos = nullptr;
    size_t count = 0;
};

Results run_queries(const KeyValues& values, const pmix_query_t* queries, size_t count) {
    require(queries != nullptr && count > 0);
    std::vector<std::pair<std::string_view, OwnedValue>> found;
    size_t asked = 0;
    for (const pmix_query_t& query : std::span(queries, count)) {
        require(query.keys != nullptr);
        for (char** key = query.keys; *key != nullptr; ++key, ++asked)
            if (const auto value = answer(values, *key, {query.qualifiers, query.nqual}))
                found.emplace_back(*key, OwnedValue(*value));
    }
    if (found.empty())
        return {};
    Results results{found.size() == asked ? PMIX_SUCCESS : PMIX_QUERY_PARTIAL_SUCCESS,
                    static_cast<pmix_info_t*>(allocate(found.size() * sizeof(pmix_info_t)))};
    for (auto& [key, value] : found) {
        pmix_info_t& info = results.infos[results.count++] = {{}, 0, value.release()};
        key.copy(info.key, PMIX_MAX_KEYLEN);
    }
    results.infos[results.count - 1].flags = PMIX_INFO_ARRAY_END;
    return results;
}

void release_results(void* data) {
    const std::unique_ptr<Results> results(static_cast<Results*>(data));
    destruct_items(PMIX_INFO, results->infos, results->count);
    std::free(results->infos);
}

// Returns whether the entry names a supported channel.
bool log_entry(const pmix_info_t& entry, const Directives& directives) {
    if (entry.value.type != PMIX_STRING || entry.value.data.string == nullptr)
        return false;
    const std::string_view channel = entry.key;
    const char* text = entry.value.data.string;
    if (channel == PMIX_LOG_STDERR || channel == PMIX_LOG_STDOUT)
        return write_all(channel == PMIX_LOG_STDERR ? STDERR_FILENO : STDOUT_FILENO, text) == 0;
    if (channel != PMIX_LOG_SYSLOG && channel != PMIX_LOG_LOCAL_SYSLOG)
        return false;
    syslog(static_cast<int>(directives.number(PMIX_LOG_SYSLOG_PRI).value_or(LOG_ERR)), "%s", text);
    return true;
}

} // namespace

pmix_status_t Query_info(pmix_query_t queries[], size_t count, pmix_info_t** infos,
                         size_t* info_count) {
    return with_attachment([&](Attachment& self) {
        require(infos != nullptr && info_count != nullptr);
        const Results results = run_queries(self.values, queries, count);
        *infos = results.infos;
        *info_count = results.count;
        return results.status;
    });
}

pmix_status_t Query_info_nb(pmix_query_t queries[], size_t count, pmix_info_cbfunc_t callback,
                            void* data) {
    return with_attachment([&](Attachment& self) {
        require(callback != nullptr);
        auto* results = new Results(run_queries(self.values, queries, count));
        self.callbacks.post([=] {
            callback(results->status, results->infos, results->count, data, release_results,
                     results);
        });
        return PMIX_SUCCESS;
    });
}

pmix_status_t Log(const pmix_info_t entries[], size_t count, const pmix_info_t info[],
                  size_t info_count) {
    return with_attachment([&](Attachment& /*self*/) {
        require(entries != nullptr && count > 0);
        const Directives directives(info, info_count);
        bool logged = false;
        for (const pmix_info_t& entry : std::span(entries, count))
            if (!logged || !directives.flag(PMIX_LOG_ONCE))
                logged |= log_entry(entry, directives);
        return logged ? PMIX_SUCCESS : PMIX_ERR_NOT_SUPPORTED;
    });
}

pmix_status_t Log_nb(const pmix_info_t entries[], size_t count, const pmix_info_t info[],
                     size_t info_count, pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        const pmix_status_t status = Log(entries, count, info, info_count);
        if (status == PMIX_SUCCESS && callback != nullptr)
            self.callbacks.post([=] { callback(status, data); });
        return status;
    });
}

} // namespace jobshell::native::served
