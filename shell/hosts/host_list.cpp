#include "shell/hosts/host_list.hpp"

#include "shell/hosts/names.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/host_ranges.hpp"
#include "support/layout.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell {
namespace {

constexpr size_t max_file_bytes = size_t{64} << 20;
constexpr size_t max_mentions = 4'000'000;
constexpr std::string_view blanks = " \t\r\n\v\f";
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

// Names become arguments of ssh and other starters, so none may look like an option.
void check_name(const std::string& name) {
    const auto allowed = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' ||
               letter == ':';
    };
    if (name.empty() || name[0] == '-' || !std::all_of(name.begin(), name.end(), allowed))
        throw Error(fmt::format("'{}' is not a host name", printable(name, 60)));
}

bool is_ipv6_address(const std::string& word) {
    return word.find(':') != word.rfind(':') && is_numeric_address(word);
}

uint32_t capped_sum(uint32_t a, uint32_t b) {
    return std::min(a + b, max_job_ranks);
}

std::string checked_user(const std::string& user) {
    const auto allowed = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
    };
    if (user.empty() || user[0] == '-' || !std::ranges::all_of(user, allowed))
        throw Error(fmt::format("'{}' is not a user name", printable(user, 60)));
    return user;
}

uint16_t parse_port(const std::string& text) {
    const uint64_t port = parse_unsigned(text).value_or(0);
    if (port == 0 || port > UINT16_MAX)
        throw Error(fmt::format("'{}' is not a port from 1 to 65535", printable(text, 60)));
    return static_cast<uint16_t>(port);
}

// What follows a name: "4", "slots=4", "slots = 4 max_slots=8 port=2222".
Host parse_settings(const std::string& text) {
    const auto words = split_words(replaced(text, "=", " = "));
    Host host;
    std::optional<uint32_t> slots;
    std::optional<uint32_t> limit;
    for (size_t at = 0; at < words.size(); ++at) {
        std::string key;
        if (at + 2 < words.size() && words[at + 1] == "=") {
            key = lower_case(words[at]);
            at += 2;
        }
        const std::string& value = words[at];
        const bool is_limit = key == "max_slots" || key == "max-slots";
        if (is_limit || key.empty() || key == "slots" || key == "cpu" || key == "count") {
            if (std::exchange(is_limit ? limit : slots,
                              value == "0" && !key.empty() ? 0 : parse_slots(value)))
                throw Error("a host's slots are stated twice");
        } else if (key == "user" || key == "username") {
            host.user = checked_user(value);
        } else if (key == "port") {
            host.port = parse_port(value);
        } else if (key == "binding") {
            host.binding = value;
        } else if (key != "ifhn") { // the name by which Hydra's own proxies call back
            throw Error(fmt::format("'{}=' is not slots=, max_slots=, user=, port= or binding=",
                                    printable(key, 60)));
        }
    }
    if (slots && limit && *limit < *slots)
        throw Error("max_slots is less than slots");
    host.slots = slots.value_or(limit.value_or(1));
    host.limit = limit ? limit : slots;
    return host;
}

} // namespace

uint32_t parse_slots(std::string_view text) {
    const uint64_t slots = parse_unsigned(text).value_or(0);
    if (slots == 0 || slots > max_node_ranks)
        throw Error(fmt::format("'{}' is not a number of slots from 1 to {}", printable(text, 60),
                                max_node_ranks));
    return static_cast<uint32_t>(slots);
}

std::vector<std::string> split_words(std::string_view text) {
    std::vector<std::string> words;
    for (size_t start = text.find_first_not_of(blanks); start != std::string_view::npos;) {
        const size_t end = text.find_first_of(blanks, start);
        words.emplace_back(text.substr(start, end - start));
        start = text.find_first_not_of(blanks, end);
    }
    return words;
}

std::vector<uint32_t> parse_indexes(std::string_view list) {
    constexpr uint64_t most = 1 << 20;
    std::vector<uint32_t> indexes;
    for (const std::string& range : split(list, ',')) {
        const size_t dash = range.find('-');
        const auto first = parse_unsigned(range.substr(0, dash));
        const auto last = parse_unsigned(range.substr(dash + 1));
        if (!first || !last || *last < *first)
            throw Error(fmt::format("'{}' is not a list such as 0-3,8", printable(list, 60)));
        if (*last >= most || indexes.size() + (*last - *first) >= most)
            throw Error(fmt::format("'{}' is over the limit of {}", printable(list, 60), most));
        for (uint64_t index = *first; index <= *last; ++index)
            indexes.push_back(static_cast<uint32_t>(index));
    }
    if (indexes.empty())
        throw Error("a list such as 0-3,8 is missing");
    return indexes;
}

