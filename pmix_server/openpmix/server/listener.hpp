#pragma once

// Tasks are told their server's port before the server exists, so the shell opens it, and hands it
// over at the first call. OpenPMIx cannot be given a socket. So this program defines listen() and
// accept(), which the library's calls then reach: the socket that it would listen on is replaced by
// an epoll descriptor that holds the jobs' ports. That also keeps other users away from the
// library, which believes the user id that a caller claims.

#include "support/fd.hpp"

#include <string>

namespace jobshell::openpmix {

// Whether the library has called listen().
bool library_is_listening();

// Call it once the job's clients are registered.
void add_port(const std::string& job, Fd port);
void remove_port(const std::string& job);

} // namespace jobshell::openpmix
