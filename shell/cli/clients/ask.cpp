#include "shell/cli/clients/ask.hpp"

#include "shell/cli/clients/batch_job.hpp"
#include "shell/cli/clients/connection.hpp"
#include "support/local_socket.hpp"

#include <fmt/core.h>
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
        if (Fd socket = greet_root(local_socket::connect_at_once(prefix + id)))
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

Error several_jobs(const std::map<std::string, Fd>& roots, const std::string& id_prefix) {
    std::string text = "you have several jobs on this machine; name one with --job:";
    for (const auto& [id, root] : roots) {
        const std::optional<Reply> reply = ask(root, Describe{}, seconds_to_describe);
        text += fmt::format("\n  {}{}  {}", id_prefix, id, reply ? reply->out : "does not answer");
    }
    return Error(text);
}

// With no `job_id`, there must be exactly one root. If there are more, they are listed with
// `id_prefix`.
std::optional<int> ask_roots(std::map<std::string, Fd>& roots, const std::string& job_id, View view,
                             const std::string& id_prefix) {
    if (roots.contains(job_id))
        std::erase_if(roots, [&](const auto& root) { return root.first != job_id; });
    if (job_id.empty() && roots.size() > 1)
        throw several_jobs(roots, id_prefix);
    std::string silent;
    for (const auto& [id, root] : roots) {
        std::optional<Reply> reply = ask(root, Describe{}, 2 * seconds_to_describe);
        if (reply && reply->status == 0)
            reply = ask(root, Inspect{job_id, view}, seconds_to_inspect);
        if (reply && reply->kind == Reply::Kind::done)
            return show_reply(*reply);
        if (!reply)
            silent = id;
    }
    if (!silent.empty())
        throw Error("the jobshell of job " + silent +
                    " does not answer: it is stopped, or has ended");
    return std::nullopt;
}

// Keeps the roots that run in the batch job.
void keep_roots_in(const std::string& batch_job, std::map<std::string, Fd>& roots) {
    std::erase_if(roots, [&](const auto& root) {
        return !runs_in_batch_job(local_socket::own_peer(root.second.get()).value_or(0), batch_job);
    });
}

} // namespace

// --job takes a job's own id, a Slurm job's, or both as SLURM_JOB/JOB.
int ask_about_job(const CommandLine& command) {
    const std::string& id = command.job_id;
    const size_t slash = id.find('/');
    const std::string batch_job = id.substr(0, slash);
    const std::string inner_job = slash != std::string::npos ? id.substr(slash + 1) : "";

    std::map<std::string, Fd> roots = connect_to_all_roots();
    const bool is_own_id = id.empty() || roots.contains(id);
    if (!is_own_id)
        keep_roots_in(batch_job, roots);
    if (const auto status = ask_roots(roots, is_own_id ? id : inner_job, command.view,
                                      is_own_id ? "" : batch_job + "/"))
        return *status;
    if (id.empty())
        throw Error("you have no job whose jobshell runs on this machine");
    roots = connect_to_all_roots(); // a spawned job or a pool's has no root of its own
    if (const auto status = ask_roots(roots, id, command.view, ""))
        return *status;
    roots.clear();
    ask_on_batch_host(batch_job, command);
    throw Error("you have no job " + printable(id) + " on this machine");
}

} // namespace jobshell::control
