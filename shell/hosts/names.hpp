#pragma once

// Host names are compared as text and never resolved, so a local job needs no DNS.

#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobshell {

std::string machine_name();

struct OwnAddress {
    std::string text;
    int family = 0;
    std::string interface;
    unsigned flags = 0; // the interface's IFF_*
};

// This machine's IPv4 and IPv6 addresses.
std::vector<OwnAddress> own_addresses();
std::string address_text(const sockaddr* address);

bool is_numeric_address(const std::string& name);

// Whether `name` is "localhost" or one of this machine's numeric addresses.
bool is_local_alias(const std::string& name);

// The index of the host that `name` means. Letter case is ignored, and failing an exact match, so
// is a domain that only one of the two names has.
std::optional<size_t> find_host(const std::vector<std::string>& hosts, std::string_view name);

} // namespace jobshell
