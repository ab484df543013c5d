// The least that a fence can cost across hosts. The last rank to arrive on a host itself sends one
// message to the first host and reads the answer, while the others sleep.
#include "channel.hpp"

#include <linux/futex.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <new>
#include <stdexcept>
#include <vector>

namespace jobshell::probe {
namespace {

using RelayedValue = std::array<char, 16>;

struct NodeMemory {
    std::atomic<uint64_t> arrivals;
    std::atomic<uint32_t> round;
    RelayedValue value; // rank 0's, which every release carries
};

void require(bool condition, const char* what) {
    if (!condition)
        throw std::runtime_error(what);
}

std::vector<int> accept_hosts(Channel& job) {
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address{};
    socklen_t size = sizeof address;
    require(listen(listener, SOMAXCONN) == 0 &&
                getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) == 0,
            "cannot listen");
    job.publish("port", std::to_string(ntohs(address.sin_port)));
    job.collect();
    std::vector<int> links(job.size() - 1);
    for (int& link : links)
        link = accept(listener, nullptr, nullptr);
    close(listener);
    return links;
}

std::vector<int> call_hub(Channel& job, const std::string& hub) {
    std::string port;
    job.collect();
    job.get(0, "port", port);
    const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    require(getaddrinfo(hub.c_str(), port.c_str(), &wanted, &found) == 0,
            "the first host has no IPv4 address");
    const int link = socket(AF_INET, SOCK_STREAM, 0);
    const bool connected = connect(link, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);
    require(connected, "cannot reach the first host");
    return {link};
}

class TcpRelayChannel : public Channel {
public:
    TcpRelayChannel(Channel& job, const std::string& hub, unsigned ranks)
        : is_hub_(job.rank() == 0), links_(is_hub_ ? accept_hosts(job) : call_hub(job, hub)),
          shared_(new (map_shared(sizeof(NodeMemory))) NodeMemory{}), size_(ranks) {
        const unsigned host = job.rank();
        const unsigned each = ranks / job.size();
        const unsigned with_one_more = ranks % job.size();
        job.finalize();
        for (const int on = 1; const int link : links_)
            setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        local_size_ = each + (host < with_one_more);
        rank_ = host * each + std::min(host, with_one_more) + fork_into(local_size_);
    }

    const char* protocol() const override { return "TCP"; }
    unsigned rank() const override { return rank_; }
    unsigned size() const override { return size_; }

    void fence() override {
        const uint32_t round = shared_->round;
        if (++shared_->arrivals % local_size_ != 0) {
            while (shared_->round == round)
                syscall(SYS_futex, &shared_->round, FUTEX_WAIT, round, nullptr);
            return;
        }
        meet_other_hosts();
        ++shared_->round;
        if (local_size_ > 1)
            syscall(SYS_futex, &shared_->round, FUTEX_WAKE, INT_MAX);
    }
    void collect() override { fence(); }

    void publish(const std::string&, std::string_view value) override {
        shared_->value = {};
        value.copy(shared_->value.data(), shared_->value.size() - 1);
    }
    void get(unsigned, const std::string&, std::string& value) override {
        value = shared_->value.data();
    }
    void finalize() override { wait_for_forked(); }

private:
    void meet_other_hosts() {
        RelayedValue ignored;
        if (is_hub_)
            receive_from_all(ignored);
        for (const int link : links_)
            require(send(link, shared_->value.data(), sizeof(RelayedValue), MSG_NOSIGNAL) ==
                        sizeof(RelayedValue),
                    "lost a host");
        if (!is_hub_)
            receive_from_all(shared_->value);
    }

    void receive_from_all(RelayedValue& value) const {
        for (const int link : links_)
            require(recv(link, value.data(), sizeof value, MSG_WAITALL) == sizeof value,
                    "lost a host");
    }

    bool is_hub_;
    std::vector<int> links_;
    NodeMemory* shared_;
    unsigned size_;
    unsigned local_size_ = 1;
    unsigned rank_ = 0;
};

} // namespace

std::unique_ptr<Channel> open_tcp_relay(Channel& job, const std::string& hub, unsigned ranks) {
    return std::make_unique<TcpRelayChannel>(job, hub, ranks);
}

} // namespace jobshell::probe
