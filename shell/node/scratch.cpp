#include "shell/node/scratch.hpp"

#include "support/error.hpp"

#include <sys/stat.h>

#include <filesystem>

namespace jobshell {
namespace {

bool needs_shm_dir(const JobPlan& plan) {
    for (const App& app : plan.apps)
        for (const Edit& edit : app.edits)
            if (edit.built_in && edit.value.find("{{shmdir}}") != std::string::npos)
                return true;
    return false;
}

// A scheduler often makes its TMPDIR on the first node only.
std::filesystem::path temporary_directory(const Environment& inherited) {
    const std::string stated = lookup(inherited, "TMPDIR").value_or("");
    std::error_code ignored;
    return std::filesystem::is_directory(stated, ignored) ? std::filesystem::absolute(stated)
                                                          : "/tmp";
}

} // namespace

Scratch::Scratch(const JobPlan& plan, const Environment& inherited) {
    const std::string name = "jobshell-" + plan.job_id + "-" + random_hex(8);
    tmp_dir = temporary_directory(inherited) / name;
    if (needs_shm_dir(plan))
        shm_dir = "/dev/shm/" + name;
}

void Scratch::create(Guardian& guardian) {
    const auto make = [&](const std::string& path) {
        guardian.remove_at_end(path + "/");
        return mkdir(path.c_str(), S_IRWXU) == 0;
    };
    if (!make(tmp_dir))
        throw system_error("cannot make the job's directory " + printable(tmp_dir, 4096));
    if (!shm_dir.empty() && !make(shm_dir))
        shm_dir = tmp_dir;
}

} // namespace jobshell
