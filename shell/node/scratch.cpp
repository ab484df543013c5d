#include "shell/node/scratch.hpp"

#include "support/error.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <fmt/core.h>

namespace jobshell {
namespace {

bool needs_shm_dir(const JobPlan& plan) {
    if (plan.front_ends.pmi) // for the topology's file
        return true;
    for (const App& app : plan.apps)
        for (const Edit& edit : app.edits)
            if (edit.built_in && edit.value.find("{{shmdir}}") != std::string::npos)
                return true;
    return false;
}

} // namespace

Scratch::Scratch(const JobPlan& plan, const Environment& inherited, const std::string& shells_tag) {
    const std::string name = "jobshell-" + plan.job_id + "-" + shells_tag;
    const std::string stated = lookup(inherited, "TMPDIR").value_or("");
    fallback_dir_ = "/tmp/" + name;
    tmp_dir = stated.empty() ? fallback_dir_ : (std::filesystem::absolute(stated) / name).string();
    if (needs_shm_dir(plan))
        shm_dir = "/dev/shm/" + name;
}

std::set<Leftover> Scratch::leftovers() const {
    std::set<Leftover> all;
    for (const std::string& directory : {tmp_dir, fallback_dir_}) {
        all.insert({Leftover::Kind::directory, directory});
        all.insert({Leftover::Kind::processes, mark_prefix + directory});
    }
    if (!shm_dir.empty())
        all.insert({Leftover::Kind::directory, shm_dir});
    return all;
}

void Scratch::create() {
    std::error_code ignored;
    if (!std::filesystem::is_directory(std::filesystem::path(tmp_dir).parent_path(), ignored))
        tmp_dir = fallback_dir_;
    fallback_dir_ = tmp_dir;
    if (mkdir(tmp_dir.c_str(), S_IRWXU) != 0)
        throw system_error("cannot make the job's directory " + printable(tmp_dir, 4096));
    if (!shm_dir.empty() && mkdir(shm_dir.c_str(), S_IRWXU) != 0)
        shm_dir = tmp_dir;
}

std::string scratch_tag(const TreePlan& plan, uint32_t vertex) {
    return fmt::format("{:08x}",
                       std::hash<std::string>()(std::to_string(vertex) + plan.scratch_key) >> 32);
}

void remove_scratch_of(const std::vector<std::string>& tags) {
    std::set<Leftover> found;
    for (const std::string& parent : {lookup(own_environment(), "TMPDIR").value_or(""),
                                      std::string("/tmp"), std::string("/dev/shm")}) {
        std::error_code absent;
        for (const auto& entry : std::filesystem::directory_iterator(parent, absent)) {
            const std::string name = entry.path().filename();
            if (name.starts_with("jobshell-") &&
                std::ranges::count(tags, name.substr(name.rfind('-') + 1)) > 0)
                found.insert({Leftover::Kind::directory, entry.path()});
        }
    }
    remove_files(found);
}

} // namespace jobshell
