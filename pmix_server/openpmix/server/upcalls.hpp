#pragma once

// The library's upcalls to its host. They run on the library's thread, and are forwarded to the
// shell.

#include "pmix_server/exchange/job_info.hpp"
#include "pmix_server/openpmix/library.hpp"

namespace jobshell::openpmix {

pmix_server_module_t* server_module(const Library& opened);
pmix_notification_fn_t lost_client_handler();

// For the jobs whose clients may connect.
void remember_job(JobInfo job);
void forget_job(const std::string& name_space);

} // namespace jobshell::openpmix
