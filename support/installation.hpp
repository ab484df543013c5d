#pragma once

#include <string>

// Where jobshell's own files are. Paths follow the executable, so an installed tree can be moved.
namespace jobshell::installation {

std::string version();
std::string executable();
std::string native_client();
std::string trace_auditor();
std::string site_config();

// A helper program or other file in lib/jobshell, such as "js-openpmix".
std::string private_file(const std::string& name);

// The OpenPMIx that jobshell was built with.
std::string openpmix_library();

} // namespace jobshell::installation
