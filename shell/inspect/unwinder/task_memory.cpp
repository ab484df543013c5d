#include "shell/inspect/unwinder/task_memory.hpp"

namespace jobshell::inspect {

std::optional<std::string> TaskMemory::bytes_at(uint64_t address, size_t size) {
    constexpr uint64_t block_size = 4096;
    constexpr size_t most_blocks = 4096;
    std::string bytes;
    while (bytes.size() < size) {
        if (blocks_.size() >= most_blocks)
            forget();
        const uint64_t offset = (address + bytes.size()) % block_size;
        const auto [entry, is_new] = blocks_.try_emplace(address + bytes.size() - offset);
        std::string& block = entry->second;
        if (is_new) {
            block.resize(block_size);
            if (pread(file_.get(), block.data(), block_size, static_cast<off_t>(entry->first)) !=
                std::ssize(block))
                block.clear();
        }
        if (block.empty())
            return std::nullopt;
        bytes.append(block, offset, size - bytes.size());
    }
    return bytes;
}

} // namespace jobshell::inspect
