// Structures are filled and freed by hand: PMIx's macros call different functions in each version,
// and one binary has to run on every launcher's library.
#include "channel.hpp"
#include "pmix_status.hpp"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace jobshell::probe {
namespace {

struct FreeValue {
    void operator()(pmix_value_t* value) const {
        if (value->type == PMIX_BYTE_OBJECT)
            std::free(value->data.bo.bytes);
        std::free(value);
    }
};

class PmixChannel : public Channel {
public:
    PmixChannel() {
        check(PMIx_Init(&self_, nullptr, 0), "PMIx_Init");
        peer_ = self_;
        size_ = fetch(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32;
        std::memcpy(collect_data_.key, PMIX_COLLECT_DATA, sizeof PMIX_COLLECT_DATA);
        collect_data_.value.type = PMIX_BOOL;
        collect_data_.value.data.flag = true;
    }

    const char* protocol() const override { return "PMIx"; }
    unsigned rank() const override { return self_.rank; }
    unsigned size() const override { return size_; }

    void fence() override { check(PMIx_Fence(nullptr, 0, nullptr, 0), "PMIx_Fence"); }
    void collect() override { check(PMIx_Fence(nullptr, 0, &collect_data_, 1), "PMIx_Fence"); }
    void finalize() override { check(PMIx_Finalize(nullptr, 0), "PMIx_Finalize"); }

    void publish(const std::string& key, std::string_view bytes) override {
        pmix_value_t value{};
        value.type = PMIX_BYTE_OBJECT;
        value.data.bo = {const_cast<char*>(bytes.data()), bytes.size()};
        check(PMIx_Put(PMIX_GLOBAL, key.c_str(), &value), "PMIx_Put");
        check(PMIx_Commit(), "PMIx_Commit");
    }

    void get(unsigned owner, const std::string& key, std::string& bytes) override {
        const auto value = fetch(owner, key.c_str(), PMIX_BYTE_OBJECT);
        bytes.assign(value->data.bo.bytes, value->data.bo.size);
    }

private:
    std::unique_ptr<pmix_value_t, FreeValue> fetch(pmix_rank_t owner, const char* key,
                                                   pmix_data_type_t type) {
        peer_.rank = owner;
        pmix_value_t* found = nullptr;
        check(PMIx_Get(&peer_, key, nullptr, 0, &found), "PMIx_Get");
        std::unique_ptr<pmix_value_t, FreeValue> value(found);
        if (value->type != type)
            throw std::runtime_error(std::string("PMIx_Get gave the wrong type for ") + key);
        return value;
    }

    pmix_proc_t self_{};
    pmix_proc_t peer_{};
    pmix_info_t collect_data_{};
    unsigned size_ = 0;
};

} // namespace

std::unique_ptr<Channel> open_pmix() {
    return std::make_unique<PmixChannel>();
}

} // namespace jobshell::probe
