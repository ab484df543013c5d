#include "shell/root/join/join.hpp"

#include "shell/root/join/outer_job.hpp"
#include "shell/schedulers/starter.hpp"
#include "support/wire.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <set>

namespace jobshell {
namespace {

constexpr char separator = '/';
constexpr size_t most_bytes_of_texts = 64 << 20;

using Texts = std::vector<std::string>;
using Outcome = std::variant<std::string, Texts>; // why it failed, or what was read

// The root reads everyone's text, and the others only the root's.
Outcome exchange_texts(const Environment& environment, bool is_root, const std::string& own) {
    try {
        const auto job = environment.contains("PMI_FD") ? enter_by_pmi() : enter_by_pmix();
        job->share(own);
        Texts texts(is_root ? job->size() : 1);
        for (uint32_t rank = 0; rank < texts.size(); ++rank)
            texts[rank] = job->text_of(rank);
        job->leave();
        return texts;
    } catch (const std::exception& error) {
        return error.what();
    }
}

// In a process of its own, since OpenPMIx cannot be a client and then a server in one, and since a
// process can be given a time limit.
Outcome in_child_process(Duration limit, const std::function<Outcome()>& work) {
    Pipe pipe = make_pipe();
    const pid_t child = checked(fork(), "cannot start a process");
    if (child == 0)
        _exit(write_all(pipe.write_end.get(), wire::encode(work())));
    pipe.write_end.close();
    pollfd readable{pipe.read_end.get(), POLLIN, 0};
    const bool is_late =
        poll(&readable, 1, static_cast<int>(std::min<int64_t>(limit.count(), INT32_MAX))) == 0;
    if (is_late)
        kill(child, SIGKILL);
    const std::string bytes =
        read_to_end(pipe.read_end.get(), most_bytes_of_texts, "the shells' names");
    waitpid(child, nullptr, 0);
    if (is_late)
        return "not all of its tasks came within " + duration_text(limit) + " (-o connect-timeout)";
    return bytes.empty() ? "its client library crashed" : wire::decode<Outcome>(bytes);
}

std::vector<std::string> hosts_in(const Texts& texts) {
    std::vector<std::string> hosts;
    std::set<std::string> seen;
    for (const std::string& text : texts) {
        hosts.push_back(text.substr(0, text.find(separator)));
        if (!seen.insert(hosts.back()).second)
            throw Error("--join needs one jobshell on each node, and " + printable(hosts.back()) +
                        " has more; give the task count to jobshell, not to the outer launcher");
    }
    return hosts;
}

} // namespace

std::variant<JoinedAsRoot, RootContact> meet_other_shells(const Environment& environment,
                                                          const Options& options) {
    const auto rank =
        lookup(environment, environment.contains("PMI_FD") ? "PMI_RANK" : "PMIX_RANK");
    if (!rank)
        throw Error("--join needs an outer launcher that offers PMI-1 or PMIx, such as srun "
                    "--mpi=pmi2, mpiexec or jsrun");
    const std::string host = own_host_name(environment);
    std::optional<RootPort> port;
    std::string own = host;
    std::exception_ptr failure; // rethrown later, or the other shells would wait for the root
    try {
        if (*rank == "0") {
            const RootContact& contact =
                port.emplace(options.iface, options.ports, options.connect_timeout).contact;
            own += separator + contact.root.text() + separator + contact.secret;
        }
    } catch (const Error&) {
        failure = std::current_exception();
    }

    const Outcome outcome = in_child_process(options.connect_timeout, [&] {
        return exchange_texts(environment, port.has_value(), own);
    });
    if (failure)
        std::rethrow_exception(failure);
    if (const auto* why = std::get_if<std::string>(&outcome))
        throw Error("--join cannot use the outer launcher: " + *why);
    const auto& texts = std::get<Texts>(outcome);
    if (port)
        return JoinedAsRoot{std::move(*port), hosts_in(texts)};
    const std::vector<std::string> parts = split(texts.at(0), separator);
    if (parts.size() != 3)
        throw Error("the jobshell on " + printable(texts[0]) + " could not start the job");
    return RootContact{Endpoint::parse(parts.at(1)), parts.at(2), host, options.connect_timeout};
}

} // namespace jobshell
