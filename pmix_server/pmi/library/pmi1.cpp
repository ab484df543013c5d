// The interface of pmi.h.

#include "pmix_server/pmi/library/pmi2.hpp"
#include "pmix_server/pmi/library/session.hpp"
#include "pmix_server/pmi/line.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace jobshell::pmi::library {
namespace {

constexpr int longest_job_name = 256;
constexpr int longest_port_name = 256; // MPICH's MPI_MAX_PORT_NAME; PMI_Lookup_name gets no size

int give(int* result, size_t number) {
    if (result == nullptr)
        return invalid_argument;
    *result = static_cast<int>(number);
    return success;
}

int refuse(const std::string& call) {
    write_all(STDERR_FILENO, own_lines("libpmi does not serve " + call));
    return failure;
}

} // namespace

// PMI_keyval_t.
struct KeyValue {
    const char* key;
    const char* value;
};

extern "C" {

int PMI_Init(int* spawned) {
    return PMI2_Init(spawned, nullptr, nullptr, nullptr);
}

int PMI_Initialized(int* initialized) {
    return give(initialized, has_session() ? 1 : 0);
}

int PMI_Finalize() {
    return close_session();
}

int PMI_Abort(int status, const char* message) {
    abort_job(status, message);
}

int PMI_Get_size(int* size) {
    return own_number("size", size);
}

int PMI_Get_rank(int* rank) {
    return own_number("rank", rank);
}

int PMI_Get_appnum(int* appnum) {
    return own_number("appnum", appnum);
}

int PMI_Get_universe_size(int* size) {
    return PMI2_Info_GetJobAttrIntArray("universeSize", size, 1, nullptr, nullptr);
}

int PMI_Get_clique_size(int* size) {
    return PMI2_Info_GetSize(size);
}

int PMI_Get_clique_ranks(int* ranks, int size) {
    return PMI2_Info_GetNodeAttrIntArray("localRanks", ranks, size, nullptr, nullptr);
}

int PMI_Get_id(char* name, int size) {
    return PMI2_Job_GetId(name, size);
}

int PMI_Get_kvs_domain_id(char* name, int size) {
    return PMI2_Job_GetId(name, size);
}

int PMI_KVS_Get_my_name(char* name, int size) {
    return PMI2_Job_GetId(name, size);
}

int PMI_Get_id_length_max(int* length) {
    return give(length, longest_job_name);
}

int PMI_KVS_Get_name_length_max(int* length) {
    return give(length, longest_job_name);
}

int PMI_KVS_Get_key_length_max(int* length) {
    return give(length, max_key_size);
}

int PMI_KVS_Get_value_length_max(int* length) {
    return give(length, max_value_size);
}

int PMI_KVS_Put(const char* /*key_space*/, const char* key, const char* value) {
    return PMI2_KVS_Put(key, value);
}

// Each Put has reached the server already.
int PMI_KVS_Commit(const char* /*key_space*/) {
    return has_session() ? success : not_initialized;
}

int PMI_Barrier() {
    return PMI2_KVS_Fence();
}

int PMI_KVS_Get(const char* key_space, const char* key, char* value, int size) {
    return PMI2_KVS_Get(key_space, -1, key, value, size, nullptr);
}

int PMI_Publish_name(const char* name, const char* port) {
    return PMI2_Nameserv_publish(name, nullptr, port);
}

int PMI_Lookup_name(const char* name, char* port) {
    return PMI2_Nameserv_lookup(name, nullptr, port, longest_port_name);
}

int PMI_Unpublish_name(const char* name) {
    return PMI2_Nameserv_unpublish(name, nullptr);
}

int PMI_Spawn_multiple(int count, const char** names, const char*** arguments, const int* tasks,
                       const int* info_counts, const KeyValue** infos, int preput_count,
                       const KeyValue* preput, int* errors) {
    std::vector<Program> programs(count);
    for (int index = 0; index < count; ++index) {
        Program& program = programs[index] = {names[index], tasks[index]};
        const char** word = arguments != nullptr ? arguments[index] : nullptr;
        for (; word != nullptr && *word != nullptr; ++word)
            program.arguments.emplace_back(*word);
        for (int at = 0; info_counts != nullptr && at < info_counts[index]; ++at)
            program.info.emplace_back(infos[index][at].key, infos[index][at].value);
    }
    Pairs pairs;
    for (int index = 0; index < preput_count; ++index)
        pairs.emplace_back(preput[index].key, preput[index].value);
    std::string job;
    const int status = spawn(programs, pairs, job);
    if (errors != nullptr)
        std::fill_n(errors, count, status);
    return status;
}

// MPICH has dropped these from PMI-1, but a program that names one must still load.
#define REFUSED(call)                                                                              \
    int call() {                                                                                   \
        return refuse(#call);                                                                      \
    }
REFUSED(PMI_KVS_Create)
REFUSED(PMI_KVS_Destroy)
REFUSED(PMI_KVS_Iter_first)
REFUSED(PMI_KVS_Iter_next)
REFUSED(PMI_Parse_option)
REFUSED(PMI_Args_to_keyval)
REFUSED(PMI_Free_keyvals)
REFUSED(PMI_Get_options)
#undef REFUSED

} // extern "C"

} // namespace jobshell::pmi::library
