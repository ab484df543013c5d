// Spawn, Connect, Disconnect and groups.

#include "pmix_server/exchange/pmix_calls.hpp"
#include "pmix_server/native/client/dynamic_calls.hpp"
#include "pmix_server/native/client/served.hpp"

#include <cstring>

namespace jobshell::native::served {
namespace {

request::Spawn spawn_of(Attachment& self, const Directives& of_job, const pmix_app_t* apps,
                        size_t count) {
    require(apps != nullptr);
    if (const auto key = unserved_spawn_directive(of_job, {apps, count})) {
        self.channel.ask(request::Refused{"PMIx_Spawn with " + *key});
        throw Failure{PMIX_ERR_NOT_SUPPORTED};
    }
    std::optional<SpawnRequest> request = spawn_request(of_job, {apps, count});
    if (!request)
        throw Failure{PMIX_ERR_BAD_PARAM};
    const std::unique_ptr<char, void (*)(void*)> here(getcwd(nullptr, 0), std::free);
    for (SpawnRequest::App& app : request->apps)
        if (here && !app.directory.starts_with('/'))
            app.directory = here.get() + (app.directory.empty() ? "" : "/" + app.directory);
    return {std::move(*request)};
}

request::Fence collective_of(Attachment& self, Operation operation, const pmix_proc_t* procs,
                             size_t count, const Directives& directives) {
    require(procs != nullptr && count > 0);
    Jobs& jobs = self.values.jobs();
    return jobs.collective(operation, jobs.resolve(procs, count), directives);
}

std::string group_name(const char* name) {
    require(name != nullptr && name[0] != '\0' &&
            strnlen(name, PMIX_MAX_NSLEN + 1) <= PMIX_MAX_NSLEN);
    return name;
}

// A group that is being constructed.
class Construction {
public:
    Construction(Attachment& self, const char* name, const pmix_proc_t* procs, size_t count,
                 const Directives& directives)
        : self_(self), name_(group_name(name)) {
        require(procs != nullptr && count > 0);
        Jobs& jobs = self.values.jobs();
        procs_ = jobs.resolve(procs, count);
        request_ = jobs.collective(Operation::group_construct, procs_, directives, name_);
        for (const pmix_info_t& directive : directives.all())
            if (std::string_view(directive.key) == PMIX_GROUP_INFO)
                for (const pmix_info_t& info : Directives(directive.value).all())
                    own_values_[info.key] = encode_value(info.value);
    }

    const request::Fence& request() const { return request_; }

    // The results are the caller's to free.
    std::span<pmix_info_t> finish(const Reply& reply) const {
        require(reply.status == PMIX_SUCCESS, reply.status);
        const auto context_id = wire::decode<uint64_t>(reply.data);
        self_.values.commit_for_group(context_id, own_values_);
        std::vector<pmix_proc_t> members = self_.values.jobs().add_group(name_, procs_);
        pmix_data_array_t array{PMIX_PROC, members.size(), members.data()};
        const pmix_info_t results[] = {
            {PMIX_GROUP_CONTEXT_ID, 0, {PMIX_SIZE, {.size = context_id}}},
            {PMIX_GROUP_ID, 0, {PMIX_STRING, {.string = const_cast<char*>(name_.c_str())}}},
            {PMIX_GROUP_MEMBERSHIP, PMIX_INFO_ARRAY_END, {PMIX_DATA_ARRAY, {.darray = &array}}}};
        auto* copies = static_cast<pmix_info_t*>(allocate(sizeof results));
        copy_items(PMIX_INFO, copies, results, std::size(results));
        return {copies, std::size(results)};
    }

private:
    Attachment& self_;
    std::string name_;
    ProcSet procs_;
    request::Fence request_;
    std::map<std::string, std::string> own_values_;
};

void release_infos(void* data) {
    const std::unique_ptr<std::span<pmix_info_t>> results(
        static_cast<std::span<pmix_info_t>*>(data));
    destruct_items(PMIX_INFO, results->data(), results->size());
    std::free(results->data());
}

request::Fence destruction_of(Attachment& self, const char* name, const Directives& directives) {
    Jobs& jobs = self.values.jobs();
    return jobs.collective(Operation::group_destruct, jobs.group(group_name(name)), directives,
                           name);
}

} // namespace

pmix_status_t Spawn(const pmix_info_t info[], size_t info_count, const pmix_app_t apps[],
                    size_t app_count, pmix_nspace_t name_space) {
    return with_attachment([&](Attachment& self) {
        const Reply reply = self.channel.call(spawn_of(self, {info, info_count}, apps, app_count));
        if (name_space != nullptr)
            name_space[reply.data.copy(name_space, PMIX_MAX_NSLEN)] = '\0';
        return reply.status;
    });
}

pmix_status_t Spawn_nb(const pmix_info_t info[], size_t info_count, const pmix_app_t apps[],
                       size_t app_count, pmix_spawn_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        return call_later(self, spawn_of(self, {info, info_count}, apps, app_count),
                          [=](const Reply& reply) {
                              if (callback != nullptr)
                                  callback(reply.status, make_proc(reply.data, 0).nspace, data);
                          });
    });
}

