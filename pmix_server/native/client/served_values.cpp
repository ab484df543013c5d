// Put, Commit, Get, and the questions about where ranks run.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/served.hpp"
#include "pmix_server/native/client/trace.hpp"

#include <algorithm>
#include <cstring>

namespace jobshell::native::served {
namespace {

pmix_status_t trace_key(const char* key, pmix_status_t status) {
    if (tracing() && key != nullptr)
        trace("key", key, status == PMIX_SUCCESS ? "found" : "missing");
    return status;
}

// Runs `find` for a Get_nb, and hands the outcome to its callback.
template <class Find>
void finish_get(Attachment& self, const char* key, Find find, pmix_value_cbfunc_t callback,
                void* data) {
    std::shared_ptr<OwnedValue> value;
    const pmix_status_t status = trace_key(key, guarded([&] {
                                               value = std::make_shared<OwnedValue>(find());
                                               return PMIX_SUCCESS;
                                           }));
    self.callbacks.post([=] { callback(status, value ? value->get() : nullptr, data); });
}

std::shared_ptr<const JobInfo> job_named(Attachment& self, const char* name_space) {
    auto job = self.values.jobs().find(name_space);
    require(job != nullptr, PMIX_ERR_NOT_FOUND);
    return job;
}

} // namespace

pmix_status_t Put(pmix_scope_t scope, const char key[], pmix_value_t* value) {
    return with_attachment([&](Attachment& self) {
        require(value != nullptr);
        self.values.put(scope, checked_key(key), *value);
        return PMIX_SUCCESS;
    });
}

pmix_status_t Store_internal(const pmix_proc_t* proc, const char key[], pmix_value_t* value) {
    return with_attachment([&](Attachment& self) {
        require(value != nullptr);
        self.values.store_internal(proc, checked_key(key), *value);
        return PMIX_SUCCESS;
    });
}

pmix_status_t Commit() {
    return with_attachment([](Attachment& self) {
        self.values.commit();
        return PMIX_SUCCESS;
    });
}

pmix_status_t Get(const pmix_proc_t* proc, const char key[], const pmix_info_t info[], size_t count,
                  pmix_value_t** result) {
    const auto get = [&](Attachment& self) {
        const Directives directives(info, count);
        const bool in_place = directives.flag(PMIX_GET_STATIC_VALUES);
        require(result != nullptr && (!in_place || *result != nullptr));
        if (!in_place)
            *result = nullptr;
        KeyValues::Lookup lookup = self.values.find(proc, checked_key(key), directives);
        if (const auto* request = std::get_if<request::Get>(&lookup))
            lookup.emplace<OwnedValue>(
                self.values.find_fetched(*request, self.channel.call(*request)));
        auto& value = std::get<OwnedValue>(lookup);

        if (directives.flag(PMIX_GET_POINTER_VALUES)) {
            pmix_value_t* lent = self.values.lend(std::move(value));
            in_place ? void(** result = *lent) : void(*result = lent);
            return PMIX_SUCCESS;
        }
        if (!in_place)
            *result = static_cast<pmix_value_t*>(allocate(sizeof **result));
        **result = value.release();
        return PMIX_SUCCESS;
    };
    return trace_key(key, with_attachment(get));
}

pmix_status_t Get_nb(const pmix_proc_t* proc, const char key[], const pmix_info_t info[],
                     size_t count, pmix_value_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        const Directives directives(info, count);
        const std::string_view name = checked_key(key);
        require(callback != nullptr && !directives.flag(PMIX_GET_STATIC_VALUES));
        std::optional<KeyValues::Lookup> lookup;
        const pmix_status_t status = guarded([&] {
            lookup.emplace(self.values.find(proc, name, directives));
            return PMIX_SUCCESS;
        });
        if (const auto* request = lookup ? std::get_if<request::Get>(&*lookup) : nullptr) {
            self.channel.ask_later(*request, [=, &self, get = *request](const Reply& reply) {
                const auto find = [&] { return self.values.find_fetched(get, reply); };
                finish_get(self, get.key.c_str(), find, callback, data);
            });
        } else {
            const auto find = [&] {
                require(status == PMIX_SUCCESS, status);
                return std::get<OwnedValue>(std::move(*lookup));
            };
            finish_get(self, key, find, callback, data);
        }
        return PMIX_SUCCESS;
    });
}

pmix_status_t Resolve_peers(const char* host, const pmix_nspace_t name_space, pmix_proc_t** procs,
                            size_t* count) {
    return with_attachment([&](Attachment& self) {
        require(procs != nullptr && count != nullptr);
        const auto named = job_named(self, name_space);
        const JobInfo& job = *named;
        const NodeId node = host == nullptr ? job.node
                                            : std::find(job.hosts.begin(), job.hosts.end(), host) -
                                                  job.hosts.begin();
        const std::vector<Rank> ranks = job.layout.ranks_on(node);
        *count = ranks.size();
        *procs =
            ranks.empty() ? nullptr : static_cast<pmix_proc_t*>(allocate(*count * sizeof **procs));
        for (size_t index = 0; index < ranks.size(); ++index)
            (*procs)[index] = make_proc(job.name_space, ranks[index]);
        return PMIX_SUCCESS;
    });
}

pmix_status_t Resolve_nodes(const pmix_nspace_t name_space, char** hosts) {
    return with_attachment([&](Attachment& self) {
        require(hosts != nullptr);
        *hosts = strdup(join(job_named(self, name_space)->hosts, ",").c_str());
        return *hosts != nullptr ? PMIX_SUCCESS : PMIX_ERR_NOMEM;
    });
}

} // namespace jobshell::native::served
