#include "shell/node/free_port.hpp"

#include "shell/hosts/names.hpp"
#include "shell/tree/network.hpp"
#include "support/local_socket.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace jobshell {
namespace {

// Below Linux's ephemeral ports, so that no outgoing connection takes the port while the program
// starts, and below torchrun's own 29500.
constexpr PortRange quiet_ports{20000, 29499};

bool uses_free_port(const App& app) {
    return std::ranges::any_of(app.edits, [](const Edit& edit) {
        return edit.templated && edit.value.find(free_port_template) != std::string::npos;
    });
}

} // namespace

// The port must stay unbound for the program, so jobs reserve it by binding a Unix socket named
// after it.
FreePort claim_free_port(const JobPlan& plan, NodeId node, PortRange range) {
    if (node != plan.layout.node_of(0) || std::ranges::none_of(plan.apps, uses_free_port))
        return {};
    const PortRange ports = range.low != 0 ? range : quiet_ports;
    const uint32_t count = ports.high - ports.low + 1;
    const uint32_t start = std::stoul(random_hex(4), nullptr, 16);
    for (uint32_t tried = 0; tried < count; ++tried) {
        const auto port = static_cast<uint16_t>(ports.low + (start + tried) % count);
        Fd claim = local_socket::bind_to("jobshell-port-" + std::to_string(port));
        if (claim && try_listen_in({port, port}))
            return {port, std::move(claim)};
    }
    throw no_free_port(range, machine_name());
}

} // namespace jobshell
