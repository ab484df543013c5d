#pragma once

// js-openpmix's end of its connection to the shell.

#include "pmix_server/openpmix/messages.hpp"
#include "support/fd.hpp"

namespace jobshell::openpmix {

constexpr int shell_socket = 3;

// Receives the side channel. From then on a crash is reported on it, and the process keeps its
// sockets open until the shell has read the report, so that no client fails before the shell knows
// why.
void open_side_channel();
Fd receive_port();

// Any thread may call these.
void send_to_shell(const Up& message);
using OnComplete = std::function<void(down::Complete)>;
Ticket await_shell(OnComplete then, const std::string& needed_job = {});
std::vector<Ticket> calls_that_need(const std::string& job);
void complete(down::Complete result);

} // namespace jobshell::openpmix
