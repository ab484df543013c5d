#pragma once

// Turns plain values into bytes and back. Every member of an aggregate is sent. A class with
// private members lists them:
//     static auto fields(auto& self) { return std::tie(self.a_, self.b_); }
// Numbers are base-128 varints, so the form is the same on every machine.

#include "support/error.hpp"
#include "support/members.hpp"

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

namespace jobshell::wire {

class Malformed : public Error {
public:
    Malformed() : Error("malformed message") {}
};

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept ListsFields = requires(T& value) {
    T::fields(value);
};

template <class T>
concept Record = std::is_aggregate_v<T> || ListsFields<T>;

template <class T>
void visit_fields(T& record, auto visit) {
    if constexpr (ListsFields<T>)
        std::apply(visit, T::fields(record));
    else
        visit_members(record, visit);
}

class Writer {
public:
    std::string bytes;

    template <Number T>
    void put(T value) {
        auto rest = static_cast<uint64_t>(value);
        for (; rest >= 0x80; rest >>= 7)
            bytes += static_cast<char>(rest | 0x80);
        bytes += static_cast<char>(rest);
    }
    void put(std::string_view text) {
        put(text.size());
        bytes += text;
    }
    template <class Rep, class Period>
    void put(std::chrono::duration<Rep, Period> duration) {
        put(duration.count());
    }
    template <class T>
    void put(const std::optional<T>& value) {
        put(value.has_value());
        if (value)
            put(*value);
    }
    template <class T>
    void put(const std::shared_ptr<const T>& value) {
        put(*value);
    }
    template <class T>
    void put(const std::vector<T>& items) {
        put(items.size());
        for (const T& item : items)
            put(item);
    }
    template <class... Parameters>
    void put(const std::map<Parameters...>& entries) {
        put(entries.size());
        for (const auto& [key, value] : entries) {
            put(key);
            put(value);
        }
    }
    template <class... Choices>
    void put(const std::variant<Choices...>& value) {
        put(value.index());
        std::visit([this](const auto& choice) { this->put(choice); }, value);
    }
    template <Record T>
    void put(const T& record) {
        visit_fields(record, [&](const auto&... field) { (this->put(field), ...); });
    }
};

// Throws Malformed rather than read past the end, and allocates only for what it has read.
class Reader {
public:
    explicit Reader(std::string_view bytes) : rest_(bytes) {}
    std::string_view rest() const { return rest_; }

    template <class T>
    T take() {
        T value{};
        get(value);
        return value;
    }

    template <Number T>
    void get(T& value) {
        uint64_t number = 0;
        for (unsigned shift = 0, more = 1; more != 0; shift += 7) {
            if (rest_.empty() || shift > 63)
                throw Malformed();
            number |= static_cast<uint64_t>(rest_.front() & 0x7f) << shift;
            more = rest_.front() & 0x80;
            rest_.remove_prefix(1);
        }
        value = static_cast<T>(number);
        if (static_cast<uint64_t>(value) != number)
            throw Malformed();
    }
    void get(std::string_view& text) {
        const auto size = take<size_t>();
        if (size > rest_.size())
            throw Malformed();
        text = rest_.substr(0, size);
        rest_.remove_prefix(size);
    }
    void get(std::string& text) { text = take<std::string_view>(); }
    template <class Rep, class Period>
    void get(std::chrono::duration<Rep, Period>& duration) {
        duration = std::chrono::duration<Rep, Period>(take<Rep>());
    }
    template <class T>
    void get(std::optional<T>& value) {
        value = take<bool>() ? std::optional(take<T>()) : std::nullopt;
    }
    template <class T>
    void get(std::shared_ptr<const T>& value) {
        value = std::make_shared<const T>(take<T>());
    }
    template <class T>
    void get(std::vector<T>& items) {
        items.clear();
        for (auto count = take<size_t>(); count > 0; --count)
            items.push_back(take<T>());
    }
    template <class Key, class Value, class... Rest>
    void get(std::map<Key, Value, Rest...>& entries) {
        entries.clear();
        for (auto count = take<size_t>(); count > 0; --count)
            get(entries[take<Key>()]);
    }
    template <class... Choices>
    void get(std::variant<Choices...>& value) {
        const auto chosen = take<size_t>();
        size_t index = 0;
        if (!((index++ == chosen && (get(value.template emplace<Choices>()), true)) || ...))
            throw Malformed();
    }
    template <Record T>
    void get(T& record) {
        visit_fields(record, [&](auto&... field) { (this->get(field), ...); });
    }

private:
    std::string_view rest_;
};

template <class T>
std::string encode(const T& value) {
    Writer writer;
    writer.put(value);
    return std::move(writer.bytes);
}

template <class T>
T decode(std::string_view bytes) {
    Reader reader(bytes);
    T value = reader.take<T>();
    if (!reader.rest().empty())
        throw Malformed();
    return value;
}

} // namespace jobshell::wire
