#include "pmix_server/openpmix/upcalls.hpp"

#include "pmix_server/exchange/directives.hpp"
#include "pmix_server/exchange/reserved_keys.hpp"
#include "support/error.hpp"

#include <array>
#include <bit>
#include <memory>
#include <utility>

namespace jobshell::openpmix {
namespace {

using Has = up::Client::Has;

Completion completion_of(pmix_modex_cbfunc_t callback, void* context) {
    return {reinterpret_cast<uintptr_t>(callback), reinterpret_cast<uintptr_t>(context)};
}

std::optional<RankSet> group_of(const pmix_proc_t* procs, size_t count) {
    return ranks_named(procs, count, route().job->name_space, route().job->size());
}

pmix_status_t on_connect(const pmix_proc_t* proc, void* /*client*/, pmix_op_cbfunc_t /*done*/,
                         void* /*context*/) {
    try {
        if (route().before_first_client)
            std::exchange(route().before_first_client, {})();
    } catch (const std::exception& exception) {
        route().send(up::Failed{as_error(exception).what()});
    }
    make_process_dir(*route().job, proc->rank); // now, as the client goes on at once
    route().send(up::Client{proc->rank, Has::connected});
    return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_finalize(const pmix_proc_t* proc, void* /*client*/, pmix_op_cbfunc_t /*done*/,
                          void* /*context*/) {
    route().send(up::Client{proc->rank, Has::finalized});
    return PMIX_OPERATION_SUCCEEDED;
}

// It is never completed: the caller waits to be ended with the rest.
pmix_status_t on_abort(const pmix_proc_t* proc, void* /*client*/, int code, const char* message,
                       pmix_proc_t* /*procs*/, size_t /*count*/, pmix_op_cbfunc_t /*done*/,
                       void* /*context*/) {
    route().send(task_event::Aborted{proc->rank, code, message != nullptr ? message : ""});
    return PMIX_SUCCESS;
}

pmix_status_t on_fence(const pmix_proc_t* procs, size_t count, const pmix_info_t* info,
                       size_t info_count, char* data, size_t size, pmix_modex_cbfunc_t done,
                       void* context) {
    const std::optional<RankSet> group = group_of(procs, count);
    if (!group)
        return PMIX_ERR_BAD_PARAM;
    const std::unique_ptr<char, void (*)(void*)> owned(data, free);
    const Directives directives(info, info_count);
    route().send(up::Fence{*group, std::string(data, data + size),
                           directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(0) != 0,
                           directives.timeout(), completion_of(done, context)});
    return PMIX_SUCCESS;
}

pmix_status_t on_get(const pmix_proc_t* owner, const pmix_info_t* info, size_t info_count,
                     pmix_modex_cbfunc_t done, void* context) {
    if (owner->rank == PMIX_RANK_WILDCARD || !group_of(owner, 1))
        return PMIX_ERR_NOT_FOUND;
    const Directives directives(info, info_count);
    route().send(up::Get{owner->rank, directives.text(PMIX_REQUIRED_KEY).value_or(""),
                         directives.timeout(), completion_of(done, context)});
    return PMIX_SUCCESS;
}

pmix_status_t refuse(const pmix_proc_t* proc, const char* call) {
    if (proc != nullptr && proc->rank < route().job->size())
        route().send(task_event::Refused{proc->rank, call});
    return PMIX_ERR_NOT_SUPPORTED;
}

// Without this upcall, the library would admit a tool that brings its own name.
void on_tool(pmix_info_t* /*info*/, size_t /*count*/, pmix_tool_connection_cbfunc_t done,
             void* context) {
    pmix_proc_t nobody{};
    done(PMIX_ERR_NO_PERMISSIONS, &nobody, context);
}

} // namespace

UpcallRoute& route() {
    static UpcallRoute only;
    return only;
}

void complete(down::Complete result) {
    auto* kept = new std::string(std::move(result.data));
    const pmix_release_cbfunc_t release = [](void* text) {
        delete static_cast<std::string*>(text);
    };
    std::bit_cast<pmix_modex_cbfunc_t>(result.completion.callback)(
        result.status, kept->empty() ? nullptr : kept->data(), kept->size(),
        std::bit_cast<void*>(result.completion.context), release, kept);
}

pmix_notification_fn_t lost_client_handler() {
    return [](size_t /*handler*/, pmix_status_t /*status*/, const pmix_proc_t* source,
              pmix_info_t* /*info*/, size_t /*count*/, pmix_info_t* /*results*/,
              size_t /*result_count*/, pmix_event_notification_cbfunc_fn_t done, void* context) {
        if (source != nullptr && source->rank != PMIX_RANK_WILDCARD && group_of(source, 1))
            route().send(up::Client{source->rank, Has::been_lost});
        done(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, context);
    };
}

pmix_server_module_t* server_module() {
    using Proc = const pmix_proc_t*;
    // A newer library copies more pointers than these headers know of.
    static struct {
        pmix_server_module_t known;
        std::array<void*, 32> newer;
    } padded{};
    pmix_server_module_t& module = padded.known;
    module.client_connected = on_connect;
    module.client_finalized = on_finalize;
    module.abort = on_abort;
    module.fence_nb = on_fence;
    module.direct_modex = on_get;
    module.tool_connected = on_tool;
    module.publish = [](Proc proc, auto...) { return refuse(proc, "PMIx_Publish"); };
    module.lookup = [](Proc proc, auto...) { return refuse(proc, "PMIx_Lookup"); };
    module.unpublish = [](Proc proc, auto...) { return refuse(proc, "PMIx_Unpublish"); };
    module.spawn = [](Proc proc, auto...) { return refuse(proc, "PMIx_Spawn"); };
    module.connect = [](Proc procs, auto...) { return refuse(procs, "PMIx_Connect"); };
    module.group = [](auto, char*, Proc procs, auto...) {
        return refuse(procs, "PMIx_Group_construct");
    };
    // The library removes registered files itself, but only for a host that has this upcall.
    module.job_control = [](Proc proc, auto...) { return refuse(proc, "PMIx_Job_control"); };
    return &module;
}

} // namespace jobshell::openpmix
