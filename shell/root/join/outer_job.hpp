#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace jobshell {

// The job of the launcher that started this jobshell, as one of its tasks sees it.
class OuterJob {
public:
    virtual ~OuterJob() = default;

    virtual uint32_t size() = 0;

    // Publishes this task's text, and waits until every task has.
    virtual void share(const std::string& text) = 0;
    virtual std::string text_of(uint32_t rank) = 0;
    virtual void leave() = 0;
};

std::unique_ptr<OuterJob> enter_by_pmi();
std::unique_ptr<OuterJob> enter_by_pmix();

} // namespace jobshell
