#include "pmix_server/openpmix/info_list.hpp"

namespace jobshell::openpmix {

void InfoList::add(const char* key, KeyValue value) {
    add_borrowed(key, borrow_as_pmix(values_.emplace_back(std::move(value))));
}

void InfoList::add_array(const char* key, InfoList members) {
    InfoList& kept = members_.emplace_back(std::move(members));
    arrays_.push_back({PMIX_INFO, kept.size(), kept.data()});
    add_borrowed(key, {PMIX_DATA_ARRAY, {.darray = &arrays_.back()}});
}

void InfoList::add_borrowed(const char* key, const pmix_value_t& value) {
    pmix_info_t& info = infos_.emplace_back();
    std::string_view(key).copy(info.key, PMIX_MAX_KEYLEN);
    info.value = value;
}

} // namespace jobshell::openpmix
