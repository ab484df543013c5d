#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace jobshell {

struct Host {
    std::string name;
    uint32_t slots = 1;
    std::optional<uint32_t> limit; // the most tasks that it takes without --oversubscribe

    // The cores and GPUs that a job may use on this host, if an allocation or a pool says.
    std::optional<uint32_t> cores = std::nullopt;
    std::optional<uint32_t> gpus = std::nullopt;

    // For ssh.
    std::string user = {};
    uint16_t port = 0;

    std::string binding = {}; // Hydra's binding=, which stands for -bind-to on this host

    // One occurrence of the host in a list, for the launchers that go through the list entry by
    // entry.
    struct Occurrence {
        uint32_t position = 0;
        uint32_t slots = 0;
    };
    std::vector<Occurrence> entries = {};
    bool is_bare_in_file = false; // a file names it once, with no count

    static Host with_slots(const std::string& name, uint32_t slots) { return {name, slots, slots}; }
    bool operator==(const Host& other) const {
        return std::tie(name, slots, limit, user, port) ==
               std::tie(other.name, other.slots, other.limit, other.user, other.port);
    }
};

std::vector<std::string> names_of(const std::vector<Host>& hosts);

// Distinct hosts in order of first appearance. A host that recurs has its slots added up.
class HostList {
public:
    void add(const Host& host);

    // "a:4,me@b slots=4 port=2222,c 4,n[01-04,07]"
    void add_list(std::string_view list);
    void add_file(const std::string& path);

    const std::vector<Host>& hosts() const { return hosts_; }
    std::vector<std::string> names() const { return names_of(hosts_); }

    static auto fields(auto& self) { return std::tie(self.hosts_, self.index_of_, self.mentions_); }

private:
    void add_entry(std::string_view entry, bool in_file);

    std::vector<Host> hosts_;
    std::map<std::string, size_t> index_of_; // by lower-case name
    size_t mentions_ = 0;
};

using HostsByApp = std::map<size_t, HostList>;

HostList combined(const HostsByApp& by_app);

// Throws unless the text is a number of slots.
uint32_t parse_slots(std::string_view text);

std::vector<std::string> split_words(std::string_view text);

// Numbers and ranges such as "0-3,8", in order. Throws for anything else.
std::vector<uint32_t> parse_indexes(std::string_view list);

// Calls `read` with each line of a user's file that is more than blanks and a comment. An Error
// from `read` gains the file's name and the line's number.
void for_each_line(const std::string& path, const std::function<void(std::string_view)>& read);
// The same for a host file, or a file like one, in which a comment may also end a line.
void for_each_host_line(const std::string& path, const std::function<void(std::string_view)>& read);

} // namespace jobshell
