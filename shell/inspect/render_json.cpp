#include "shell/inspect/render.hpp"

#include "support/json.hpp"

namespace jobshell::inspect {
namespace {

constexpr int format_version = 1;

Json number_or_null(uint64_t number) {
    return number == 0 ? Json() : Json(number);
}

std::string document(const Findings& findings, const JobNames& job, const char* key, Json items) {
    Json all;
    all["version"] = format_version;
    all["job"] = job.id;
    all[key] = std::move(items);
    Json& notes = all["notes"] = Json::array();
    for (const auto& [text, ranks] : findings.notes) {
        Json& note = notes.emplace_back();
        note["ranks"] = ranks.list();
        note["text"] = text;
    }
    return json_text(all) + "\n";
}

} // namespace

std::string stacks_json(const Findings& findings, const JobNames& job) {
    Json stacks = Json::array();
    for (const StackTree::Group& group : findings.stacks.groups()) {
        Json& stack = stacks.emplace_back();
        stack["ranks"] = group.ranks.list();
        Json functions;
        Json locations;
        for (const Frame& frame : group.stack) {
            if (frame.kind != Frame::Kind::call) {
                stack[frame.kind == Frame::Kind::thread ? "thread" : "process"] = frame.function;
                continue;
            }
            functions.push_back(frame.function);
            Json& location = locations.emplace_back();
            location["library"] = text_or_null(frame.library);
            location["file"] = text_or_null(frame.file);
            location["line"] = number_or_null(frame.line);
            if (frame.last_line > frame.line)
                location["last_line"] = frame.last_line;
        }
        stack["frames"] = std::move(functions);
        stack["locations"] = std::move(locations);
    }
    return document(findings, job, "stacks", std::move(stacks));
}

std::string status_json(const Findings& findings, const JobNames& job) {
    Json ranks = Json::array();
    for (const RankStatus& status : statuses_in_order(findings)) {
        Json& rank = ranks.emplace_back();
        rank["rank"] = status.rank;
        rank["host"] = job.host_of(status.rank);
        rank["pid"] = number_or_null(status.pid);
        rank["task_pid"] = number_or_null(status.task_pid);
        rank["state"] = status.state;
        rank["cpu_percent"] = status.cpu_percent;
        rank["cpu_seconds"] = static_cast<double>(status.cpu_milliseconds) / 1000;
        rank["memory_bytes"] = status.memory_bytes;
        rank["waits_in"] = text_or_null(status.waits_in);
    }
    return document(findings, job, "ranks", std::move(ranks));
}

} // namespace jobshell::inspect
