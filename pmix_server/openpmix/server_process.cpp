#include "pmix_server/openpmix/server_process.hpp"

#include "support/frame.hpp"
#include "support/local_socket.hpp"

namespace jobshell::openpmix {
namespace {

void pass_descriptor(int socket, int descriptor) {
    if (!local_socket::send_descriptors(socket, "+", {&descriptor, 1}))
        throw system_error("cannot pass a socket to the OpenPMIx server");
}

} // namespace

ServerProcess::ServerProcess(Exchange& exchange, std::function<void(Up)> on_message,
                             std::function<void(const End&)> on_end)
    : on_message_(std::move(on_message)), on_end_(std::move(on_end)),
      delivery_(exchange.loop(), [this] { deliver(true); }) {
    auto [ours, theirs] = make_socket_pair();
    auto [our_side, their_side] = make_socket_pair();
    pass_descriptor(ours.get(), their_side.get());
    stream_ = std::make_unique<Stream>(
        exchange.loop(), std::move(ours),
        [this](std::string_view bytes) { return read_frame(bytes); },
        [this] { delivery_.start({}); });
    side_channel_ = std::make_unique<Stream>(
        exchange.loop(), std::move(our_side),
        [this](std::string_view bytes) { return read_fatal_signal(bytes); }, [] {});
    exchange.host().start_helper("js-openpmix", std::move(theirs), [](int, int) {});
}

void ServerProcess::start(const down::Start& settings) {
    stream_->send(frame(settings));
}

void ServerProcess::send(const Down& message) {
    stream_->send(frame(message));
}

// Errors are ignored: if the server has gone, its end is about to be reported.
void ServerProcess::hand_over_port(const std::string& name_space, int port) {
    side_channel_->read_now();
    if (!side_channel_->open())
        return;
    pass_descriptor(side_channel_->fd(), port);
    send(down::Listen{name_space});
}

size_t ServerProcess::read_frame(std::string_view bytes) {
    const auto body = first_frame(bytes);
    if (!body)
        return 0;
    has_received_data_ = true;
    Up message = wire::decode<Up>(*body);
    if (const auto* failure = std::get_if<up::Failed>(&message))
        end_ = End{failure->message};
    else
        received_.push_back(std::move(message));
    delivery_.start({});
    return frame_header_size + body->size();
}

size_t ServerProcess::read_fatal_signal(std::string_view bytes) {
    if (has_received_data_)
        end_ = End{"the OpenPMIx server has crashed", true};
    else
        stream_->close();
    delivery_.start({});
    return bytes.size();
}

void ServerProcess::deliver(bool with_crash) {
    const auto alive = shared_from_this();
    while (!received_.empty()) {
        Up message = std::move(received_.front());
        received_.pop_front();
        if (!std::holds_alternative<up::Flushed>(message))
            on_message_(std::move(message));
        else if (!flushes_.empty())
            finish_flush();
    }
    // The server reports every fatal signal but SIGKILL, so a silent end means SIGKILL.
    if (!end_ && !stream_->open())
        end_ = End{has_received_data_
                       ? "the OpenPMIx server, js-openpmix, was killed by SIGKILL"
                       : "OpenPMIx crashed while starting; see ulimit -v, ulimit -u and "
                         "ulimit -n"};
    if (!end_ || !on_end_ || (end_->is_crash && !with_crash))
        return;
    std::exchange(on_end_, {})(*end_);
    while (!flushes_.empty())
        finish_flush();
}

// Called when a task has ended. The task's death may have crashed the server, so a crash is
// reported later. Any other end of the server is the cause, and is reported now.
void ServerProcess::drain() {
    stream_->read_now();
    deliver(false);
}

void ServerProcess::flush(std::weak_ptr<Timer> done) {
    flushes_.push_back({Clock::now(), std::move(done)});
    send(down::ServerCommand::flush);
}

void ServerProcess::finish_flush() {
    if (const auto timer = flushes_.front().done.lock())
        timer->start({});
    flushes_.pop_front();
}

bool ServerProcess::is_stuck() const {
    return !flushes_.empty() && Clock::now() - flushes_.front().sent >= longest_flush;
}

} // namespace jobshell::openpmix
