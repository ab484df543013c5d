#pragma once

// The hosts that the user names: by -H, by -f, or by another launcher's variable.

#include "shell/cli/command_line.hpp"
#include "support/environment.hpp"

#include <functional>

namespace jobshell {

using HostsByApp = std::map<size_t, HostList>;

HostList combined(const HostsByApp& by_app);
void rename_hosts(HostsByApp& by_app,
                  const std::function<std::string(const std::string&)>& name_of);

HostsByApp read_sources(const std::vector<HostSource>& sources);

// As under Open MPI, the lists pick hosts and state their slots, and the files say how to log in.
HostsByApp select_from_files(std::vector<HostSource> sources);

// Open MPI's default file is often a site's, so an allocation overrules it and it may be empty.
std::optional<std::string> default_host_file(const CommandLine& command,
                                             const Environment& environment, bool in_allocation);

// Makes one host of all the names that mean this machine, and returns its name if there is any.
std::optional<std::string> merge_own_names(HostsByApp& by_app, const Environment& environment);

} // namespace jobshell
