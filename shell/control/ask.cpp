#include "shell/control/ask.hpp"

#include "shell/control/connection.hpp"

#include <sys/socket.h>

#include <map>

namespace jobshell::control {
namespace {

constexpr size_t largest_socket_list = 256 << 20;
constexpr time_t seconds_to_describe = 2;
constexpr time_t seconds_to_inspect = 30;

// By the id of the job or pool.
std::map<std::string, Fd> connect_to_all_roots() {
    const std::string prefix = socket_prefix();
    std::map<std::string, Fd> roots;
    for (const std::string& line : split(read_file("/proc/net/unix", largest_socket_list), '\n')) {
        const size_t at = line.find(" @" + prefix);
        const std::string id = at != std::string::npos ? line.substr(at + 2 + prefix.size()) : "";
        if (!parse_unsigned(id) || roots.contains(id))
            continue;
        if (Fd socket = connect_to_root(prefix + id))
            roots[id] = std::move(socket);
    }
    return roots;
}

std::optional<Reply> ask(const Fd& root, const Request& request, time_t seconds) {
    const timeval limit{seconds, 0};
    setsockopt(root.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    send_request(root.get(), request);
    return receive_reply(root.get());
}

Error several_jobs(const std::map<std::string, Fd>& roots) {
    std::string text = "you have several jobs on this machine; name one with --job:";
    for (const auto& [id, root] : roots) {
        const std::optional<Reply> reply = ask(root, Describe{}, seconds_to_describe);
        text += "\n  " + id + "  " + (reply ? reply->out : "does not answer");
    }
    return Error(text);
}

} // namespace

int ask_about_job(const CommandLine& command) {
    std::map<std::string, Fd> roots = connect_to_all_roots();
    if (roots.contains(command.job_id))
        std::erase_if(roots, [&](const auto& root) { return root.first != command.job_id; });
    if (command.job_id.empty() && roots.size() > 1)
        throw several_jobs(roots);
    std::string silent;
    for (const auto& [id, root] : roots) {
        std::optional<Reply> reply = ask(root, Describe{}, 2 * seconds_to_describe);
        if (reply && reply->status == 0)
            reply = ask(root, Inspect{command.job_id, command.action}, seconds_to_inspect);
        if (reply && reply->kind == Reply::Kind::done)
            return show_reply(*reply);
        if (!reply)
            silent = id;
    }
    if (!silent.empty())
        throw Error("the jobshell of job " + silent +
                    " does not answer: it is stopped, or has ended");
    throw Error(command.job_id.empty()
                    ? "you have no job whose jobshell runs on this machine"
                    : "you have no job " + printable(command.job_id) + " on this machine");
}

} // namespace jobshell::control
