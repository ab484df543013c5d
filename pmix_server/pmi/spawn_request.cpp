#include "pmix_server/pmi/spawn_request.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <utility>

namespace jobshell::pmi {
namespace {

// What the two versions call the parts of a request. A list's keys end in an index.
struct Spelling {
    std::string program;
    std::string tasks;
    std::string argument;
    std::string info_key;
    std::string info_value;
    std::string preput_key;
    std::string preput_value;
};

std::vector<std::string> list_of(const Pairs& pairs, const std::string& stem) {
    std::map<uint64_t, std::string> by_index;
    for (const auto& [key, value] : pairs)
        if (key.starts_with(stem))
            if (const auto index = parse_unsigned(std::string_view(key).substr(stem.size())))
                by_index[*index] = value;
    std::vector<std::string> values;
    values.reserve(by_index.size());
    for (auto& [index, value] : by_index)
        values.push_back(std::move(value));
    return values;
}

std::map<std::string, std::string> table_of(const Pairs& pairs, const std::string& key_stem,
                                            const std::string& value_stem) {
    const std::vector<std::string> keys = list_of(pairs, key_stem);
    const std::vector<std::string> values = list_of(pairs, value_stem);
    std::map<std::string, std::string> table;
    for (size_t index = 0; index < std::min(keys.size(), values.size()); ++index)
        table[keys[index]] = values[index];
    return table;
}

// Hydra's info keys, plus Open MPI's where Hydra has none. The MPI standard says to ignore other
// keys.
void apply_info(const std::string& key, const std::string& value, SpawnRequest& request) {
    SpawnRequest::App& app = request.apps.back();
    const std::map<std::string_view, std::string*> texts{
        {"wdir", &app.directory},      {"path", &app.path},          {"host", &app.hosts},
        {"hosts", &app.hosts},         {"hostfile", &app.host_file}, {"map_by", &request.map_by},
        {"rank_by", &request.rank_by}, {"bind_to", &request.bind_to}};
    if (const auto text = texts.find(key); text != texts.end())
        *text->second = value;
    else if (key == "env")
        for (const std::string& assignment : split(value, '\n'))
            if (const size_t equals = assignment.find('='); equals != std::string::npos)
                app.variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
}

bool add_program(const Pairs& pairs, const Spelling& spelling, SpawnRequest& request) {
    const std::string* program = find_value(pairs, spelling.program);
    const std::string* count = find_value(pairs, spelling.tasks);
    const auto tasks = parse_unsigned(count != nullptr ? *count : "");
    if (program == nullptr || !tasks || *tasks > UINT32_MAX)
        return false;
    SpawnRequest::App& app = request.apps.emplace_back();
    app.argv = list_of(pairs, spelling.argument);
    app.argv.insert(app.argv.begin(), *program);
    app.tasks = *tasks;
    for (const auto& [key, value] : table_of(pairs, spelling.info_key, spelling.info_value))
        apply_info(key, value, request);
    return true;
}

std::optional<SpawnRequest> request_from(const std::vector<Pairs>& programs,
                                         const Spelling& spelling) {
    SpawnRequest request;
    for (const Pairs& program : programs) {
        request.preput.merge(table_of(program, spelling.preput_key, spelling.preput_value));
        if (!add_program(program, spelling, request))
            return std::nullopt;
    }
    return request;
}

bool is_version1_key(std::string_view key) {
    constexpr std::string_view stems[] = {"nprocs",      "execname", "totspawns",  "spawnssofar",
                                          "argcnt",      "arg",      "preput_num", "preput_key_",
                                          "preput_val_", "info_num", "info_key_",  "info_val_"};
    return std::ranges::count(stems, key.substr(0, key.find_last_not_of("0123456789") + 1)) > 0;
}

} // namespace

bool SpawnLines::add(std::string_view line) {
    size_ += line.size() + 1;
    if (!std::exchange(within_program_, true)) {
        programs_.emplace_back();
        return false;
    }
    Pairs& program = programs_.back();
    if (line == "endcmd") {
        within_program_ = false;
        const std::string* total = find_value(program, "totspawns");
        return programs_.size() >= parse_unsigned(total != nullptr ? *total : "").value_or(0);
    }
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos && is_version1_key(line.substr(0, equals)))
        program.emplace_back(line.substr(0, equals), line.substr(equals + 1));
    else if (!program.empty()) // clients send a newline in a value as it is
        program.back().second.append("\n").append(line);
    return false;
}

std::optional<SpawnRequest> SpawnLines::request() const {
    return request_from(programs_, {"execname", "nprocs", "arg", "info_key_", "info_val_",
                                    "preput_key_", "preput_val_"});
}

std::optional<SpawnRequest> parse_spawn(const Pairs& message) {
    std::vector<Pairs> programs(1); // the first also gets the pairs that precede it
    bool has_program = false;
    for (const auto& pair : message) {
        if (pair.first == "subcmd" && std::exchange(has_program, true))
            programs.emplace_back();
        programs.back().push_back(pair);
    }
    return request_from(programs,
                        {"subcmd", "maxprocs", "argv", "infokey", "infoval", "ppkey", "ppval"});
}

} // namespace jobshell::pmi
