#include "shell/node/output_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace jobshell {
namespace {

const std::string& template_of(const Stdio& stdio, Channel channel) {
    return channel == Channel::out ? stdio.output_template : stdio.error_template;
}

std::pair<dev_t, ino_t> identity_of(const std::string& path) {
    struct stat status {};
    stat(path.c_str(), &status);
    return {status.st_dev, status.st_ino};
}

} // namespace

// On another node, these paths would be the starter's streams.
std::optional<Channel> console_stream(const Stdio& stdio, Channel channel) {
    const std::string& pattern = template_of(stdio, channel);
    if (pattern == "/dev/stdout" || pattern == "/dev/fd/1" || pattern == "/proc/self/fd/1")
        return Channel::out;
    if (pattern == "/dev/stderr" || pattern == "/dev/fd/2" || pattern == "/proc/self/fd/2")
        return Channel::err;
    return pattern.empty() ? std::optional(channel) : std::nullopt;
}

OpenedOutput open_output_files(const JobSpec& job, const TaskSetup& tasks) {
    OpenedOutput opened;
    std::map<std::pair<dev_t, ino_t>, size_t> index_of;
    const auto open_once = [&](const std::string& path) {
        if (const auto known = index_of.find(identity_of(path)); known != index_of.end())
            return known->second;
        std::error_code shows_in_open;
        std::filesystem::create_directories(std::filesystem::path(path).parent_path(),
                                            shows_in_open);
        const bool appends = job.spawn_number > 0 || job.plan.stdio.appends;
        opened.files.push_back(Writer::open_file(path, appends ? O_APPEND : O_APPEND | O_TRUNC));
        return index_of[identity_of(path)] = opened.files.size() - 1;
    };
    for (const Channel channel : {Channel::out, Channel::err}) {
        if (console_stream(job.plan.stdio, channel))
            continue;
        for (const Rank rank : tasks.ranks()) {
            const TaskFacts facts = tasks.facts_of(rank);
            const size_t file =
                open_once(fill_template(template_of(job.plan.stdio, channel), facts));
            opened.uses[{rank, channel}] = {file, label_of(job, facts, channel)};
        }
    }
    return opened;
}

OutputFiles::OutputFiles(const Stdio& stdio, OpenedOutput opened, Writer& writer)
    : writer_(writer), uses_(std::move(opened.uses)) {
    for (Writer::File& file : opened.files)
        files_.push_back({writer.add_file(std::move(file)), LineLabeller(stdio)});
}

void OutputFiles::write(const report::Output& output) {
    const OpenedOutput::Use& use = uses_.at({output.rank, output.channel});
    File& file = files_[use.file];
    writer_.queue(file.target, [&](std::string& queue) {
        file.labeller.append(no_job, output, use.label, queue);
    });
}

} // namespace jobshell
