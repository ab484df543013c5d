#include "pmix_server/openpmix/server/upcalls.hpp"

#include "pmix_server/exchange/pmix_calls.hpp"
#include "pmix_server/exchange/reserved_keys.hpp"
#include "pmix_server/openpmix/server/shell_link.hpp"
#include "support/wire.hpp"

#include <array>
#include <memory>
#include <mutex>

namespace jobshell::openpmix {
namespace {

using Procs = const pmix_proc_t*;
using Infos = const pmix_info_t*;

// Upcalls carry no context.
const Library* library = nullptr;
std::mutex jobs_mutex;
std::map<std::string, std::shared_ptr<const JobInfo>> jobs;

std::shared_ptr<const JobInfo> job_of(const pmix_proc_t& proc) {
    const std::lock_guard lock(jobs_mutex);
    const auto found = jobs.find(proc.nspace);
    return found != jobs.end() ? found->second : nullptr;
}

NamedProc named(const pmix_proc_t& proc) {
    return {proc.nspace, proc.rank};
}

void send_client_message(const pmix_proc_t& client, decltype(up::OfClient::payload) payload) {
    up::OfClient message{named(client), {}};
    message.payload = std::move(payload);
    send_to_shell(message);
}

pmix_status_t refuse(const pmix_proc_t& client, const std::string& call) {
    send_client_message(client, TaskEvent(task_event::Refused{client.rank, call}));
    return PMIX_ERR_NOT_SUPPORTED;
}

OnComplete giving_status(pmix_op_cbfunc_t done, void* context) {
    return [=](const down::Complete& result) { done(result.status, context); };
}

OnComplete giving_data(pmix_modex_cbfunc_t done, void* context) {
    return [=](down::Complete result) {
        auto* kept = new std::string(std::move(result.data));
        const pmix_release_cbfunc_t release = [](void* text) {
            delete static_cast<std::string*>(text);
        };
        done(result.status, kept->empty() ? nullptr : kept->data(), kept->size(), context, release,
             kept);
    };
}

pmix_status_t on_client(Procs client, void* /*object*/, pmix_op_cbfunc_t /*done*/,
                        void* /*context*/) {
    if (const auto job = job_of(*client))
        make_process_dir(*job, client->rank); // now, as the client goes on at once
    send_client_message(*client, up::Presence::connected);
    return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_finalize(Procs client, void* /*object*/, pmix_op_cbfunc_t /*done*/,
                          void* /*context*/) {
    send_client_message(*client, up::Presence::finalized);
    return PMIX_OPERATION_SUCCEEDED;
}

// The call is never completed: the caller waits to be killed with the rest of the job.
pmix_status_t on_abort(Procs client, void* /*object*/, int code, const char* message,
                       pmix_proc_t* procs, size_t count, pmix_op_cbfunc_t /*done*/,
                       void* /*context*/) {
    const auto job = job_of(*client);
    const auto targets = job ? ranks_named(procs, count, job->name_space, job->size()) : RankSet();
    if (job && (!targets || targets->size() != job->size()))
        // The client's PMIx_Abort returns success anyway.
        return refuse(*client, "PMIx_Abort of a part of the job");
    const std::string text = message != nullptr ? message : "";
    send_client_message(*client, TaskEvent(task_event::Aborted{client->rank, code, text}));
    return PMIX_SUCCESS;
}

pmix_status_t enter(Operation operation, std::span<const pmix_proc_t> procs,
                    const Directives& directives, std::string_view data, OnComplete then) {
    up::Collective call{await_shell(std::move(then)), operation};
    for (const pmix_proc_t& proc : procs)
        call.procs.push_back(named(proc));
    call.data = data;
    call.lost_a_client = directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(0) != 0;
    call.timeout = directives.timeout();
    send_to_shell(std::move(call));
    return PMIX_SUCCESS;
}

pmix_status_t on_fence(Procs procs, size_t count, Infos info, size_t info_count, char* data,
                       size_t size, pmix_modex_cbfunc_t done, void* context) {
    const std::unique_ptr<char, void (*)(void*)> owned(data, free);
    return enter(Operation::fence, {procs, count}, {info, info_count}, {data, size},
                 giving_data(done, context));
}

template <Operation Kind>
pmix_status_t on_connection(Procs procs, size_t count, Infos info, size_t info_count,
                            pmix_op_cbfunc_t done, void* context) {
    return enter(Kind, {procs, count}, {info, info_count}, {}, giving_status(done, context));
}

pmix_status_t on_get(Procs owner, Infos info, size_t info_count, pmix_modex_cbfunc_t done,
                     void* context) {
    if (owner->rank > PMIX_RANK_VALID)
        return PMIX_ERR_NOT_FOUND;
    const Directives directives(info, info_count);
    up::Get call{await_shell(giving_data(done, context), owner->nspace), named(*owner)};
    call.key = directives.text(PMIX_REQUIRED_KEY).value_or("");
    call.timeout = directives.timeout();
    send_to_shell(std::move(call));
    return PMIX_SUCCESS;
}

pmix_status_t on_spawn(Procs client, Infos info, size_t info_count, const pmix_app_t* apps,
                       size_t app_count, pmix_spawn_cbfunc_t done, void* context) {
    const Directives directives(info, info_count);
    if (const auto key = unserved_spawn_directive(directives, {apps, app_count}))
        return refuse(*client, "PMIx_Spawn with " + *key);
    std::optional<SpawnRequest> request = spawn_request(directives, {apps, app_count});
    if (!request)
        return PMIX_ERR_BAD_PARAM;
    const Ticket ticket = await_shell([=](const down::Complete& result) {
        done(result.status, make_proc(result.data, 0).nspace, context);
    });
    send_client_message(*client, up::Spawn{ticket, std::move(*request)});
    return PMIX_SUCCESS;
}

std::vector<std::string> list_of(char** keys) {
    std::vector<std::string> list;
    for (; keys != nullptr && *keys != nullptr; ++keys)
        list.emplace_back(*keys);
    return list;
}

pmix_status_t ask_names(Procs client, names::Request request, OnComplete then) {
    const Ticket ticket = await_shell(std::move(then));
    send_client_message(*client, up::Names{ticket, std::move(request)});
    return PMIX_SUCCESS;
}

pmix_status_t on_publish(Procs client, Infos info, size_t count, pmix_op_cbfunc_t done,
                         void* context) {
    std::optional<names::Publish> request = publish_request({info, count});
    if (!request)
        return refuse(*client, "PMIx_Publish to this range");
    for (const pmix_info_t& entry : std::span(info, count)) {
        if (is_directive(entry))
            continue;
        pmix_data_buffer_t buffer{};
        const pmix_status_t status = OPENPMIX_FUNCTION(*library, PMIx_Data_pack)(
            nullptr, &buffer, const_cast<pmix_value_t*>(&entry.value), 1, PMIX_VALUE);
        const std::unique_ptr<char, void (*)(void*)> bytes(buffer.base_ptr, free);
        if (status != PMIX_SUCCESS)
            return status;
        request->values[entry.key].assign(bytes.get(), buffer.bytes_used);
    }
    return ask_names(client, std::move(*request), giving_status(done, context));
}

pmix_pdata_t unpacked(names::Found& found) {
    pmix_pdata_t entry{make_proc(found.name_space, found.rank)};
    found.key.copy(entry.key, PMIX_MAX_KEYLEN);
    char* const bytes = found.value.data();
    const size_t size = found.value.size();
    pmix_data_buffer_t buffer{bytes, bytes + size, bytes, size, size};
    int32_t count = 1;
    OPENPMIX_FUNCTION(*library, PMIx_Data_unpack)
    (nullptr, &buffer, &entry.value, &count, PMIX_VALUE);
    return entry;
}

pmix_status_t on_lookup(Procs client, char** keys, Infos info, size_t count,
                        pmix_lookup_cbfunc_t done, void* context) {
    const auto answer = [=](const down::Complete& result) {
        std::vector<pmix_pdata_t> entries;
        for (names::Found& found : wire::decode<std::vector<names::Found>>(result.data))
            entries.push_back(unpacked(found));
        done(result.status, entries.data(), entries.size(), context);
        for (pmix_pdata_t& entry : entries)
            OPENPMIX_FUNCTION(*library, PMIx_Value_destruct)(&entry.value);
    };
    return ask_names(client, lookup_request(list_of(keys), {info, count}), answer);
}

pmix_status_t on_unpublish(Procs client, char** keys, Infos /*info*/, size_t /*count*/,
                           pmix_op_cbfunc_t done, void* context) {
    return ask_names(client, names::Unpublish{list_of(keys)}, giving_status(done, context));
}

// If this returned an error and did not call back, OpenPMIx 4.2 would leave earlier callers
// waiting. The library does not say who called, so the refusal names a local member.
pmix_status_t on_group(pmix_group_operation_t /*operation*/, char* /*name*/, Procs procs,
                       size_t count, Infos /*info*/, size_t /*info_count*/, pmix_info_cbfunc_t done,
                       void* context) {
    for (pmix_proc_t member : std::span(procs, count)) {
        const auto job = job_of(member);
        if (job && member.rank == PMIX_RANK_WILDCARD && job->layout.count_on(job->node) > 0)
            member.rank = job->layout.ranks_on(job->node).front();
        if (job && member.rank < job->size() && job->is_local(member.rank)) {
            refuse(member, "PMIx_Group_construct (MPI Sessions) through its own PMIx client");
            break;
        }
    }
    done(PMIX_ERR_NOT_SUPPORTED, nullptr, 0, context, nullptr, nullptr);
    return PMIX_SUCCESS;
}

// Without this upcall, the library would admit a tool that brings its own name.
void on_tool(pmix_info_t* /*info*/, size_t /*count*/, pmix_tool_connection_cbfunc_t done,
             void* context) {
    pmix_proc_t nobody{};
    done(PMIX_ERR_NO_PERMISSIONS, &nobody, context);
}

} // namespace

void remember_job(JobInfo job) {
    const auto kept = std::make_shared<const JobInfo>(std::move(job));
    const std::lock_guard lock(jobs_mutex);
    jobs[kept->name_space] = kept;
}

void forget_job(const std::string& name_space) {
    const std::lock_guard lock(jobs_mutex);
    jobs.erase(name_space);
}

pmix_notification_fn_t lost_client_handler() {
    return [](size_t /*handler*/, pmix_status_t /*status*/, Procs source, pmix_info_t* /*info*/,
              size_t /*count*/, pmix_info_t* /*results*/, size_t /*result_count*/,
              pmix_event_notification_cbfunc_fn_t done, void* context) {
        if (source != nullptr)
            send_client_message(*source, up::Presence::lost);
        done(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, context);
    };
}

pmix_server_module_t* server_module(const Library& opened) {
    library = &opened;
    // A newer library copies more pointers than these headers know of.
    static struct {
        pmix_server_module_t known;
        std::array<void*, 32> newer;
    } padded{};
    pmix_server_module_t& module = padded.known;
    module.client_connected = on_client;
    module.client_finalized = on_finalize;
    module.abort = on_abort;
    module.fence_nb = on_fence;
    module.direct_modex = on_get;
    module.tool_connected = on_tool;
    module.publish = on_publish;
    module.lookup = on_lookup;
    module.unpublish = on_unpublish;
    module.spawn = on_spawn;
    module.connect = on_connection<Operation::connect>;
    module.disconnect = on_connection<Operation::disconnect>;
    module.group = on_group;
    // The library removes registered files itself, but only for a host that has this upcall.
    module.job_control = [](Procs client, auto...) { return refuse(*client, "PMIx_Job_control"); };
    return &module;
}

} // namespace jobshell::openpmix
