#include "pmix_server/pmi/client.hpp"
#include "shell/root/join/outer_job.hpp"
#include "support/error.hpp"

namespace jobshell {
namespace {

class PmiJob final : public OuterJob {
public:
    uint32_t size() override { return size_; }

    void share(const std::string& text) override {
        client_.put(key_of(rank_), text);
        client_.barrier();
    }

    std::string text_of(uint32_t rank) override {
        if (std::optional<std::string> text = client_.get(key_of(rank)))
            return std::move(*text);
        throw Error("the PMI server has nothing from task " + std::to_string(rank));
    }

    void leave() override { client_.finalize(); }

private:
    static std::string key_of(uint32_t rank) { return "jobshell-" + std::to_string(rank); }

    int rank_ = pmi::number_in_variable("PMI_RANK");
    int size_ = pmi::number_in_variable("PMI_SIZE");
    pmi::Client client_{pmi::number_in_variable("PMI_FD"), rank_, pmi::Client::Version::one};
};

} // namespace

std::unique_ptr<OuterJob> enter_by_pmi() {
    return std::make_unique<PmiJob>();
}

} // namespace jobshell
