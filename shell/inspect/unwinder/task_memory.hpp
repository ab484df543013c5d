#pragma once

#include "support/fd.hpp"

#include <cstdint>
#include <cstring>
#include <optional>
#include <unordered_map>

namespace jobshell::inspect {

// Reads the memory of a process that may be running. Each block is read once and cached, so its
// contents are consistent.
class TaskMemory {
public:
    // Takes /proc/PID/mem. With no descriptor, nothing can be read.
    explicit TaskMemory(Fd file) : file_(std::move(file)) {}

    std::optional<std::string> bytes_at(uint64_t address, size_t size);

    template <class Number = uint64_t>
    std::optional<Number> number_at(uint64_t address) {
        const std::optional<std::string> bytes = bytes_at(address, sizeof(Number));
        if (!bytes)
            return std::nullopt;
        Number number{};
        std::memcpy(&number, bytes->data(), sizeof number);
        return number;
    }

    void forget() { blocks_.clear(); }

private:
    Fd file_;
    std::unordered_map<uint64_t, std::string> blocks_; // by address; empty if unreadable
};

} // namespace jobshell::inspect
