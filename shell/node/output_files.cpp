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

// On another node, these two paths would be the starter's streams.
std::optional<Channel> console_stream(const Stdio& stdio, Channel channel) {
    const std::string& pattern = template_of(stdio, channel);
    if (pattern == "/dev/stdout")
        return Channel::out;
    if (pattern == "/dev/stderr")
        return Channel::err;
    return pattern.empty() ? std::optional(channel) : std::nullopt;
}

OutputFiles::OutputFiles(const JobPlan& plan, const std::vector<Rank>& ranks, Writer& writer)
    : writer_(writer) {
    for (const Channel channel : {Channel::out, Channel::err}) {
        if (console_stream(plan.stdio, channel))
            continue;
        const std::string& pattern = template_of(plan.stdio, channel);
        for (const Rank rank : ranks)
            targets_[{rank, channel}] =
                &open_file(fill_template(pattern, plan.facts_of(rank)), plan.stdio.label);
    }
}

OutputFiles::File& OutputFiles::open_file(const std::string& path, bool labels) {
    if (const auto known = files_.find(identity_of(path)); known != files_.end())
        return known->second;
    std::error_code shows_in_open;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), shows_in_open);
    Writer::Target& target = writer_.add_file(path, O_APPEND);
    return files_.try_emplace(identity_of(path), File{target, LineLabeller(labels)}).first->second;
}

void OutputFiles::write(const report::Output& output) {
    File& file = *targets_.at({output.rank, output.channel});
    writer_.queue(file.target, [&](std::string& queue) { file.labeller.append(output, queue); });
}

} // namespace jobshell
