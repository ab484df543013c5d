#include "shell/tree/connector.hpp"

#include "shell/hosts/names.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace jobshell {

Connector::Connector(EventLoop& loop, const Endpoint& endpoint, uint16_t own_port,
                     OnConnected on_connected)
    : port_(endpoint.port), on_connected_(std::move(on_connected)),
      all_failed_(loop, [this] { throw Error("cannot join the job at " + describe()); }) {
    for (const std::string& address : endpoint.addresses)
        attempts_.emplace_back().address = address;
    for (Attempt& attempt : attempts_) {
        try {
            if (port_ == own_port && is_local_alias(attempt.address))
                throw Error("this node has the same address");
            attempt.socket = start_connect(attempt.address, port_);
            attempt.outcome.emplace(loop, attempt.socket.get(), Watch::For::writing,
                                    [this, &attempt] { conclude(attempt); });
            attempt.outcome->start();
        } catch (const Error& error) {
            fail(attempt.address, error.what());
        }
    }
}

void Connector::conclude(Attempt& attempt) {
    attempt.outcome.reset();
    Fd socket = std::move(attempt.socket);
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0)
        fail(attempt.address, strerror(error));
    else
        on_connected_(std::move(socket), attempt.address);
}

void Connector::fail(const std::string& address, const std::string& why) {
    for (Attempt& attempt : attempts_)
        if (attempt.address == address)
            attempt.error = why;
    if (std::ranges::none_of(attempts_, [](const Attempt& each) { return each.error.empty(); }))
        all_failed_.start({});
}

void Connector::stop() {
    for (Attempt& attempt : attempts_) {
        attempt.outcome.reset();
        attempt.socket.close();
    }
}

std::string Connector::describe() const {
    std::vector<std::string> outcomes;
    for (const Attempt& attempt : attempts_)
        outcomes.push_back(fmt::format("{} ({})", attempt.address,
                                       attempt.error.empty() ? "no answer" : attempt.error));
    return fmt::format("port {} of {}", port_, join(outcomes, ", "));
}

} // namespace jobshell
