#include "shell/control/server.hpp"

#include "shell/installation.hpp"
#include "support/frame.hpp"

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
            const auto handler = on_request; // which may replace itself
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

// What goes wrong with a client is no failure of any job.
Server::Server(EventLoop& loop, const std::string& id, Client::OnRequest on_request)
    : scope_(loop, [](const Error& /*ignored*/) {}), name_(socket_prefix() + id),
      on_request_(std::move(on_request)), sweep_(scope_, [this] {
          for (const auto client : std::exchange(gone_, {})) {
              const std::shared_ptr<Client> last = std::move(*client);
              clients_.erase(client);
              if (last->on_gone)
                  std::exchange(last->on_gone, {})();
          }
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
}

} // namespace jobshell::control
