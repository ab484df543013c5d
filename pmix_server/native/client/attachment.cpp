#include "pmix_server/native/client/attachment.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstring>

namespace jobshell::native {
namespace {

struct Process {
    std::mutex init_mutex; // held through a whole Init or Finalize
    std::atomic<unsigned> init_count = 0;
    std::mutex pointer_mutex;
    std::shared_ptr<Attachment> attachment;
};

// Never destroyed: threads may still be in calls while the process exits.
Process& process() {
    static auto* const instance = new Process;
    return *instance;
}

std::atomic<bool> attached = false;
std::atomic<bool> forked_while_attached = false;

Greeting greeting_from(Channel& channel) {
    Greeting greeting = channel.take_greeting();
    channel.confirm_attachment();
    return greeting;
}

void publish(std::shared_ptr<Attachment> attachment) {
    const std::lock_guard lock(process().pointer_mutex);
    attached = attachment != nullptr;
    process().attachment.swap(attachment);
}

Rank rank_from_environment() {
    const char* text = std::getenv("PMIX_RANK");
    const auto rank = parse_unsigned(text != nullptr ? text : "");
    require(rank && *rank < max_job_ranks, PMIX_ERR_INIT);
    return *rank;
}

} // namespace

Attachment::Attachment(const char* socket_name, Rank own_rank)
    : rank(own_rank), channel(socket_name, rank), greeting(greeting_from(channel)),
      memory(std::move(greeting.memory), greeting.welcome.local_size, greeting.welcome.job_size),
      values(memory, channel, greeting.welcome.job_size, rank),
      fences(memory, greeting, channel, values, values.job().layout.local_rank_of(rank)),
      events(callbacks) {}

void Attachment::detach() {
    fences.cancel();
    fence_waiter.finish();
    // The shell reads this before it judges the task's exit, so there is no need to wait.
    channel.send_notice(request::Notice{request::Notice::Of::finalize});
    channel.close();
    callbacks.finish();
}

bool is_task() {
    // If a task started another launcher, the namespace variable is that launcher's and not ours.
    static const bool has_our_contact = [] {
        const char* ours = std::getenv(namespace_variable);
        const char* current = std::getenv("PMIX_NAMESPACE");
        return std::getenv(socket_variable) != nullptr && ours != nullptr && current != nullptr &&
               std::strcmp(ours, current) == 0;
    }();
    return has_our_contact;
}

std::shared_ptr<Attachment> attach() {
    require(!forked_while_attached, PMIX_ERR_INIT);
    [[maybe_unused]] static const int watching_forks =
        pthread_atfork(nullptr, nullptr, [] { forked_while_attached = attached.load(); });
    const std::lock_guard lock(process().init_mutex);
    if (process().init_count == 0) {
        const char* socket_name = std::getenv(socket_variable);
        require(socket_name != nullptr, PMIX_ERR_UNREACH);
        publish(std::make_shared<Attachment>(socket_name, rank_from_environment()));
    }
    ++process().init_count;
    return current_attachment();
}

void detach() {
    require(!forked_while_attached, PMIX_ERR_INIT);
    const std::lock_guard lock(process().init_mutex);
    const auto attachment = current_attachment();
    require(attachment != nullptr, PMIX_ERR_INIT);
    const bool is_last = process().init_count == 1;
    require(!is_last || !attachment->callbacks.is_this_thread(), PMIX_ERR_WOULD_BLOCK);
    --process().init_count;
    if (is_last) {
        publish(nullptr);
        attachment->detach();
    }
}

bool is_last_init() {
    return process().init_count == 1;
}

std::shared_ptr<Attachment> current_attachment() {
    if (forked_while_attached.load(std::memory_order_relaxed))
        return nullptr;
    const std::lock_guard lock(process().pointer_mutex);
    return process().attachment;
}

pmix_status_t status_of_exception() noexcept {
    try {
        throw;
    } catch (const Damaged&) {
        if (const auto attachment = current_attachment())
            attachment->channel.ask(request::Notice{request::Notice::Of::damage});
        return PMIX_ERROR;
    } catch (const std::bad_alloc&) {
        return PMIX_ERR_NOMEM;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "jobshell: PMIx client: %s\n", error.what());
        return PMIX_ERR_OUT_OF_RESOURCE;
    }
}

} // namespace jobshell::native
