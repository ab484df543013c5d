#pragma once

// Host names are compared as text, so a local job needs no DNS. Only OwnNames resolves any.

#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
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

// find_host() for many names in one list.
class HostIndex {
public:
    explicit HostIndex(const std::vector<std::string>& hosts);
    std::optional<size_t> find(std::string_view name) const;

private:
    std::unordered_map<std::string, size_t> by_name_; // both in lower case
    std::unordered_map<std::string, size_t> by_short_name_;
};

// Recognises the names that stand for one of this machine's addresses, such as head-ib on head.
// They are looked up in /etc/hosts. A name server is asked only about those that are built on the
// machine's own name, since asking about each of thousands of hosts would take minutes.
class OwnNames {
public:
    OwnNames();
    bool contains(const std::string& name) const;

private:
    bool is_own_address(const std::string& address) const;
    bool resolves_to_own_address(const std::string& name) const;

    std::vector<OwnAddress> addresses_;
    std::string short_name_;
    std::vector<std::string> listed_;
};

} // namespace jobshell
