#pragma once

#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/openpmix/messages.hpp"

#include <pmix_server.h>

#include <functional>

namespace jobshell::openpmix {

// Where the library's calls to its host go. They come on its thread, and carry no context.
struct UpcallRoute {
    const JobInfo* job = nullptr;
    std::function<void(const Up&)> send;
    std::function<void()> before_first_client;
};
UpcallRoute& route();

pmix_server_module_t* server_module();
pmix_notification_fn_t lost_client_handler();
void complete(down::Complete result);

} // namespace jobshell::openpmix
