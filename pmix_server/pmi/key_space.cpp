#include "pmix_server/pmi/key_space.hpp"

#include "support/wire.hpp"

namespace jobshell::pmi {

void KeySpace::put_for_this_node(std::string_view key, std::string_view value) {
    values_[std::string(key)] = value;
}

void KeySpace::put(std::string_view key, std::string_view value) {
    put_for_this_node(key, value);
    if (has_other_nodes_)
        changed_keys_.emplace(key);
}

const std::string* KeySpace::get(std::string_view key) const {
    const auto found = values_.find(std::string(key));
    return found != values_.end() ? &found->second : nullptr;
}

std::string KeySpace::take_changes() {
    wire::Writer writer;
    for (const std::string& key : std::exchange(changed_keys_, {})) {
        writer.put(key);
        writer.put(values_.at(key));
    }
    return std::move(writer.bytes);
}

void KeySpace::import(std::string_view changes) {
    for (wire::Reader reader(changes); !reader.rest().empty();)
        reader.get(values_[reader.take<std::string>()]);
}

} // namespace jobshell::pmi
