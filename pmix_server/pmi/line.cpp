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

std::optional<NameRequest> parse_name_request(std::string_view line) {
    constexpr std::string_view start = "cmd=";
    constexpr std::string_view service = " service=";
    constexpr std::string_view port = " port=";
    const size_t blank = line.find(' ');
    if (!line.starts_with(start) || blank == std::string_view::npos ||
        !line.substr(blank).starts_with(service))
        return std::nullopt;
    const std::string_view command = line.substr(start.size(), blank - start.size());
    line = line.substr(0, line.find_last_not_of(' ') + 1).substr(blank + service.size());
    if (command == "lookup_name" || command == "unpublish_name")
        return NameRequest{command, line, {}};
    const size_t end = line.find(port);
    if (command != "publish_name" || end == std::string_view::npos)
        return std::nullopt;
    return NameRequest{command, line.substr(0, end), line.substr(end + port.size())};
}

} // namespace jobshell::pmi
