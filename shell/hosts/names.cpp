#include "shell/hosts/names.hpp"

#include "shell/hosts/host_list.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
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

constexpr const char* hosts_table = "/etc/hosts";
constexpr size_t largest_table = size_t{64} << 20;

std::string_view without_domain(std::string_view name) {
    return name.substr(0, name.find('.'));
}

bool is_short_form(std::string_view name, std::string_view full_name) {
    return same_ignoring_case(name, without_domain(full_name));
}

// Whether `name` is derived from `stem`: n1-ib, n1ib0 and ib-n1 are from n1, but n10 is not.
bool is_built_on(const std::string& name, const std::string& stem) {
    const size_t start = name.find(stem);
    if (stem.empty() || start == std::string::npos)
        return false;
    const size_t end = start + stem.size();
    return end == name.size() || std::isdigit(static_cast<unsigned char>(name[end])) == 0;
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
    return HostIndex(hosts).find(name);
}

HostIndex::HostIndex(const std::vector<std::string>& hosts) {
    for (size_t index = 0; index < hosts.size(); ++index) {
        by_name_.emplace(lower_case(hosts[index]), index);
        by_short_name_.emplace(lower_case(without_domain(hosts[index])), index);
    }
}

std::optional<size_t> HostIndex::find(std::string_view name) const {
    const auto in = [](const auto& table, std::string_view key) {
        const auto entry = table.find(lower_case(key));
        return entry == table.end() ? std::nullopt : std::optional(entry->second);
    };
    if (const auto exact = in(by_name_, name))
        return exact;
    return without_domain(name) == name ? in(by_short_name_, name)
                                        : in(by_name_, without_domain(name));
}

OwnNames::OwnNames()
    : addresses_(own_addresses()), short_name_(lower_case(without_domain(machine_name()))) {
    const std::string table = is_present(hosts_table) ? read_file(hosts_table, largest_table) : "";
    for (const std::string& line : split(table, '\n')) {
        const auto words = split_words(lower_case(line.substr(0, line.find('#'))));
        if (!words.empty() && is_own_address(words[0]))
            listed_.insert(listed_.end(), words.begin() + 1, words.end());
    }
}

bool OwnNames::contains(const std::string& name) const {
    const std::string lower = lower_case(name);
    return std::ranges::find(listed_, lower) != listed_.end() ||
           (is_built_on(lower, short_name_) && resolves_to_own_address(name));
}

bool OwnNames::is_own_address(const std::string& address) const {
    return std::ranges::any_of(
        addresses_, [&](const OwnAddress& own) { return same_ignoring_case(own.text, address); });
}

bool OwnNames::resolves_to_own_address(const std::string& name) const {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0)
        return false;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next)
        if (is_own_address(address_text(entry->ai_addr)))
            return true;
    return false;
}

} // namespace jobshell
