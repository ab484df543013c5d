#include "pmix_server/pmi/line.hpp"
#include "shell/join/outer_job.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

uint32_t number_in(const Environment& environment, const char* name) {
    const auto number = parse_unsigned(lookup(environment, name).value_or(""));
    if (!number || *number > INT32_MAX)
        throw Error(fmt::format("{} is not a number", name));
    return *number;
}

class PmiJob final : public OuterJob {
public:
    explicit PmiJob(const Environment& environment)
        : socket_(static_cast<int>(number_in(environment, "PMI_FD"))),
          rank_(number_in(environment, "PMI_RANK")), size_(number_in(environment, "PMI_SIZE")) {
        ask("init pmi_version=1 pmi_subversion=1");
        space_ = ask("get_my_kvsname", "kvsname");
    }

    uint32_t size() override { return size_; }

    void share(const std::string& text) override {
        ask(fmt::format("put kvsname={} key=jobshell-{} value={}", space_, rank_, text));
        ask("barrier_in");
    }

    std::string text_of(uint32_t rank) override {
        return ask(fmt::format("get kvsname={} key=jobshell-{}", space_, rank), "value");
    }

    void leave() override { ask("finalize"); }

private:
    // Returns one field of the reply.
    std::string ask(const std::string& request, std::string_view field = "cmd") const {
        const std::string command = request.substr(0, request.find(' ')); // the rest may be secret
        if (const int error = write_all(socket_, "cmd=" + request + "\n"))
            throw system_error("cannot write to PMI_FD", error);
        const std::string line = read_line(socket_, pmi::max_line_size);
        const std::optional<pmi::Fields> reply = pmi::parse_line(line);
        if (!reply || !reply->contains(field) || (reply->contains("rc") && reply->at("rc") != "0"))
            throw Error("its PMI server did not serve " + command);
        const std::string_view value = reply->at(field);
        return std::string(value.substr(0, value.find(' ')));
    }

    int socket_;
    uint32_t rank_;
    uint32_t size_;
    std::string space_;
};

} // namespace

std::unique_ptr<OuterJob> enter_by_pmi(const Environment& environment) {
    return std::make_unique<PmiJob>(environment);
}

} // namespace jobshell
