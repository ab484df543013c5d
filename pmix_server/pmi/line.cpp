#include "pmix_server/pmi/line.hpp"

namespace jobshell::pmi {

std::optional<Fields> parse_line(std::string_view line) {
    constexpr std::string_view blanks = " \t";
    line = line.substr(0, line.find_last_not_of(blanks) + 1);
    Fields fields;
    while (!line.empty()) {
        line.remove_prefix(line.find_first_not_of(blanks));
        const size_t equals = line.find_first_of("= \t");
        if (equals == std::string_view::npos || line[equals] != '=')
            return std::nullopt;
        const std::string_view name = line.substr(0, equals);
        line.remove_prefix(equals + 1);
        const bool takes_the_rest = name == "value" || name == "message" || name == "error_msg";
        fields[name] = takes_the_rest ? line : line.substr(0, line.find_first_of(blanks));
        line.remove_prefix(fields[name].size());
    }
    return fields;
}

} // namespace jobshell::pmi
