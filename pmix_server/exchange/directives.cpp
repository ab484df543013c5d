#include "pmix_server/exchange/directives.hpp"

#include <cstring>

namespace jobshell {

Directives::Directives(const pmix_value_t& value) {
    const pmix_data_array_t* array = value.type == PMIX_DATA_ARRAY ? value.data.darray : nullptr;
    if (array != nullptr && array->type == PMIX_INFO && array->array != nullptr)
        infos_ = {static_cast<const pmix_info_t*>(array->array), array->size};
}

const pmix_value_t* Directives::find(const char* key) const {
    for (const pmix_info_t& info : infos_)
        if (std::strncmp(info.key, key, sizeof info.key) == 0)
            return &info.value;
    return nullptr;
}

bool Directives::flag(const char* key) const {
    const pmix_value_t* value = find(key);
    return value != nullptr &&
           (value->type == PMIX_UNDEF || (value->type == PMIX_BOOL && value->data.flag));
}

std::optional<int64_t> Directives::number(const char* key) const {
    const pmix_value_t* value = find(key);
    switch (value == nullptr ? PMIX_UNDEF : value->type) {
    case PMIX_UINT8:
    case PMIX_PERSIST:
    case PMIX_DATA_RANGE:
        return value->data.uint8;
    case PMIX_UINT16:
        return value->data.uint16;
    case PMIX_INT:
    case PMIX_INT32:
    case PMIX_STATUS:
        return value->data.int32;
    case PMIX_UINT:
    case PMIX_UINT32:
        return value->data.uint32;
    case PMIX_INT64:
    case PMIX_UINT64:
    case PMIX_SIZE:
        return value->data.int64;
    default:
        return std::nullopt;
    }
}

std::optional<std::string> Directives::text(const char* key) const {
    const pmix_value_t* value = find(key);
    if (value == nullptr || value->type != PMIX_STRING || value->data.string == nullptr)
        return std::nullopt;
    return value->data.string;
}

std::optional<Duration> Directives::timeout() const {
    const int64_t seconds = std::min<int64_t>(number(PMIX_TIMEOUT).value_or(0), INT32_MAX);
    return seconds > 0 ? std::optional<Duration>(std::chrono::seconds(seconds)) : std::nullopt;
}

std::vector<std::string> Directives::absolute_paths(const char* key) const {
    std::vector<std::string> paths = split(text(key).value_or(""), ',');
    std::erase_if(paths, [](const std::string& path) {
        return !path.starts_with('/') || path.find_first_not_of('/') == std::string::npos;
    });
    return paths;
}

std::vector<std::string> Directives::files_to_remove() const {
    std::vector<std::string> paths = absolute_paths(PMIX_REGISTER_CLEANUP);
    std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
    return paths;
}

std::vector<std::string> Directives::trees_to_remove() const {
    // Directories are only removed whole, so ignore a request to keep part of one.
    const bool whole = flag(PMIX_CLEANUP_RECURSIVE) && !flag(PMIX_CLEANUP_EMPTY) &&
                       !flag(PMIX_CLEANUP_LEAVE_TOPDIR) && !find(PMIX_CLEANUP_IGNORE);
    return whole ? absolute_paths(PMIX_REGISTER_CLEANUP_DIR) : std::vector<std::string>();
}

std::optional<RankSet> ranks_named(const pmix_proc_t* procs, size_t count,
                                   const std::string& name_space, uint32_t job_size) {
    bool everyone = procs == nullptr || count == 0;
    std::vector<Rank> ranks;
    for (const pmix_proc_t& proc : std::span(procs, everyone ? 0 : count)) {
        if (name_space != proc.nspace || (proc.rank >= job_size && proc.rank != PMIX_RANK_WILDCARD))
            return std::nullopt;
        if (proc.rank == PMIX_RANK_WILDCARD)
            everyone = true;
        else
            ranks.push_back(proc.rank);
    }
    return everyone ? RankSet::range(0, job_size) : RankSet(std::move(ranks));
}

pmix_proc_t make_proc(const std::string& name_space, Rank rank) {
    pmix_proc_t proc{{}, rank};
    name_space.copy(proc.nspace, PMIX_MAX_NSLEN);
    return proc;
}

} // namespace jobshell
