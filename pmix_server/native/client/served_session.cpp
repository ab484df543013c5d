// Init, Finalize, fences, Abort, job control and events.

#include "pmix_server/native/client/dynamic_calls.hpp"
#include "pmix_server/native/client/served.hpp"

#include <algorithm>
#include <cstdio>

namespace jobshell::native::served {
namespace {

constexpr size_t max_abort_message = 4096;
constexpr size_t max_event_size = 1 << 20;

// The request to send to the shell. Nothing for a whole-job fence, which passes in shared memory.
std::optional<request::Fence> fence_through_shell(Attachment& self, const pmix_proc_t* procs,
                                                  size_t count, const Directives& directives) {
    const JobInfo& job = self.values.job();
    Jobs& jobs = self.values.jobs();
    const bool wildcard = procs == nullptr || (count == 1 && procs->rank == PMIX_RANK_WILDCARD &&
                                               jobs.is_own(procs->nspace));
    if (wildcard && !job.fault_tolerant)
        return std::nullopt;
    request::Fence fence =
        jobs.collective(Operation::fence, jobs.resolve(procs, count), directives);
    if (!fence.detail && fence.group.size() == job.size() && !job.fault_tolerant)
        return std::nullopt;
    return fence;
}

// Listening costs a thread, so start only once the process expects events from others.
void listen_for_events(Attachment& self) {
    self.channel.listen([&self](const PmixEvent& event) { self.events.receive(event); });
}

bool is_programs_own(pmix_status_t code) {
    // PMIX_EXTERNAL_ERR_BASE differs between versions.
    constexpr pmix_status_t highest_external_base = -2000;
    return code > 0 || code <= highest_external_base;
}

request::Notify notification_of(Attachment& self, pmix_data_range_t range,
                                const Directives& directives) {
    using Range = request::Notify::Range;
    request::Notify request;
    if (range == PMIX_RANGE_NAMESPACE) {
        request.listed = self.values.jobs().resolve(nullptr, 0);
    } else if (range == PMIX_RANGE_CUSTOM) {
        const pmix_value_t* list = directives.find(PMIX_EVENT_CUSTOM_RANGE);
        require(list != nullptr && (list->type == PMIX_PROC || list->type == PMIX_DATA_ARRAY) &&
                list->data.ptr != nullptr);
        const pmix_data_array_t procs = list->type == PMIX_PROC
                                            ? pmix_data_array_t{PMIX_PROC, 1, list->data.proc}
                                            : *list->data.darray;
        require(procs.type == PMIX_PROC && procs.size > 0);
        request.listed =
            self.values.jobs().resolve(static_cast<const pmix_proc_t*>(procs.array), procs.size);
    } else {
        request.range = range == PMIX_RANGE_LOCAL ? Range::node : Range::connected_jobs;
    }
    pmix_data_array_t infos{PMIX_INFO, directives.all().size(),
                            const_cast<pmix_info_t*>(directives.all().data())};
    request.event.infos = encode_value({PMIX_DATA_ARRAY, {.darray = &infos}});
    require(request.event.infos.size() <= max_event_size, PMIX_ERR_OUT_OF_RESOURCE);
    return request;
}

void call_back(Attachment& self, pmix_op_cbfunc_t callback, pmix_status_t status, void* data) {
    if (callback != nullptr)
        self.callbacks.post([=] { callback(status, data); });
}

pmix_status_t register_cleanup(Attachment& self, const Directives& directives) {
    if (!directives.find(PMIX_REGISTER_CLEANUP) && !directives.find(PMIX_REGISTER_CLEANUP_DIR))
        self.channel.ask(request::Refused{"PMIx_Job_control"});
    request::RemoveAtEnd removal{directives.files_to_remove(), directives.trees_to_remove()};
    require(!removal.files.empty() || !removal.trees.empty(), PMIX_ERR_NOT_SUPPORTED);
    return self.channel.ask(std::move(removal));
}

} // namespace

pmix_status_t Init(pmix_proc_t* proc, pmix_info_t info[], size_t count) {
    return guarded([&] {
        const auto self = attach();
        const pmix_proc_t name = make_proc(self->values.job().name_space, self->rank);
        if (proc != nullptr)
            *proc = name;
        const Directives directives(info, count);
        if (directives.text(PMIX_PROGRAMMING_MODEL) == "MPI")
            self->values.note_mpi(directives);
        if (directives.find(PMIX_PROGRAMMING_MODEL))
            guarded([&] {
                // Open MPI's default handler takes any event for a fatal error.
                std::vector<pmix_info_t> infos(info, info + count);
                infos.push_back({PMIX_EVENT_NON_DEFAULT, 0, {PMIX_BOOL, {.flag = true}}});
                self->events.notify(PMIX_MODEL_DECLARED, name, {infos.data(), infos.size()}, [] {});
                return PMIX_SUCCESS;
            });
        return PMIX_SUCCESS;
    });
}

int Initialized() {
    return current_attachment() != nullptr ? 1 : 0;
}

pmix_status_t Finalize(const pmix_info_t info[], size_t count) {
    const bool embeds_barrier = Directives(info, count).flag(PMIX_EMBED_BARRIER);
    const pmix_status_t status =
        embeds_barrier && is_last_init() ? Fence(nullptr, 0, nullptr, 0) : PMIX_SUCCESS;
    return guarded([&] {
        detach();
        return status;
    });
}

const char* Get_version() {
    return "jobshell " JOBSHELL_VERSION " native client (PMIx 4.2 ABI)";
}

void Progress() {}

pmix_status_t Abort(int status, const char message[], pmix_proc_t procs[], size_t count) {
    return with_attachment([&](Attachment& self) {
        // The list must cover the caller's whole job. It may name connected jobs too, which the
        // abort ends anyway.
        const JobInfo& job = self.values.job();
        require(self.values.jobs().resolve(procs, count)[job.id].size() == job.size(),
                PMIX_ERR_PARAM_VALUE_NOT_SUPPORTED);
        // The task will be killed, so flush its stdout now. Only try the lock, since another thread
        // may never release it.
        if (ftrylockfile(stdout) == 0) {
            std::fflush(stdout);
            funlockfile(stdout);
        }
        const std::string_view text = message != nullptr ? message : "";
        return self.channel.ask(
            request::Abort{status, std::string(text.substr(0, max_abort_message))});
    });
}

pmix_status_t Fence(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                    size_t info_count) {
    return with_attachment([&](Attachment& self) {
        const Directives directives(info, info_count);
        if (auto fence = fence_through_shell(self, procs, proc_count, directives))
            return self.channel.ask(std::move(*fence));
        return self.fences.pass(self.fences.take_ticket(), directives.flag(PMIX_COLLECT_DATA),
                                directives.timeout());
    });
}

pmix_status_t Fence_nb(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                       size_t info_count, pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        const Directives directives(info, info_count);
        if (auto fence = fence_through_shell(self, procs, proc_count, directives))
            return call_later(self, std::move(*fence), callback, data);
        const auto done = [=, &self](pmix_status_t status) {
            call_back(self, callback, status, data);
        };
        // Start the thread before taking a ticket. An unused ticket would block all later fences.
        self.fence_waiter.start();
        if (callback != nullptr)
            self.callbacks.start();
        // Tickets must reach the waiter in order.
        const std::lock_guard lock(self.fence_queue_mutex);
        self.fence_waiter.post([&self, done, ticket = self.fences.take_ticket(),
                                collect = directives.flag(PMIX_COLLECT_DATA),
                                timeout = directives.timeout()] {
            done(guarded([&] { return self.fences.pass(ticket, collect, timeout); }));
        });
        return PMIX_SUCCESS;
    });
}

