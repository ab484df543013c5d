#include "shell/hosts/names.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <memory>

namespace jobshell {
namespace {

bool is_short_form(std::string_view name, std::string_view full_name) {
    return same_ignoring_case(name, full_name.substr(0, full_name.find('.')));
}

} // namespace

std::string machine_name() {
    utsname machine{};
    uname(&machine);
    return machine.nodename;
}

std::string address_text(const sockaddr* address) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    return text.data();
}

std::vector<OwnAddress> own_addresses() {
    ifaddrs* first = nullptr;
    checked(getifaddrs(&first), "cannot list the network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
    std::vector<OwnAddress> addresses;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET || family == AF_INET6)
            addresses.push_back(
                {address_text(entry->ifa_addr), family, entry->ifa_name, entry->ifa_flags});
    }
    return addresses;
}

bool is_numeric_address(const std::string& name) {
    in6_addr address{};
    return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
           inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

bool is_local_alias(const std::string& name) {
    if (is_short_form("localhost", name) || name == "127.0.0.1" || name == "::1")
        return true;
    if (!is_numeric_address(name))
        return false;
    static const std::vector<OwnAddress> addresses = own_addresses();
    return std::ranges::any_of(
        addresses, [&](const OwnAddress& own) { return same_ignoring_case(own.text, name); });
}

std::optional<size_t> find_host(const std::vector<std::string>& hosts, std::string_view name) {
    auto found = std::find_if(hosts.begin(), hosts.end(), [&](const std::string& host) {
        return same_ignoring_case(host, name);
    });
    if (found == hosts.end())
        found = std::find_if(hosts.begin(), hosts.end(), [&](const std::string& host) {
            return is_short_form(host, name) || is_short_form(name, host);
        });
    return found == hosts.end() ? std::nullopt : std::optional<size_t>(found - hosts.begin());
}

} // namespace jobshell
