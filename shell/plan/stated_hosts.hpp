#pragma once

// The hosts that the user names: by -H, by -f, or by another launcher's variable.

#include "shell/hosts/names.hpp"
#include "shell/model/request.hpp"
#include "support/environment.hpp"

#include <functional>

namespace jobshell {

void rename_hosts(HostsByApp& by_app,
                  const std::function<std::string(const std::string&)>& name_of);

HostsByApp read_sources(const std::vector<HostSource>& sources);

// As under Open MPI, the lists pick hosts and state their slots, and the files say how to log in.
HostsByApp select_from_files(std::vector<HostSource> sources);

// Open MPI's default file is often a site's, so an allocation overrules it and it may be empty.
std::optional<std::string> default_host_file(const HostChoice& choice,
                                             const Environment& environment, bool in_allocation);

// Makes one host of all the names that mean this machine, and returns its name if there is any.
std::optional<std::string> merge_own_names(HostsByApp& by_app, const Environment& environment);

// The host that a user means by `name`, which may be any of this machine's names.
std::optional<size_t> find_stated_host(const Resources& resources, const HostIndex& index,
                                       const std::string& name);

} // namespace jobshell
