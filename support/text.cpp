#include "support/text.hpp"

#include "support/error.hpp"
#include "support/libc.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

namespace jobshell {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

struct Unit {
    std::string_view suffix;
    int64_t milliseconds;
};
constexpr std::array<Unit, 5> units{
    {{"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}, {"", 1000}}};

bool same_letter(unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
}

size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column < row.size(); ++column) {
            const size_t replaced = diagonal + (same_letter(letter, to[column - 1]) ? 0 : 1);
            diagonal = row[column];
            row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
        }
    }
    return row.back();
}

} // namespace

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (size_t start = 0; !text.empty() && start <= text.size();) {
        const size_t end = std::min(text.find(separator, start), text.size());
        parts.emplace_back(text.substr(start, end - start));
        start = end + 1;
    }
    return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts)
        text.append(&part == parts.data() ? "" : separator).append(part);
    return text;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
    return text;
}

std::string lower_case(std::string_view text) {
    std::string lowered(text);
    for (char& letter : lowered)
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return lowered;
}

bool same_ignoring_case(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b, same_letter);
}

std::vector<char*> c_strings(std::span<const std::string> strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings)
        pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::optional<uint64_t> parse_unsigned(std::string_view text) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Duration> parse_duration(std::string_view text) {
    constexpr double ten_years = 3.2e11;
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    const std::string_view suffix(end, text.end());
    for (const Unit& unit : units) {
        const double milliseconds = std::round(number * static_cast<double>(unit.milliseconds));
        if (error == std::errc() && suffix == unit.suffix && milliseconds >= 1 &&
            milliseconds < ten_years)
            return Duration(static_cast<int64_t>(milliseconds));
    }
    return std::nullopt;
}

std::string duration_text(Duration duration) {
    const int64_t milliseconds = duration.count();
    const Unit& unit = *std::find_if(units.begin(), units.end(), [&](const Unit& candidate) {
        return milliseconds % candidate.milliseconds == 0;
    });
    return std::to_string(milliseconds / unit.milliseconds).append(unit.suffix);
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
    const auto best = std::min_element(candidates.begin(), candidates.end(),
                                       [&](const std::string& a, const std::string& b) {
                                           return edit_distance(word, a) < edit_distance(word, b);
                                       });
    return best == candidates.end() ? "" : *best;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates,
                       std::string_view quotes) {
    const size_t letters = word.size() - std::min(word.find_first_not_of('-'), word.size());
    std::string best = nearest(word, candidates);
    if (edit_distance(word, best) > (letters + 1) / 3) {
        const auto longer = std::ranges::find_if(
            candidates, [&](const std::string& candidate) { return candidate.starts_with(word); });
        if (letters < 3 || longer == candidates.end())
            return "";
        best = *longer;
    }
    return std::string("; did you mean ").append(quotes).append(best).append(quotes).append("?");
}

std::string printable(std::string_view text, size_t limit) {
    std::string shown;
    for (size_t at = 0; at < std::min(text.size(), limit); ++at) {
        const auto byte = static_cast<unsigned char>(text[at]);
        // Terminals also obey U+0080 to U+009F, whose UTF-8 begins with this byte.
        const bool is_c1 = byte == 0xc2 && at + 1 < text.size() && (text[at + 1] & 0xe0) == 0x80;
        const unsigned code = is_c1 ? text[++at] & 0xff : byte;
        if (code < 0x20 || code == 0x7f || is_c1)
            shown += {'\\', 'x', hex_digits[code >> 4], hex_digits[code & 15]};
        else
            shown += text[at];
    }
    return text.size() > limit ? shown + "..." : shown;
}

std::string own_lines(std::string_view message) {
    std::string lines;
    for (const std::string& line : split(message, '\n'))
        lines.append("jobshell: ").append(printable(line, line.size())).append("\n");
    return lines;
}

std::string random_hex(size_t digits) {
    std::string text(digits, '\0');
    checked(libc::random_bytes(text.data(), digits), "cannot get random bytes");
    for (char& digit : text)
        digit = hex_digits[digit & 15];
    return text;
}

} // namespace jobshell
