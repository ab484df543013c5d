#pragma once

#include "pmix_server/native/client/events.hpp"
#include "pmix_server/native/client/job_fences.hpp"
#include "pmix_server/native/client/key_values.hpp"

namespace jobshell::native {

// A process's client state between its first PMIx_Init and its last PMIx_Finalize.
struct Attachment {
    Attachment(const char* socket_name, Rank own_rank);
    void detach();

    Rank rank;
    Channel channel;
    Greeting greeting;
    SharedMemory memory;
    KeyValues values;
    JobFences fences;
    Worker callbacks;
    std::mutex fence_queue_mutex;
    Worker fence_waiter;
    Events events;
};

// Whether jobshell started this process, or one that it descends from, as a task. If not, the
// program's own libpmix gets every call.
bool is_task();

// Reference-counted, like PMIx_Init and PMIx_Finalize. Both throw Failure.
std::shared_ptr<Attachment> attach();
void detach();
bool is_last_init();

// Null before Init, after Finalize, and in a forked child.
std::shared_ptr<Attachment> current_attachment();

// Turns the exception being handled into a status.
pmix_status_t status_of_exception() noexcept;

template <class Call>
pmix_status_t guarded(Call call) {
    try {
        return call();
    } catch (const Failure& failure) {
        return failure.status;
    } catch (const std::exception&) {
        return status_of_exception();
    }
}

template <class Call>
pmix_status_t with_attachment(Call call) {
    const auto attachment = current_attachment();
    return attachment ? guarded([&] { return call(*attachment); }) : PMIX_ERR_INIT;
}

} // namespace jobshell::native
