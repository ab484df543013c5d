#include "pmix_server/pmi/library/session.hpp"

#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace jobshell::pmi::library {
namespace {

// A wrapper may have closed the socket of PMI_FD. The preload then unsets that variable.
Fd connect_to_port() {
    const char* text = std::getenv("PMI_PORT");
    const std::vector<std::string> parts = split(text != nullptr ? text : "", ':');
    sockaddr_in address{.sin_family = AF_INET};
    if (parts.size() != 2 || inet_pton(AF_INET, parts[0].c_str(), &address.sin_addr) != 1)
        throw Error("neither PMI_FD nor PMI_PORT names a PMI server");
    address.sin_port = htons(parse_unsigned(parts[1]).value_or(0));
    Fd port(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
    checked(connect(port.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
            "cannot connect to PMI_PORT");
    const int on = 1;
    setsockopt(port.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return port;
}

struct Session {
    Fd port = std::getenv("PMI_FD") == nullptr ? connect_to_port() : Fd();
    Client client{port ? port.get() : number_in_variable("PMI_FD"), number_in_variable("PMI_RANK"),
                  Client::Version::two};
};

std::mutex connection_mutex;
// The session is never destroyed, since an exit handler may call MPI_Finalize.
std::atomic<Session*> session = nullptr;

int reporting_errors(const std::function<int()>& call) {
    try {
        return call();
    } catch (const std::exception& error) {
        write_all(STDERR_FILENO, own_lines(std::string("libpmi: ") + error.what()));
        return failure;
    }
}

void add_table(Pairs& message, const std::string& count_name, const std::string& stem,
               const Pairs& table) {
    message.emplace_back(count_name, std::to_string(table.size()));
    for (size_t index = 0; index < table.size(); ++index) {
        message.emplace_back(stem + "key" + std::to_string(index), table[index].first);
        message.emplace_back(stem + "val" + std::to_string(index), table[index].second);
    }
}

} // namespace

int open_session() {
    const std::lock_guard lock(connection_mutex);
    return reporting_errors([] {
        if (session == nullptr)
            session = new Session;
        return success;
    });
}

int close_session() {
    return with_client([](const Client& client) {
        client.finalize();
        delete session.exchange(nullptr);
        return success;
    });
}

bool has_session() {
    return session != nullptr;
}

int with_client(const std::function<int(const Client&)>& call) {
    const std::lock_guard lock(connection_mutex);
    if (session == nullptr)
        return not_initialized;
    return reporting_errors([&] { return call(session.load()->client); });
}

int request(const char* command, const Pairs& pairs) {
    return with_client([&](const Client& client) {
        client.ask(command, pairs);
        return success;
    });
}

int look_up(const char* command, const Pairs& pairs, std::optional<std::string>& value) {
    return with_client([&](const Client& client) {
        value = client.find(command, pairs);
        return success;
    });
}

int own_number(const char* name, int* number) {
    return with_client([&](const Client& client) {
        if (number != nullptr)
            *number = std::stoi(field_of(client.init_reply(), name));
        return success;
    });
}

bool is_spawned() {
    return has_session() &&
           find_value(session.load()->client.init_reply(), "spawner-jobid") != nullptr;
}

// It takes no lock, as another thread may be waiting in a fence.
void abort_job(int status, const char* message) {
    const std::string text = message != nullptr ? message : "";
    std::ignore = std::fflush(nullptr);
    reporting_errors([&] {
        if (!has_session())
            throw Error("aborted: " + text);
        session.load()->client.send(
            "abort", {{"isworld", "TRUE"}, {"exitcode", std::to_string(status)}, {"msg", text}});
        return success;
    });
    _exit(status);
}

int copy_out(const std::string& text, char* buffer, int size) {
    if (buffer == nullptr)
        return invalid_argument;
    if (std::ssize(text) >= size)
        return too_short;
    buffer[text.copy(buffer, text.size())] = '\0';
    return success;
}

int spawn(const std::vector<Program>& programs, const Pairs& preput, std::string& job) {
    Pairs message{{"ncmds", std::to_string(programs.size())}};
    add_table(message, "preputcount", "pp", preput);
    for (const Program& program : programs) {
        message.emplace_back("subcmd", program.name);
        message.emplace_back("maxprocs", std::to_string(program.tasks));
        message.emplace_back("argc", std::to_string(program.arguments.size()));
        for (size_t index = 0; index < program.arguments.size(); ++index)
            message.emplace_back("argv" + std::to_string(index), program.arguments[index]);
        add_table(message, "infokeycount", "info", program.info);
    }
    return with_client([&](const Client& client) {
        job = field_of(client.ask("spawn", message), "jobid");
        return success;
    });
}

} // namespace jobshell::pmi::library
