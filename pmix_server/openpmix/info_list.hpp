#pragma once

#include "pmix_server/exchange/reserved_keys.hpp"

#include <list>

namespace jobshell::openpmix {

// A pmix_info_t array that owns what it points to. OpenPMIx's own helpers for this differ between
// its versions.
class InfoList {
public:
    InfoList() = default;
    InfoList(const InfoList&) = delete;
    InfoList(InfoList&&) = default;
    InfoList& operator=(const InfoList&) = delete;

    void add(const char* key, KeyValue value);
    void add_array(const char* key, InfoList members);
    void add_borrowed(const char* key, const pmix_value_t& value);

    pmix_info_t* data() { return infos_.data(); }
    size_t size() const { return infos_.size(); }

private:
    std::vector<pmix_info_t> infos_;
    std::list<KeyValue> values_;
    std::list<InfoList> members_;
    std::list<pmix_data_array_t> arrays_;
};

} // namespace jobshell::openpmix
