#include "pmix_server/native/client/channel.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace jobshell::native {
namespace {

constexpr uint64_t attach_id = 1;

} // namespace

Channel::Channel(const char* socket_name, Rank rank)
    : socket_(local_socket::connect_to(socket_name)) {
    require(static_cast<bool>(socket_), PMIX_ERR_UNREACH);
    require(local_socket::peer_is_same_user(socket_.get()), PMIX_ERR_NO_PERMISSIONS);
    send({attach_id, request::Attach{rank}});
}

Greeting Channel::take_greeting() {
    Welcome welcome;
    local_socket::Ancillary passed;
    const ssize_t size = local_socket::wait_and_receive(
        socket_.get(), {reinterpret_cast<char*>(&welcome), sizeof welcome}, passed);
    std::vector<Fd>& fds = passed.descriptors;
    require(size == sizeof welcome && welcome.version == protocol_version &&
                fds.size() == welcome.descriptors,
            PMIX_ERR_UNREACH);
    fds.resize(4);
    return {welcome, std::move(fds[0]), std::move(fds[1]), std::move(fds[2]), std::move(fds[3])};
}

void Channel::confirm_attachment() {
    const pmix_status_t status = await(attach_id).status;
    require(status == PMIX_SUCCESS, status);
}

// Write errors are ignored: a lost shell is noticed when the reply is read.
void Channel::send(const ClientRequest& request) {
    const std::string bytes = frame(request);
    require(bytes.size() <= max_frame_size);
    const std::lock_guard lock(send_mutex_);
    for (std::string_view rest = bytes; !rest.empty();) {
        const ssize_t sent =
            TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
        rest.remove_prefix(sent < 0 ? rest.size() : sent);
    }
}

Reply Channel::call(ClientRequest::Body body) {
    std::unique_lock lock(mutex_);
    const uint64_t id = ++last_id_;
    lock.unlock();
    send({id, std::move(body)});
    return await(id);
}

Reply Channel::await(uint64_t id) {
    std::unique_lock lock(mutex_);
    while (!replies_.contains(id) && !lost_)
        read_reply(lock);
    const auto reply = replies_.extract(id);
    return reply ? std::move(reply.mapped()) : Reply{id, PMIX_ERR_LOST_CONNECTION};
}

void Channel::ask_later(ClientRequest::Body body, OnReply on_reply) {
    std::unique_lock lock(mutex_);
    const uint64_t id = ++last_id_;
    deferred_[id] = std::move(on_reply);
    lock.unlock();
    try {
        send({id, std::move(body)});
    } catch (const Failure&) { // too large to send, so no reply will come
        lock.lock();
        deferred_.erase(id);
        throw;
    }
    deliverer_.post([this] { deliver_one(); });
}

// Takes whichever deferred request is answered first, so that a slow one holds up no other.
void Channel::deliver_one() {
    std::unique_lock lock(mutex_);
    const auto is_deferred = [this](const auto& reply) { return deferred_.contains(reply.first); };
    while (std::none_of(replies_.begin(), replies_.end(), is_deferred) && !lost_)
        read_reply(lock);
    const auto reply = std::find_if(replies_.begin(), replies_.end(), is_deferred);
    const bool answered = reply != replies_.end();
    const auto request = deferred_.extract(answered ? reply->first : deferred_.begin()->first);
    const Reply answer =
        answered ? std::move(replies_.extract(reply).mapped()) : Reply{0, PMIX_ERR_LOST_CONNECTION};
    lock.unlock();
    request.mapped()(answer);
}

void Channel::listen(std::function<void(const PmixEvent&)> on_event) {
    {
        const std::lock_guard lock(mutex_);
        if (on_event_)
            return;
        on_event_ = std::move(on_event);
    }
    send_notice(request::Notice{request::Notice::Of::listens});
    listener_.post([this] {
        for (std::unique_lock lock(mutex_); !lost_;)
            read_reply(lock);
    });
}

bool Channel::listens() {
    const std::lock_guard lock(mutex_);
    return on_event_ != nullptr;
}

void Channel::read_reply(std::unique_lock<std::mutex>& lock) {
    if (reading_)
        return read_ended_.wait(lock);
    reading_ = true;
    lock.unlock();
    const std::optional<std::string> body = receive_frame(socket_.get(), max_frame_size);
    lock.lock();
    reading_ = false;
    lost_ = !body;
    read_ended_.notify_all();
    if (!body)
        return;
    auto reply = wire::decode<Reply>(*body);
    if (const uint64_t id = reply.id; id != 0)
        replies_[id] = std::move(reply);
    else if (on_event_)
        on_event_(wire::decode<PmixEvent>(reply.data));
}

void Channel::close() {
    shutdown(socket_.get(), SHUT_RDWR);
    deliverer_.finish();
    listener_.finish();
}

} // namespace jobshell::native
