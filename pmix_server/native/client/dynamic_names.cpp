// Publish, Lookup and Unpublish.

#include "pmix_server/exchange/pmix_calls.hpp"
#include "pmix_server/native/client/dynamic_calls.hpp"
#include "pmix_server/native/client/served.hpp"

#include <algorithm>

namespace jobshell::native::served {
namespace {

request::Names publication_of(const Directives& infos) {
    std::optional<names::Publish> request = publish_request(infos);
    if (!request)
        throw Failure{PMIX_ERR_NOT_SUPPORTED};
    size_t size = 0;
    for (const pmix_info_t& info : infos.all())
        if (!is_directive(info))
            size += (request->values[std::string(checked_key(info.key))] = encode_value(info.value))
                        .size();
    require(!request->values.empty());
    require(size <= names::max_value_size, PMIX_ERR_OUT_OF_RESOURCE);
    return {std::move(*request)};
}

std::vector<std::string> keys_of(char** keys) {
    std::vector<std::string> list;
    for (char** key = keys; key != nullptr && *key != nullptr; ++key)
        list.emplace_back(checked_key(*key));
    return list;
}

request::Names lookup_of(std::vector<std::string> keys, const Directives& directives) {
    require(!keys.empty());
    return {lookup_request(std::move(keys), directives)};
}

std::vector<names::Found> found_in(const Reply& reply) {
    require(reply.status == PMIX_SUCCESS, reply.status);
    return wire::decode<std::vector<names::Found>>(reply.data);
}

void fill(pmix_pdata_t& entry, const names::Found& found) {
    entry.value = OwnedValue(found.value).release();
    entry.proc = make_proc(found.name_space, found.rank);
    entry.key[found.key.copy(entry.key, PMIX_MAX_KEYLEN)] = '\0';
}

} // namespace

pmix_status_t Publish(const pmix_info_t info[], size_t count) {
    return with_attachment([&](Attachment& self) {
        return self.channel.ask(publication_of({info, count}));
    });
}

pmix_status_t Publish_nb(const pmix_info_t info[], size_t count, pmix_op_cbfunc_t callback,
                         void* data) {
    return with_attachment([&](Attachment& self) {
        return call_later(self, publication_of({info, count}), callback, data);
    });
}

pmix_status_t Lookup(pmix_pdata_t entries[], size_t count, const pmix_info_t info[],
                     size_t info_count) {
    return with_attachment([&](Attachment& self) {
        require(entries != nullptr);
        std::vector<std::string> keys;
        for (pmix_pdata_t& entry : std::span(entries, count)) {
            keys.emplace_back(checked_key(entry.key));
            entry.value.type = PMIX_UNDEF;
        }
        // Values come back in the order of the requested keys.
        const auto all = found_in(self.channel.call(lookup_of(keys, {info, info_count})));
        auto found = all.begin();
        for (pmix_pdata_t& entry : std::span(entries, count))
            if (found != all.end() && found->key == entry.key)
                fill(entry, *found++);
        return all.size() == count ? PMIX_SUCCESS : PMIX_ERR_PARTIAL_SUCCESS;
    });
}

pmix_status_t Lookup_nb(char** keys, const pmix_info_t info[], size_t info_count,
                        pmix_lookup_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        require(callback != nullptr);
        const std::vector<std::string> list = keys_of(keys);
        const auto finish = [callback, data, asked = list.size()](const Reply& reply) {
            std::vector<pmix_pdata_t> entries;
            const pmix_status_t status = guarded([&] {
                for (const names::Found& found : found_in(reply))
                    fill(entries.emplace_back(), found);
                return entries.size() == asked ? PMIX_SUCCESS : PMIX_ERR_PARTIAL_SUCCESS;
            });
            callback(status, entries.data(), entries.size(), data);
            for (pmix_pdata_t& entry : entries)
                destruct_items(PMIX_VALUE, &entry.value, 1);
        };
        return call_later(self, lookup_of(list, {info, info_count}), finish);
    });
}

pmix_status_t Unpublish(char** keys, const pmix_info_t /*info*/[], size_t /*count*/) {
    return with_attachment([&](Attachment& self) {
        return self.channel.ask(request::Names{names::Unpublish{keys_of(keys)}});
    });
}

pmix_status_t Unpublish_nb(char** keys, const pmix_info_t /*info*/[], size_t /*count*/,
                           pmix_op_cbfunc_t callback, void* data) {
    return with_attachment([&](Attachment& self) {
        return call_later(self, request::Names{names::Unpublish{keys_of(keys)}}, callback, data);
    });
}

} // namespace jobshell::native::served
