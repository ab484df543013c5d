#pragma once

// What the library asks of its host. Its calls come on its own thread, and go on to the shell.

#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/openpmix/library.hpp"

namespace jobshell::openpmix {

pmix_server_module_t* server_module(const Library& opened);
pmix_notification_fn_t lost_client_handler();

// For the jobs whose clients may connect.
void remember_job(JobInfo job);
void forget_job(const std::string& name_space);

} // namespace jobshell::openpmix