pmix_status_t Connect(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                      size_t info_count) {
    return with_attachment([&](Attachment& self) {
        return self.channel.ask(
            collective_of(self, Operation::connect, procs, count, {info, info_count}));
    });
}

pmix_status_t Connect_nb(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                         size_t info_count, pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        return call_later(self,
                          collective_of(self, Operation::connect, procs, count, {info, info_count}),
                          callback, data);
    });
}

pmix_status_t Disconnect(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                         size_t info_count) {
    return with_attachment([&](Attachment& self) {
        return self.channel.ask(
            collective_of(self, Operation::disconnect, procs, count, {info, info_count}));
    });
}

pmix_status_t Disconnect_nb(const pmix_proc_t procs[], size_t count, const pmix_info_t info[],
                            size_t info_count, pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        return call_later(
            self, collective_of(self, Operation::disconnect, procs, count, {info, info_count}),
            callback, data);
    });
}

pmix_status_t Group_construct(const char name[], const pmix_proc_t procs[], size_t count,
                              const pmix_info_t info[], size_t info_count, pmix_info_t** results,
                              size_t* result_count) {
    const bool wants_results = results != nullptr && result_count != nullptr;
    if (wants_results) {
        *results = nullptr;
        *result_count = 0;
    }
    return with_attachment([&](Attachment& self) {
        const Construction group(self, name, procs, count, {info, info_count});
        const std::span<pmix_info_t> infos = group.finish(self.channel.call(group.request()));
        if (wants_results) {
            *results = infos.data();
            *result_count = infos.size();
        } else {
            release_infos(new std::span(infos));
        }
        return PMIX_SUCCESS;
    });
}

pmix_status_t Group_construct_nb(const char name[], const pmix_proc_t procs[], size_t count,
                                 const pmix_info_t info[], size_t info_count,
                                 pmix_info_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        require(callback != nullptr);
        const auto group =
            std::make_shared<Construction>(self, name, procs, count, Directives(info, info_count));
        return call_later(self, group->request(), [=](const Reply& reply) {
            auto* results = new std::span<pmix_info_t>;
            const pmix_status_t status = guarded([&] {
                *results = group->finish(reply);
                return PMIX_SUCCESS;
            });
            callback(status, results->data(), results->size(), data, release_infos, results);
        });
    });
}

pmix_status_t Group_destruct(const char name[], const pmix_info_t info[], size_t count) {
    return with_attachment([&](Attachment& self) {
        const pmix_status_t status = self.channel.ask(destruction_of(self, name, {info, count}));
        if (status != PMIX_ERR_TIMEOUT)
            self.values.jobs().remove_group(name);
        return status;
    });
}

pmix_status_t Group_destruct_nb(const char name[], const pmix_info_t info[], size_t count,
                                pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        request::Fence request = destruction_of(self, name, {info, count});
        return call_later(self, std::move(request),
                          [&self, callback, data, group = std::string(name)](const Reply& reply) {
                              if (reply.status != PMIX_ERR_TIMEOUT)
                                  self.values.jobs().remove_group(group);
                              if (callback != nullptr)
                                  callback(reply.status, data);
                          });
    });
}

} // namespace jobshell::native::served