pmix_status_t Job_control(const pmix_proc_t /*targets*/[], size_t /*target_count*/,
                          const pmix_info_t info[], size_t count, pmix_info_t** results,
                          size_t* result_count) {
    if (results != nullptr && result_count != nullptr) {
        *results = nullptr;
        *result_count = 0;
    }
    return with_attachment([&](Attachment& self) { return register_cleanup(self, {info, count}); });
}

pmix_status_t Job_control_nb(const pmix_proc_t /*targets*/[], size_t /*target_count*/,
                             const pmix_info_t info[], size_t count, pmix_info_cbfunc_t callback,
                             void* data) {
    return with_attachment([&](Attachment& self) {
        const pmix_status_t status = guarded([&] { return register_cleanup(self, {info, count}); });
        if (callback != nullptr)
            self.callbacks.post([=] { callback(status, nullptr, 0, data, nullptr, nullptr); });
        return PMIX_SUCCESS;
    });
}

pmix_status_t Register_event_handler(pmix_status_t codes[], size_t code_count, pmix_info_t info[],
                                     size_t info_count, pmix_notification_fn_t handler,
                                     pmix_hdlr_reg_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        require(handler != nullptr);
        const std::vector<pmix_status_t> list(codes, codes + (codes != nullptr ? code_count : 0));
        const size_t reference = self.events.add(list, {info, info_count}, handler);
        if (callback != nullptr)
            self.callbacks.post([=] { callback(PMIX_SUCCESS, reference, data); });
        if (self.values.job().fault_tolerant || std::ranges::any_of(list, is_programs_own))
            listen_for_events(self);
        if (self.channel.listens())
            self.events.replay();
        return callback != nullptr ? PMIX_SUCCESS : static_cast<pmix_status_t>(reference);
    });
}

pmix_status_t Deregister_event_handler(size_t reference, pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        const pmix_status_t status =
            self.events.remove(reference) ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND;
        call_back(self, callback, status, data);
        return callback != nullptr ? PMIX_SUCCESS : status;
    });
}

pmix_status_t Notify_event(pmix_status_t code, const pmix_proc_t* source, pmix_data_range_t range,
                           const pmix_info_t info[], size_t count, pmix_op_cbfunc_t callback,
                           void* data) {
    return with_attachment([&](Attachment& self) {
        const JobInfo& job = self.values.job();
        const pmix_proc_t origin =
            source != nullptr ? *source : make_proc(job.name_space, self.rank);
        const auto done = [=] {
            if (callback != nullptr)
                callback(PMIX_SUCCESS, data);
        };
        if (range != PMIX_RANGE_PROC_LOCAL && range != PMIX_RANGE_RM) {
            request::Notify request = notification_of(self, range, {info, count});
            request.event.code = code;
            request.event.source_name_space = origin.nspace;
            request.event.source_rank = origin.rank;
            const bool includes_self =
                request.listed.empty() || contains(request.listed, {job.id, self.rank});
            const pmix_status_t status = self.channel.ask(std::move(request));
            require(status == PMIX_SUCCESS, status);
            if (!includes_self) {
                self.callbacks.post(done);
                return PMIX_SUCCESS;
            }
        }
        self.events.notify(code, origin, {info, count}, done);
        return PMIX_SUCCESS;
    });
}

} // namespace jobshell::native::served
