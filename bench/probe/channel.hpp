#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace jobshell::probe {

// One rank's connection to its job. Every call throws std::runtime_error on failure.
class Channel {
public:
    virtual ~Channel() = default;

    virtual const char* protocol() const = 0;
    virtual unsigned rank() const = 0;
    virtual unsigned size() const = 0;

    virtual void fence() = 0;
    // Puts and commits a value of letters and digits, for all to get after the next `collect`.
    virtual void publish(const std::string& key, std::string_view value) = 0;
    virtual void collect() = 0;
    // Replaces `value`, so that one buffer can serve every call.
    virtual void get(unsigned owner, const std::string& key, std::string& value) = 0;
    virtual void finalize() = 0;
};

std::unique_ptr<Channel> open_pmix();
std::unique_ptr<Channel> open_pmi();

// The baseline: forks `ranks` processes, which share only a barrier and one value.
std::unique_ptr<Channel> open_shared_memory(unsigned ranks);

// The baseline across hosts. `job` has one task on each host, the first on host `hub`, and is only
// used to exchange a port number. Each task forks its host's share of `ranks`.
std::unique_ptr<Channel> open_tcp_relay(Channel& job, const std::string& hub, unsigned ranks);

// Forks until there are `count` processes, and returns the caller's number among them.
unsigned fork_into(unsigned count);
void wait_for_forked();
void* map_shared(size_t bytes);

} // namespace jobshell::probe
