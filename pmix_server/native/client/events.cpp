#include "pmix_server/native/client/events.hpp"

#include "pmix_server/native/client/codec.hpp"

#include <algorithm>

namespace jobshell::native {
namespace {

constexpr size_t most_unhandled_events = 4096;

int category_of(size_t code_count, const Directives& directives) {
    if (directives.flag(PMIX_EVENT_HDLR_FIRST))
        return 0;
    if (directives.flag(PMIX_EVENT_HDLR_LAST))
        return 4;
    return code_count == 0 ? 3 : code_count == 1 ? 1 : 2;
}

void append_copies(std::vector<pmix_info_t>& infos, std::span<const pmix_info_t> originals) {
    for (const pmix_info_t& original : originals) {
        pmix_info_t copy{};
        copy_items(PMIX_INFO, &copy, &original, 1);
        infos.push_back(copy);
    }
}

} // namespace

// One event on its way through the handlers.
struct Events::Chain {
    Events* events;
    pmix_status_t code;
    pmix_proc_t source;
    std::function<void()> done;
    std::deque<size_t> references; // of the handlers yet to be called
    std::vector<pmix_info_t> infos;
    std::vector<pmix_info_t> results;
    std::vector<pmix_info_t> shown; // `infos`, and the current handler's object
    std::shared_ptr<Chain> self;    // keeps the chain alive while a handler runs

    ~Chain() { // NOLINT(bugprone-exception-escape): these were copied, so their types are known
        destruct_items(PMIX_INFO, infos.data(), infos.size());
        destruct_items(PMIX_INFO, results.data(), results.size());
    }

    static void handled(pmix_status_t status, pmix_info_t* new_results, size_t count,
                        pmix_op_cbfunc_t release, void* release_data, void* data) {
        auto chain = std::move(static_cast<Chain*>(data)->self);
        try {
            append_copies(chain->results, Directives(new_results, count).all());
            if (status == PMIX_EVENT_ACTION_COMPLETE)
                chain->references.clear();
            chain->events->advance(chain);
        } catch (const Failure&) { // a result of a type that cannot be copied ends the chain
            chain->done();
        }
        if (release != nullptr)
            release(PMIX_SUCCESS, release_data);
    }
};

size_t Events::add(std::vector<pmix_status_t> codes, const Directives& directives,
                   pmix_notification_fn_t function) {
    const std::lock_guard lock(mutex_);
    Handler handler{next_reference_++, category_of(codes.size(), directives), std::move(codes),
                    directives.text(PMIX_EVENT_HDLR_NAME).value_or(""), function};
    if (const pmix_value_t* object = directives.find(PMIX_EVENT_RETURN_OBJECT))
        handler.returned_object = object->data.ptr;

    const bool at_end = directives.flag(PMIX_EVENT_HDLR_APPEND) ||
                        directives.flag(PMIX_EVENT_HDLR_LAST_IN_CATEGORY);
    auto place = std::find_if(handlers_.begin(), handlers_.end(), [&](const Handler& other) {
        return other.category >= handler.category + (at_end ? 1 : 0);
    });
    const auto before = directives.text(PMIX_EVENT_HDLR_BEFORE);
    if (const auto neighbour = before ? before : directives.text(PMIX_EVENT_HDLR_AFTER)) {
        place = std::find_if(handlers_.begin(), handlers_.end(), [&](const Handler& other) {
            return other.name == *neighbour && other.category == handler.category;
        });
        require(place != handlers_.end(), PMIX_ERR_EVENT_REGISTRATION);
        place += before ? 0 : 1;
    }
    return handlers_.insert(place, std::move(handler))->reference;
}

bool Events::remove(size_t reference) {
    const std::lock_guard lock(mutex_);
    return std::erase_if(handlers_, [&](const Handler& handler) {
               return handler.reference == reference;
           }) > 0;
}

void Events::notify(pmix_status_t code, const pmix_proc_t& source, const Directives& directives,
                    std::function<void()> done) {
    auto chain = std::make_shared<Chain>();
    chain->events = this;
    chain->code = code;
    chain->source = source;
    chain->done = std::move(done);
    append_copies(chain->infos, directives.all());
    chain->references = handlers_for(code, directives);
    advance(std::move(chain));
}

std::deque<size_t> Events::handlers_for(pmix_status_t code, const Directives& directives) {
    std::deque<size_t> references;
    const std::lock_guard lock(mutex_);
    for (const Handler& handler : handlers_)
        if (handler.codes.empty()
                ? !directives.flag(PMIX_EVENT_NON_DEFAULT)
                : std::count(handler.codes.begin(), handler.codes.end(), code) > 0)
            references.push_back(handler.reference);
    return references;
}

void Events::receive(PmixEvent event) {
    callbacks_.post([this, kept = std::move(event)] {
        pmix_proc_t source = make_proc(kept.source_name_space, kept.source_rank);
        const pmix_info_t death{PMIX_EVENT_AFFECTED_PROC, 0, {PMIX_PROC, {.proc = &source}}};
        std::optional<OwnedValue> infos;
        const Directives directives = kept.infos.empty()
                                          ? Directives(&death, 1)
                                          : Directives(*infos.emplace(kept.infos).get());
        if (!handlers_for(kept.code, directives).empty())
            notify(kept.code, source, directives, [] {});
        else if (unhandled_.size() < most_unhandled_events)
            unhandled_.push_back(kept);
    });
}

void Events::replay() {
    callbacks_.post([this] {
        for (PmixEvent& event : std::exchange(unhandled_, {}))
            receive(std::move(event));
    });
}

void Events::advance(std::shared_ptr<Chain> chain) {
    callbacks_.post([this, chain = std::move(chain)] {
        if (chain->references.empty())
            return chain->done();
        const size_t reference = chain->references.front();
        chain->references.pop_front();
        std::unique_lock lock(mutex_);
        const auto found = std::find_if(handlers_.begin(), handlers_.end(),
                                        [&](const Handler& h) { return h.reference == reference; });
        if (found == handlers_.end())
            return advance(chain);
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it outlives the lock
        const Handler handler = *found;
        lock.unlock();

        chain->shown = chain->infos;
        if (handler.returned_object)
            chain->shown.push_back(
                {PMIX_EVENT_RETURN_OBJECT, 0, {PMIX_POINTER, {.ptr = *handler.returned_object}}});
        chain->self = chain;
        handler.function(reference, chain->code, &chain->source, chain->shown.data(),
                         chain->shown.size(), chain->results.data(), chain->results.size(),
                         Chain::handled, chain.get());
    });
}

} // namespace jobshell::native
