#include "shell/node/output_files.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

namespace jobshell {

OutputFiles::OutputFiles(const Plan& plan, const std::vector<Rank>& ranks) {
    for (const Channel channel : {Channel::out, Channel::err}) {
        const std::string& pattern =
            channel == Channel::out ? plan.stdio.output_template : plan.stdio.error_template;
        if (pattern.empty() || pattern == "/dev/stdout" || pattern == "/dev/stderr") // the root's
            continue;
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
        throw Error(system_error("cannot write " + printable(file.path, 4096), error).what(),
                    exit_status::failure);
    }
}

} // namespace jobshell
