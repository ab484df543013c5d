#include "pmix_server/openpmix/info_list.hpp"
#include "pmix_server/openpmix/library.hpp"
#include "shell/root/join/outer_job.hpp"
#include "support/error.hpp"
#include "support/installation.hpp"

namespace jobshell {
namespace {

constexpr const char* key = "jobshell.join";

class PmixJob final : public OuterJob {
public:
    PmixJob() { OPENPMIX_CALL(library_, PMIx_Init, &self_, nullptr, 0); }

    uint32_t size() override {
        return get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32).data.uint32;
    }

    void share(const std::string& text) override {
        const KeyValue kept = text;
        pmix_value_t value = borrow_as_pmix(kept);
        openpmix::InfoList collect;
        collect.add(PMIX_COLLECT_DATA, true);
        OPENPMIX_CALL(library_, PMIx_Put, PMIX_GLOBAL, key, &value);
        library_.check(OPENPMIX_FUNCTION(library_, PMIx_Commit)(), "PMIx_Commit");
        OPENPMIX_CALL(library_, PMIx_Fence, nullptr, 0, collect.data(), collect.size());
    }

    std::string text_of(uint32_t rank) override { return get(rank, key, PMIX_STRING).data.string; }

    void leave() override { OPENPMIX_CALL(library_, PMIx_Finalize, nullptr, 0); }

private:
    // The value is not freed, since this runs in a process that is about to end.
    const pmix_value_t& get(pmix_rank_t rank, const char* name, pmix_data_type_t type) const {
        pmix_proc_t owner = self_;
        owner.rank = rank;
        pmix_value_t* value = nullptr;
        OPENPMIX_CALL(library_, PMIx_Get, &owner, name, nullptr, 0, &value);
        if (value->type != type)
            throw Error(std::string("its PMIx server gave ") + name + " the wrong type");
        return *value;
    }

    openpmix::Library library_{installation::openpmix_library()};
    pmix_proc_t self_{};
};

} // namespace

std::unique_ptr<OuterJob> enter_by_pmix() {
    return std::make_unique<PmixJob>();
}

} // namespace jobshell
