#pragma once

#include <nlohmann/json.hpp>

namespace jobshell {

using Json = nlohmann::ordered_json;

inline Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

// Users' text need not be UTF-8; what is not becomes U+FFFD. Without `indent` it is one line.
inline std::string json_text(const Json& value, int indent = -1) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

} // namespace jobshell
