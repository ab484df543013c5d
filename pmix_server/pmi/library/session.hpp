#pragma once

// What libpmi's two interfaces share. Both speak PMI-2 to the server, over one connection.

#include "pmix_server/pmi/client.hpp"

#include <functional>

namespace jobshell::pmi::library {

// PMI-1 and PMI-2 give these the same numbers.
enum Status { success = 0, failure = -1, not_initialized = 1, invalid_argument = 3, too_short = 8 };

int open_session();
int close_session();
bool has_session();

// Runs `call` while no other thread uses the connection. If it throws, this says why on stderr.
int with_client(const std::function<int(const Client&)>& call);

// These make one request.
int request(const char* command, const Pairs& pairs = {});
int look_up(const char* command, const Pairs& pairs, std::optional<std::string>& value);

// A number from the server's reply to the first request: "rank", "size" or "appnum".
int own_number(const char* name, int* number);
bool is_spawned();

[[noreturn]] void abort_job(int status, const char* message);

// Copies nothing unless the text and its null fit.
int copy_out(const std::string& text, char* buffer, int size);

struct Program {
    const char* name = nullptr;
    int tasks = 0;
    std::vector<std::string> arguments;
    Pairs info;
};
int spawn(const std::vector<Program>& programs, const Pairs& preput, std::string& job);

} // namespace jobshell::pmi::library
