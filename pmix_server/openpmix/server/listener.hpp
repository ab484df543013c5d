#pragma once

// Tasks are told their server's port before the server exists, so the shell opens the port and
// hands it over at the first connection. OpenPMIx cannot be given a socket, so this program
// interposes listen() and accept(), and replaces the library's listening socket by an epoll
// descriptor that holds the jobs' ports. That also keeps other users away from the library, which
// trusts the user id that a client claims.

#include "support/fd.hpp"

#include <string>

namespace jobshell::openpmix {

// Whether the library has called listen().
bool library_is_listening();

// Call it once the job's clients are registered.
void add_port(const std::string& job, Fd port);
void remove_port(const std::string& job);

} // namespace jobshell::openpmix
