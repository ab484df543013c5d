#pragma once

#include "pmix_server/pmi/message.hpp"

#include <cstdint>

namespace jobshell::pmi {

// The number in a variable such as PMI_FD or PMI_RANK. Throws if it holds none.
int number_in_variable(const char* name);

// A task's end of PMI-1 or PMI-2, for --join and for libpmi. Calls throw if the server has gone or
// refuses them.
class Client {
public:
    enum class Version : uint8_t { one, two };

    // A server that refuses PMI-1 is asked for PMI-2.
    Client(int socket, int rank, Version wanted);

    const std::string& key_space() const { return key_space_; }
    void put(const std::string& key, const std::string& value) const;
    void barrier() const;
    std::optional<std::string> get(const std::string& key) const;
    void finalize() const;

    // The rest is for PMI-2 alone.
    const Pairs& init_reply() const { return init_reply_; }
    void send(const std::string& command, Pairs request) const;
    Pairs ask(const std::string& command, Pairs request = {}) const;
    // For a command that looks a value up.
    std::optional<std::string> find(const std::string& command, Pairs request) const;

private:
    void write(const std::string& bytes) const;
    std::string read(size_t size) const;
    // These return one field of a PMI-1 reply.
    std::optional<std::string> try_line(const std::string& request, std::string_view field) const;
    std::string ask_line(const std::string& request, std::string_view field = "cmd") const;

    int socket_;
    Version version_;
    Pairs init_reply_;
    std::string key_space_;
};

// Throws if the reply lacks the field.
const std::string& field_of(const Pairs& reply, std::string_view name);

} // namespace jobshell::pmi
