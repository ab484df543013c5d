#pragma once

#include "pmix_server/exchange/reserved_keys.hpp"
#include "shells.hpp"

namespace jobshell::test {

// One rank of a job, in this process. Its values are strings.
class Task {
public:
    Task(Shells& shells, Rank rank, JobId job = 1) : self_(shells.attach(rank, job)) {}
    ~Task() { self_->detach(); }
    native::Attachment* operator->() const { return self_.get(); }

    // How get() shows a failure.
    static std::string failure(pmix_status_t status) { return "status " + std::to_string(status); }

    void commit(const std::string& key, const std::string& text,
                pmix_scope_t scope = PMIX_GLOBAL) const {
        self_->values.put(scope, key, borrow_as_pmix(text));
        self_->values.commit();
    }

    std::string get(Rank owner, const std::string& key, const Directives& directives = {nullptr, 0},
                    std::optional<Duration> timeout = {}) const {
        return get(make_proc(self_->values.job().name_space, owner), key, directives, timeout);
    }

    std::string get(const pmix_proc_t& proc, const std::string& key,
                    const Directives& directives = {nullptr, 0},
                    std::optional<Duration> timeout = {}) const {
        try {
            native::KeyValues::Lookup lookup = self_->values.find(&proc, key, directives);
            auto* request = std::get_if<native::request::Get>(&lookup);
            if (request == nullptr)
                return std::get<native::OwnedValue>(lookup).get()->data.string;
            request->timeout = timeout;
            const native::Reply reply = self_->channel.call(*request);
            return self_->values.find_fetched(*request, reply).get()->data.string;
        } catch (const native::Failure& error) {
            return failure(error.status);
        }
    }

    // Asks no shell.
    std::string get_here(Rank owner, const std::string& key) const {
        const pmix_info_t optional{PMIX_OPTIONAL, 0, {PMIX_BOOL, {.flag = true}}};
        return get(owner, key, {&optional, 1});
    }

    pmix_status_t fence(bool collect = false, std::optional<Duration> timeout = {}) const {
        return self_->fences.pass(self_->fences.take_ticket(), collect, timeout);
    }

    pmix_status_t fence_among(const RankSet& group, std::optional<Duration> timeout = {}) const {
        return self_->channel.ask(native::request::Fence{group, true, timeout});
    }

    pmix_proc_t proc(Rank rank) const { return make_proc(self_->values.job().name_space, rank); }

    native::Reply meet(Operation operation, const std::vector<pmix_proc_t>& procs,
                       const std::string& tag = {}) const {
        native::Jobs& jobs = self_->values.jobs();
        return self_->channel.call(jobs.collective(
            operation, jobs.resolve(procs.data(), procs.size()), {nullptr, 0}, tag));
    }

    pmix_status_t publish(const std::string& key, const std::string& text,
                          names::Persistence persistence = names::Persistence::tree,
                          names::Range range = names::Range::everywhere) const {
        names::Publish request{{}, range, persistence};
        request.values[key] = text;
        return self_->channel.ask(native::request::Names{request});
    }

    std::string look_up(const std::string& key, bool wait = false,
                        std::optional<Duration> timeout = {}) const {
        names::Lookup request{{}, wait ? 1U : 0U, timeout};
        request.keys.push_back(key);
        const native::Reply reply = self_->channel.call(native::request::Names{request});
        return reply.status == PMIX_SUCCESS
                   ? wire::decode<std::vector<names::Found>>(reply.data).at(0).value
                   : failure(reply.status);
    }

private:
    std::unique_ptr<native::Attachment> self_;
};

} // namespace jobshell::test
