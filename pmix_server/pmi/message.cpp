#include "pmix_server/pmi/message.hpp"

#include "support/text.hpp"

namespace jobshell::pmi {
namespace {

// Removes a value and its semicolon from the front of `text`. A semicolon inside a value is
// doubled.
std::optional<std::string> take_value(std::string_view& text) {
    std::string value;
    for (size_t end = text.find(';'); end != std::string_view::npos; end = text.find(';')) {
        value += text.substr(0, end);
        text.remove_prefix(end + 1);
        if (!text.starts_with(';'))
            return value;
        value += ';';
        text.remove_prefix(1);
    }
    return std::nullopt;
}

} // namespace

std::optional<size_t> parse_length(std::string_view field) {
    field = field.substr(0, field.find_last_not_of(' ') + 1);
    field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
    return parse_unsigned(field);
}

std::optional<Pairs> parse_message(std::string_view body) {
    if (!body.starts_with("cmd="))
        return std::nullopt;
    Pairs pairs;
    while (!body.empty()) {
        const size_t equals = body.find_first_of("=;");
        if (equals == std::string_view::npos || body[equals] != '=')
            return std::nullopt;
        const std::string_view key = body.substr(0, equals);
        body.remove_prefix(equals + 1);
        std::optional<std::string> value = take_value(body);
        if (!value)
            return std::nullopt;
        pairs.emplace_back(key, std::move(*value));
    }
    return pairs;
}

std::string encode_message(const Pairs& pairs) {
    std::string body;
    for (const auto& [key, value] : pairs)
        body.append(key).append("=").append(replaced(value, ";", ";;")).append(";");
    std::string length = std::to_string(body.size());
    length.resize(length_field_size, ' ');
    return length + body;
}

const std::string* find_value(const Pairs& pairs, std::string_view key) {
    for (const auto& [name, value] : pairs)
        if (name == key)
            return &value;
    return nullptr;
}

} // namespace jobshell::pmi
