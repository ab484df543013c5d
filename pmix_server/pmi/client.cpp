#include "pmix_server/pmi/client.hpp"

#include "pmix_server/pmi/line.hpp"
#include "support/error.hpp"
#include "support/fd.hpp"
#include "support/text.hpp"

#include <cstdlib>

namespace jobshell::pmi {
namespace {

// Only the command is named, as the rest of a request may be secret.
Error refusal_of(const std::string& request) {
    return Error("the PMI server did not serve " + request.substr(0, request.find(' ')));
}

} // namespace

int number_in_variable(const char* name) {
    const char* text = std::getenv(name);
    const auto number = parse_unsigned(text != nullptr ? text : "");
    if (!number || *number > INT32_MAX)
        throw Error(std::string(name) + (text != nullptr ? " is not a number" : " is not set"));
    return static_cast<int>(*number);
}

const std::string& field_of(const Pairs& reply, std::string_view name) {
    if (const std::string* value = find_value(reply, name))
        return *value;
    throw Error("the PMI server's reply lacks its " + std::string(name));
}

Client::Client(int socket, int rank, Version wanted) : socket_(socket), version_(wanted) {
    if (wanted == Version::one && try_line("init pmi_version=1 pmi_subversion=1", "cmd")) {
        key_space_ = ask_line("get_my_kvsname", "kvsname");
        return;
    }
    version_ = Version::two;
    ask_line("init pmi_version=2 pmi_subversion=0");
    init_reply_ = ask("fullinit", {{"pmirank", std::to_string(rank)}, {"threaded", "FALSE"}});
    key_space_ = field_of(ask("job-getid"), "jobid");
}

void Client::put(const std::string& key, const std::string& value) const {
    if (version_ == Version::two)
        ask("kvs-put", {{"key", key}, {"value", value}});
    else
        ask_line("put kvsname=" + key_space_ + " key=" + key + " value=" + value);
}

void Client::barrier() const {
    if (version_ == Version::two)
        ask("kvs-fence");
    else
        ask_line("barrier_in");
}

std::optional<std::string> Client::get(const std::string& key) const {
    if (version_ == Version::two)
        return find("kvs-get", {{"jobid", key_space_}, {"srcid", "-1"}, {"key", key}});
    return try_line("get kvsname=" + key_space_ + " key=" + key, "value");
}

void Client::finalize() const {
    if (version_ == Version::two)
        ask("finalize");
    else
        ask_line("finalize");
}

void Client::send(const std::string& command, Pairs request) const {
    request.emplace(request.begin(), "cmd", command);
    write(encode_message(request));
}

Pairs Client::ask(const std::string& command, Pairs request) const {
    send(command, std::move(request));
    const size_t length = parse_length(read(length_field_size)).value_or(0);
    Pairs reply = parse_message(read(length)).value_or(Pairs());
    const std::string* code = find_value(reply, "rc");
    if (reply.empty() || (code != nullptr && *code != "0"))
        throw refusal_of(command);
    return reply;
}

std::optional<std::string> Client::find(const std::string& command, Pairs request) const {
    const Pairs reply = ask(command, std::move(request));
    const std::string* value = find_value(reply, "value");
    return value != nullptr ? std::optional(*value) : std::nullopt;
}

void Client::write(const std::string& bytes) const {
    if (const int error = write_all(socket_, bytes))
        throw system_error("cannot write to the PMI server", error);
}

// A user's program may have signal handlers, which interrupt a read.
std::string Client::read(size_t size) const {
    std::string bytes(size, '\0');
    for (size_t filled = 0; filled < size;) {
        const ssize_t count = ::read(socket_, bytes.data() + filled, size - filled);
        if (count > 0)
            filled += count;
        else if (count == 0 || errno != EINTR)
            throw Error("the PMI server has closed the connection");
    }
    return bytes;
}

std::optional<std::string> Client::try_line(const std::string& request,
                                            std::string_view field) const {
    write("cmd=" + request + "\n");
    std::string line;
    for (std::string byte; line.size() < max_line_size && (byte = read(1)) != "\n";)
        line += byte;
    const std::optional<Fields> reply = parse_line(line);
    if (!reply || !reply->contains("cmd"))
        throw refusal_of(request);
    if (!reply->contains(field) || (reply->contains("rc") && reply->at("rc") != "0"))
        return std::nullopt;
    const std::string_view value = reply->at(field);
    return std::string(value.substr(0, value.find(' ')));
}

std::string Client::ask_line(const std::string& request, std::string_view field) const {
    if (std::optional<std::string> value = try_line(request, field))
        return std::move(*value);
    throw refusal_of(request);
}

} // namespace jobshell::pmi
