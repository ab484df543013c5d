#include "pmix_server/pmi/line.hpp"
#include "pmix_server/pmi/message.hpp"
#include "shell/join/outer_job.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

namespace jobshell {
namespace {

uint32_t number_in(const Environment& environment, const char* name) {
    const auto number = parse_unsigned(lookup(environment, name).value_or(""));
    if (!number || *number > INT32_MAX)
        throw Error(fmt::format("{} is not a number", name));
    return *number;
}

// Speaks PMI-1, or PMI-2 to a server that refuses that.
class PmiJob final : public OuterJob {
public:
    explicit PmiJob(const Environment& environment)
        : socket_(static_cast<int>(number_in(environment, "PMI_FD"))),
          rank_(number_in(environment, "PMI_RANK")), size_(number_in(environment, "PMI_SIZE")),
          speaks_version2_(try_line("init pmi_version=1 pmi_subversion=1", "cmd") == std::nullopt) {
        if (speaks_version2_) {
            ask_line("init pmi_version=2 pmi_subversion=0");
            ask("fullinit", {{"pmirank", std::to_string(rank_)}, {"threaded", "FALSE"}});
        }
        space_ = speaks_version2_ ? ask("job-getid", {}, "jobid")
                                  : ask_line("get_my_kvsname", "kvsname");
    }

    uint32_t size() override { return size_; }

    void share(const std::string& text) override {
        if (speaks_version2_) {
            ask("kvs-put", {{"key", key_of(rank_)}, {"value", text}});
            ask("kvs-fence", {});
        } else {
            ask_line(fmt::format("put kvsname={} key={} value={}", space_, key_of(rank_), text));
            ask_line("barrier_in");
        }
    }

    std::string text_of(uint32_t rank) override {
        if (!speaks_version2_)
            return ask_line(fmt::format("get kvsname={} key={}", space_, key_of(rank)), "value");
        return ask("kvs-get", {{"jobid", space_}, {"srcid", "-1"}, {"key", key_of(rank)}}, "value");
    }

    void leave() override { speaks_version2_ ? ask("finalize", {}) : ask_line("finalize"); }

private:
    static std::string key_of(uint32_t rank) { return "jobshell-" + std::to_string(rank); }

    // Only the command is named, as the rest of a request may be secret.
    static Error refusal_of(const std::string& request) {
        return Error("its PMI server did not serve " + request.substr(0, request.find(' ')));
    }

    void send(const std::string& bytes) const {
        if (const int error = write_all(socket_, bytes))
            throw system_error("cannot write to PMI_FD", error);
    }

    // Empty if the server has gone.
    std::string receive(size_t size) const {
        std::string bytes(size, '\0');
        return recv(socket_, bytes.data(), size, MSG_WAITALL) == static_cast<ssize_t>(size) ? bytes
                                                                                            : "";
    }

    // These return one field of the reply.
    std::optional<std::string> try_line(const std::string& request, std::string_view field) const {
        send("cmd=" + request + "\n");
        const std::string line = read_line(socket_, pmi::max_line_size);
        const std::optional<pmi::Fields> reply = pmi::parse_line(line);
        if (!reply || !reply->contains("cmd"))
            throw refusal_of(request);
        if (!reply->contains(field) || (reply->contains("rc") && reply->at("rc") != "0"))
            return std::nullopt;
        const std::string_view value = reply->at(field);
        return std::string(value.substr(0, value.find(' ')));
    }

    std::string ask_line(const std::string& request, std::string_view field = "cmd") const {
        if (std::optional<std::string> value = try_line(request, field))
            return std::move(*value);
        throw refusal_of(request);
    }

    std::string ask(const std::string& command, pmi::Pairs request,
                    std::string_view field = "cmd") const {
        request.emplace(request.begin(), "cmd", command);
        send(pmi::encode_message(request));
        const size_t length = pmi::parse_length(receive(pmi::length_field_size)).value_or(0);
        const pmi::Pairs reply =
            pmi::parse_message(length > 0 ? receive(length) : "").value_or(pmi::Pairs());
        const std::string* code = pmi::find_value(reply, "rc");
        const std::string* value = pmi::find_value(reply, field);
        if (value == nullptr || (code != nullptr && *code != "0"))
            throw refusal_of(command);
        return *value;
    }

    int socket_;
    uint32_t rank_;
    uint32_t size_;
    bool speaks_version2_;
    std::string space_;
};

} // namespace

std::unique_ptr<OuterJob> enter_by_pmi(const Environment& environment) {
    return std::make_unique<PmiJob>(environment);
}

} // namespace jobshell