void for_each_line(const std::string& path, const std::function<void(std::string_view)>& read) {
    const std::string text = read_file(path, max_file_bytes);
    std::string_view rest = text;
    if (rest.starts_with("\xff\xfe") || rest.starts_with("\xfe\xff"))
        throw Error(path + " is UTF-16; save it as UTF-8");
    for (size_t number = 1; !rest.empty(); ++number) {
        if (rest.starts_with(byte_order_mark)) // on any line, since files get joined with cat
            rest.remove_prefix(byte_order_mark.size());
        const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
        rest.remove_prefix(line.size());
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
        const size_t first = line.find_first_not_of(blanks);
        try {
            if (first != std::string_view::npos && line[first] != '#')
                read(line);
        } catch (const Error& error) {
            throw Error(fmt::format("{}:{}: {}", path, number, error.what()));
        }
    }
}

void for_each_host_line(const std::string& path,
                        const std::function<void(std::string_view)>& read) {
    for_each_line(path, [&](std::string_view line) { read(line.substr(0, line.find('#'))); });
}

void HostList::add(const Host& host) {
    check_name(host.name);
    if (++mentions_ > max_mentions)
        throw Error(fmt::format("more than the limit of {} entries", max_mentions));
    const auto [entry, is_new] = index_of_.emplace(lower_case(host.name), hosts_.size());
    if (is_new) {
        if (hosts_.size() == max_hosts)
            throw Error(fmt::format("more than the limit of {} hosts", max_hosts));
        hosts_.push_back(host);
        return;
    }
    Host& known = hosts_[entry->second];
    if (known.limit || host.limit)
        known.limit =
            capped_sum(known.limit.value_or(known.slots), host.limit.value_or(host.slots));
    known.slots = capped_sum(known.slots, host.slots);
    known.entries.insert(known.entries.end(), host.entries.begin(), host.entries.end());
    known.is_bare_in_file = false;
    known.user = known.user.empty() ? host.user : known.user;
    known.port = known.port == 0 ? host.port : known.port;
    known.binding = known.binding.empty() ? host.binding : known.binding;
}

void HostList::add_entry(std::string_view entry, bool in_file) {
    auto words = split_words(entry);
    if (words.empty())
        throw Error("a host's name is missing beside a comma");
    std::string pattern = std::exchange(words[0], "");
    if (const size_t at = pattern.find('@'); at != std::string::npos) {
        words.push_back("user=" + checked_user(pattern.substr(0, at)));
        pattern.erase(0, at + 1);
    }
    if (const size_t colon = pattern.find(':');
        colon != std::string::npos && !is_ipv6_address(pattern)) {
        words[0] = std::to_string(parse_slots(pattern.substr(colon + 1)));
        pattern.resize(colon);
    }
    Host host = parse_settings(join(words, " "));
    host.is_bare_in_file = in_file && !host.limit;
    for (std::string& name : expand_range(pattern)) {
        host.name = std::move(name);
        host.entries = {{static_cast<uint32_t>(mentions_), host.slots}};
        add(host);
    }
}

void HostList::add_list(std::string_view list) {
    for (const std::string& entry : split_host_list(list))
        add_entry(entry, false);
}

void HostList::add_file(const std::string& path) {
    const size_t before = mentions_;
    for_each_host_line(path, [this](std::string_view line) {
        if (line.find("binding=") != std::string_view::npos) // whose value may hold commas
            return add_entry(line, true);
        for (const std::string& entry : split_host_list(line))
            add_entry(entry, true);
    });
    if (mentions_ == before)
        throw Error(path + " names no host");
}

std::vector<std::string> names_of(const std::vector<Host>& hosts) {
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const Host& host : hosts)
        names.push_back(host.name);
    return names;
}

HostList combined(const HostsByApp& by_app) {
    HostList all;
    for (const auto& [app, list] : by_app)
        for (const Host& host : list.hosts())
            all.add(host);
    return all;
}

} // namespace jobshell
