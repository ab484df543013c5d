// The interface of pmi2.h.

#include "pmix_server/pmi/library/pmi2.hpp"

#include "pmix_server/pmi/library/session.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace jobshell::pmi::library {
namespace {

int get_text(const char* command, const Pairs& pairs, char* buffer, int size, int* found) {
    std::optional<std::string> value;
    const int status = look_up(command, pairs, value);
    if (found != nullptr)
        *found = value ? 1 : 0;
    return value ? copy_out(*value, buffer, size) : status;
}

int get_numbers(const char* command, const char* name, int* array, int size, int* count,
                int* found) {
    return with_client([&](const Client& client) {
        const auto value = client.find(command, {{"key", name}, {"wait", "FALSE"}});
        const std::vector<std::string> numbers = split(value.value_or(""), ',');
        if (std::ssize(numbers) > size)
            return too_short;
        std::ranges::transform(numbers, array,
                               [](const std::string& number) { return std::stoi(number); });
        if (count != nullptr)
            *count = static_cast<int>(numbers.size());
        if (found != nullptr)
            *found = value ? 1 : 0;
        return success;
    });
}

} // namespace

extern "C" {

int PMI2_Init(int* spawned, int* size, int* rank, int* appnum) {
    if (const int status = open_session())
        return status;
    if (spawned != nullptr)
        *spawned = is_spawned() ? 1 : 0;
    const bool is_complete = own_number("size", size) == success &&
                             own_number("rank", rank) == success &&
                             own_number("appnum", appnum) == success;
    return is_complete ? success : failure;
}

int PMI2_Initialized() {
    return has_session() ? 1 : 0;
}

int PMI2_Finalize() {
    return close_session();
}

int PMI2_Abort(int /*whole_job*/, const char* message) {
    abort_job(exit_status::failure, message);
}

int PMI2_Job_GetId(char* job, int size) {
    return with_client(
        [&](const Client& client) { return copy_out(client.key_space(), job, size); });
}

int PMI2_Job_GetRank(int* rank) {
    return own_number("rank", rank);
}

int PMI2_Job_Connect(const char* job, void* /*channel*/) {
    return request("job-connect", {{"jobid", job}});
}

int PMI2_Job_Disconnect(const char* job) {
    return request("job-disconnect", {{"jobid", job}});
}

int PMI2_Job_Spawn(int count, const char** names, const int* argument_counts,
                   const char*** arguments, const int* tasks, const int* info_counts,
                   const Info** infos, int preput_count, const Info** preput, char* job,
                   int job_size, int* errors) {
    std::vector<Program> programs(count);
    for (int index = 0; index < count; ++index) {
        Program& program = programs[index] = {names[index], tasks[index]};
        for (int at = 0; argument_counts != nullptr && at < argument_counts[index]; ++at)
            program.arguments.emplace_back(arguments[index][at]);
        for (int at = 0; info_counts != nullptr && at < info_counts[index]; ++at)
            program.info.emplace_back(infos[index][at].key, infos[index][at].value);
    }
    Pairs pairs;
    for (int index = 0; index < preput_count; ++index)
        pairs.emplace_back(preput[index]->key, preput[index]->value);
    std::string name;
    const int status = spawn(programs, pairs, name);
    if (errors != nullptr)
        std::fill_n(errors, count, status);
    return status == success && job != nullptr ? copy_out(name, job, job_size) : status;
}

int PMI2_KVS_Put(const char* key, const char* value) {
    return with_client([&](const Client& client) {
        client.put(key, value);
        return success;
    });
}

int PMI2_KVS_Fence() {
    return with_client([](const Client& client) {
        client.barrier();
        return success;
    });
}

// A job can read only its own key space. Cray MPICH passes a null for that.
int PMI2_KVS_Get(const char* /*job*/, int /*source*/, const char* key, char* value, int size,
                 int* length) {
    return with_client([&](const Client& client) -> int {
        const std::optional<std::string> text = client.get(key);
        if (!text)
            return failure;
        const int status = copy_out(*text, value, size);
        if (length != nullptr) // pmi2.h has it negative if the value does not fit
            *length = static_cast<int>(text->size()) * (status == success ? 1 : -1);
        return status;
    });
}

int PMI2_Info_GetSize(int* size) {
    return PMI2_Info_GetNodeAttrIntArray("localRanksCount", size, 1, nullptr, nullptr);
}

int PMI2_Info_PutNodeAttr(const char* name, const char* value) {
    return request("info-putnodeattr", {{"key", name}, {"value", value}});
}

int PMI2_Info_GetNodeAttr(const char* name, char* value, int size, int* found, int waits) {
    return get_text("info-getnodeattr", {{"key", name}, {"wait", waits != 0 ? "TRUE" : "FALSE"}},
                    value, size, found);
}

int PMI2_Info_GetNodeAttrIntArray(const char* name, int* array, int size, int* count, int* found) {
    return get_numbers("info-getnodeattr", name, array, size, count, found);
}

int PMI2_Info_GetJobAttr(const char* name, char* value, int size, int* found) {
    return get_text("info-getjobattr", {{"key", name}}, value, size, found);
}

int PMI2_Info_GetJobAttrIntArray(const char* name, int* array, int size, int* count, int* found) {
    return get_numbers("info-getjobattr", name, array, size, count, found);
}

int PMI2_Nameserv_publish(const char* name, const Info* /*info*/, const char* port) {
    return request("name-publish", {{"name", name}, {"port", port}, {"infokeycount", "0"}});
}

int PMI2_Nameserv_lookup(const char* name, const Info* /*info*/, char* port, int size) {
    return get_text("name-lookup", {{"name", name}, {"infokeycount", "0"}}, port, size, nullptr);
}

int PMI2_Nameserv_unpublish(const char* name, const Info* /*info*/) {
    return request("name-unpublish", {{"name", name}, {"infokeycount", "0"}});
}

int PMIX_Ring(const char* value, int* rank, int* ranks, char* left, char* right, int size) {
    const int status = with_client([&](const Client& client) {
        const Pairs reply =
            client.ask("ring", {{"ring-count", "1"}, {"ring-left", value}, {"ring-right", value}});
        *rank = std::stoi(field_of(reply, "ring-count"));
        return std::max(copy_out(field_of(reply, "ring-left"), left, size),
                        copy_out(field_of(reply, "ring-right"), right, size));
    });
    return status == success ? own_number("size", ranks) : status;
}

} // extern "C"

} // namespace jobshell::pmi::library
