#include "pmix_server/pmi/key_space.hpp"

#include "pmix_server/pmi/line.hpp"
#include "support/wire.hpp"

namespace jobshell::pmi {
namespace {

// Nothing if it is too long for a value; MPICH then works the mapping out from host names.
std::optional<std::string> process_mapping(const Layout& layout) {
    // A reader repeats the list until it covers the job.
    const bool is_one_pattern = layout.blocks().size() == 1;
    std::string text = "(vector";
    for (const Layout::Block& block : layout.blocks()) {
        for (uint32_t round = 0; round < (is_one_pattern ? 1 : block.rounds); ++round) {
            text += ",(" + std::to_string(block.first_node) + "," + std::to_string(block.nodes) +
                    "," + std::to_string(block.ranks_per_node) + ")";
            if (text.size() + 1 >= max_value_size)
                return std::nullopt;
        }
    }
    return text + ")";
}

} // namespace

KeySpace::KeySpace(const JobInfo& job) : has_other_nodes_(job.hosts.size() > 1) {
    if (const auto mapping = process_mapping(job.layout))
        put_for_this_node("PMI_process_mapping", *mapping);
}

void KeySpace::put_for_this_node(std::string_view key, std::string_view value) {
    values_[std::string(key)] = value;
}

void KeySpace::put(std::string_view key, std::string_view value) {
    put_for_this_node(key, value);
    if (has_other_nodes_)
        news_ += wire::encode(key) + wire::encode(value);
}

const std::string* KeySpace::get(std::string_view key) const {
    const auto found = values_.find(std::string(key));
    return found != values_.end() ? &found->second : nullptr;
}

std::string KeySpace::take_news() {
    return std::exchange(news_, {});
}

void KeySpace::import(std::string_view news) {
    for (wire::Reader reader(news); !reader.rest().empty();)
        reader.get(values_[reader.take<std::string>()]);
}

} // namespace jobshell::pmi
