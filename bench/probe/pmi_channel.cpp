// A client of the PMI-1 wire protocol, making the requests that MPICH makes.
#include "channel.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <stdexcept>

namespace jobshell::probe {
namespace {

unsigned variable(const char* name) {
    const char* value = std::getenv(name);
    if (value == nullptr)
        throw std::runtime_error(std::string(name) + " is not set");
    return std::stoul(value);
}

class PmiChannel : public Channel {
public:
    PmiChannel() {
        ask("init pmi_version=1 pmi_subversion=1");
        ask("get_maxes");
        piece_size_ = std::stoul(std::string(field("vallen_max"))) - 2;
        ask("get_my_kvsname");
        store_ = " kvsname=" + std::string(field("kvsname"));
    }

    const char* protocol() const override { return "PMI-1"; }
    unsigned rank() const override { return rank_; }
    unsigned size() const override { return size_; }

    void fence() override { ask("barrier_in"); }
    void collect() override { fence(); }
    void finalize() override { ask("finalize"); }

    // Values are short in PMI-1, so a long one goes in pieces; all but the last end in '+'.
    void publish(const std::string& key, std::string_view value) override {
        for (size_t at = 0; at < value.size(); at += piece_size_) {
            const bool more = at + piece_size_ < value.size();
            ask("put" + address(rank_, key, at) +
                " value=" + std::string(value.substr(at, piece_size_)) + (more ? "+" : ""));
        }
    }

    void get(unsigned owner, const std::string& key, std::string& value) override {
        value.clear();
        while (true) {
            ask("get" + address(owner, key, value.size()));
            value += field("value");
            if (!value.ends_with('+'))
                return;
            value.pop_back();
        }
    }

private:
    std::string address(unsigned owner, const std::string& key, size_t offset) const {
        return store_ + " key=" + key + "-" + std::to_string(owner) + "-" + std::to_string(offset);
    }

    void ask(const std::string& command) {
        const std::string line = "cmd=" + command + "\n";
        if (write(fd_, line.data(), line.size()) != static_cast<ssize_t>(line.size()))
            throw std::runtime_error("cannot write to PMI_FD");
        for (reply_.clear(); !reply_.ends_with('\n');) {
            std::array<char, 4096> buffer;
            const ssize_t got = read(fd_, buffer.data(), buffer.size());
            if (got <= 0)
                throw std::runtime_error("the launcher closed PMI_FD");
            reply_.append(buffer.data(), got);
        }
        if (const auto status = field("rc"); !status.empty() && status != "0")
            throw std::runtime_error("PMI-1 refused a request: " + reply_);
    }

    // Empty if the last reply has no such field.
    std::string_view field(const std::string& name) const {
        const size_t at = reply_.find(" " + name + "=");
        if (at == std::string::npos)
            return {};
        const auto rest = std::string_view(reply_).substr(at + name.size() + 2);
        return rest.substr(0, std::min(rest.find(' '), rest.size() - 1));
    }

    int fd_ = static_cast<int>(variable("PMI_FD"));
    unsigned rank_ = variable("PMI_RANK");
    unsigned size_ = variable("PMI_SIZE");
    size_t piece_size_ = 0;
    std::string store_;
    std::string reply_;
};

} // namespace

std::unique_ptr<Channel> open_pmi() {
    return std::make_unique<PmiChannel>();
}

} // namespace jobshell::probe
