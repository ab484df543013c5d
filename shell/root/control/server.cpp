#include "shell/root/control/server.hpp"

#include "support/frame.hpp"
#include "support/installation.hpp"

#include <sys/socket.h>

namespace jobshell::control {

Client::Client(EventLoop& loop, Fd socket, std::function<void(const Request&)> first_handler,
               Callback on_end)
    : first_handler_(std::move(first_handler)), on_end_(std::move(on_end)),
      stream_(
          loop, std::move(socket), [this](std::string_view bytes) { return read(bytes); },
          [this] { on_end_(); }) {
    stream_.keep_descriptors();
}

void Client::reply(const Reply& reply) {
    stream_.send(frame(reply));
}

size_t Client::read(std::string_view bytes) {
    try {
        const std::optional<std::string_view> body = first_frame(bytes, largest_request);
        if (!body)
            return 0;
        if (std::exchange(has_greeted_, true)) {
            const auto request = wire::decode<Request>(*body);
            const auto handler = on_request; // a copy, since the handler may replace itself
            (handler ? handler : first_handler_)(request);
        } else if (wire::decode<Greeting>(*body).version != installation::version()) {
            throw Error("that job runs under version " + installation::version() + " of jobshell");
        }
        return frame_header_size + body->size();
    } catch (const std::exception& exception) {
        reply(Reply::failure(as_error(exception)));
        stream_.close();
        on_end_();
        return 0;
    }
}

// An error in a client's connection must not fail any job.
Server::Server(EventLoop& loop, std::string name, Client::OnRequest on_request)
    : scope_(loop, [](const Error& /*ignored*/) {}), name_(std::move(name)),
      on_request_(std::move(on_request)), sweep_(scope_, [this] {
          for (const auto client : std::exchange(gone_, {})) {
              const std::shared_ptr<Client> last = std::move(*client);
              clients_.erase(client);
              if (last->on_gone)
                  std::exchange(last->on_gone, {})();
          }
          limit_clients(most_clients_);
      }) {
    Fd socket = local_socket::bind_to(name_);
    if (!socket)
        return;
    const int listening = socket.get();
    spare_ = duplicate(listening);
    listener_.emplace(scope_, std::move(socket), std::bind_front(&Server::accept, this),
                      [this, listening] {
                          spare_.close();
                          Fd(accept4(listening, nullptr, nullptr, SOCK_CLOEXEC)).close();
                          spare_ = duplicate(listening);
                          return true;
                      });
}

void Server::accept(Fd socket) {
    if (!local_socket::peer_is_same_user(socket.get()))
        return;
    const auto place = clients_.emplace(clients_.end());
    *place = std::make_shared<Client>(
        scope_, std::move(socket),
        [this, place](const Request& request) { on_request_(*place, request); },
        [this, place] {
            gone_.push_back(place);
            sweep_.start({});
        });
    limit_clients(most_clients_);
}

void Server::limit_clients(size_t count) {
    most_clients_ = count;
    if (listener_)
        listener_->pause(clients_.size() >= count);
}

} // namespace jobshell::control
