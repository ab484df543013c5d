#include "shell/node/output_files.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace jobshell {
namespace {

const std::string& template_of(const Stdio& stdio, Channel channel) {
    return channel == Channel::out ? stdio.output_template : stdio.error_template;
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

OutputFiles::OutputFiles(const Plan& plan, const std::vector<Rank>& ranks) {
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
    std::error_code shows_in_open;
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), shows_in_open);
    Fd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
    struct stat identity {};
    if (!fd || fstat(fd.get(), &identity) != 0)
        throw system_error("cannot open " + printable(path, 4096));
    return files_
        .try_emplace({identity.st_dev, identity.st_ino},
                     File{path, std::move(fd), LineLabeller(labels)})
        .first->second;
}

void OutputFiles::write(const report::Output& output) {
    File& file = *targets_.at({output.rank, output.channel});
    std::string bytes;
    file.labeller.append(output, bytes);
    if (const int error = file.fd ? write_all(file.fd.get(), bytes) : 0) {
        file.fd.close();
        throw system_error("cannot write " + printable(file.path, 4096), error,
                           exit_status::failure);
    }
}

} // namespace jobshell
