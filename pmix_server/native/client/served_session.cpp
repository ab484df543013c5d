// Init, Finalize, fences, Abort, job control and events.

#include "pmix_server/native/client/attachment.hpp"
#include "pmix_server/native/client/served.hpp"

#include <algorithm>
#include <cstdio>

namespace jobshell::native::served {
namespace {

constexpr size_t max_abort_message = 4096;

// Nothing if the list is the whole job.
std::optional<RankSet> subset_named(const Attachment& self, const pmix_proc_t* procs,
                                    size_t count) {
    const JobInfo& job = self.values.job();
    const bool wildcard = procs != nullptr && count == 1 && procs->rank == PMIX_RANK_WILDCARD &&
                          job.name_space == procs->nspace;
    if (procs == nullptr || wildcard)
        return std::nullopt;
    auto ranks = ranks_named(procs, count, job.name_space, job.size());
    require(ranks.has_value());
    return ranks->size() == job.size() ? std::nullopt : std::move(ranks);
}

request::Fence subset_fence(const Attachment& self, RankSet group, const Directives& directives) {
    require(group.contains(self.rank));
    return {std::move(group), directives.flag(PMIX_COLLECT_DATA), directives.timeout()};
}

void call_back(Attachment& self, pmix_op_cbfunc_t callback, pmix_status_t status, void* data) {
    if (callback != nullptr)
        self.callbacks.post([=] { callback(status, data); });
}

pmix_status_t register_cleanup(Attachment& self, const Directives& directives) {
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
        if (const Directives directives(info, count); directives.find(PMIX_PROGRAMMING_MODEL))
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
        require(!subset_named(self, procs, count), PMIX_ERR_PARAM_VALUE_NOT_SUPPORTED);
        // The task will be killed, so what it has printed must leave its buffers now. Another
        // thread may hold the lock for good.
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
        if (auto group = subset_named(self, procs, proc_count))
            return self.channel.ask(subset_fence(self, std::move(*group), directives));
        return self.fences.pass(self.fences.take_ticket(), directives.flag(PMIX_COLLECT_DATA),
                                directives.timeout());
    });
}

pmix_status_t Fence_nb(const pmix_proc_t procs[], size_t proc_count, const pmix_info_t info[],
                       size_t info_count, pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        const Directives directives(info, info_count);
        const auto done = [=, &self](pmix_status_t status) {
            call_back(self, callback, status, data);
        };
        if (auto group = subset_named(self, procs, proc_count)) {
            self.channel.ask_later(subset_fence(self, std::move(*group), directives), done);
            return PMIX_SUCCESS;
        }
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
        const size_t reference = self.events.add(
            {codes, codes + (codes != nullptr ? code_count : 0)}, {info, info_count}, handler);
        if (callback == nullptr)
            return static_cast<pmix_status_t>(reference);
        self.callbacks.post([=] { callback(PMIX_SUCCESS, reference, data); });
        return PMIX_SUCCESS;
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
        const bool for_others =
            range != PMIX_RANGE_PROC_LOCAL && range != PMIX_RANGE_RM && job.size() > 1;
        const pmix_status_t status = for_others ? PMIX_ERR_NOT_SUPPORTED : PMIX_SUCCESS;
        if (for_others)
            self.channel.ask(request::Refused{"PMIx_Notify_event for other processes"});
        self.events.notify(code, source != nullptr ? *source : make_proc(job.name_space, self.rank),
                           {info, count}, [=] {
                               if (callback != nullptr)
                                   callback(status, data);
                           });
        return callback != nullptr ? PMIX_SUCCESS : status;
    });
}

} // namespace jobshell::native::served
