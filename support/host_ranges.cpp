#include "support/host_ranges.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

namespace jobshell {
namespace {

constexpr size_t max_digits = 18;
constexpr size_t max_name_length = 255;

struct Span {
    uint64_t first = 0;
    uint64_t last = 0;
    size_t width = 0;

    std::string numeral(uint64_t number) const { return fmt::format("{:0{}}", number, width); }
    std::string text() const { return numeral(first) + (last > first ? "-" + numeral(last) : ""); }
};

[[noreturn]] void refuse(std::string_view pattern, std::string_view problem) {
    throw Error(fmt::format("'{}' {}", printable(pattern, 60), problem));
}

[[noreturn]] void refuse_size(std::string_view pattern) {
    refuse(pattern, fmt::format("names more hosts than the limit of {}", max_hosts));
}

Span parse_span(std::string_view text, std::string_view pattern) {
    const size_t dash = text.find('-');
    const std::string_view low = text.substr(0, dash);
    const std::string_view high = dash == std::string_view::npos ? low : text.substr(dash + 1);
    const auto first = parse_unsigned(low);
    const auto last = parse_unsigned(high);
    if (!first || !last || *first > *last || low.size() > max_digits || high.size() > max_digits)
        refuse(pattern, "has a bad range; write it as in n[01-04,07]");
    return {*first, *last, low.size()};
}

// The numerals of one pair of brackets, if there are at most `limit`.
std::vector<std::string> numerals(std::string_view group, size_t limit, std::string_view pattern) {
    std::vector<std::string> result;
    for (const std::string& text : split(group, ',')) {
        const Span span = parse_span(text, pattern);
        if (span.last - span.first >= limit - result.size())
            refuse_size(pattern);
        for (uint64_t number = span.first; number <= span.last; ++number)
            result.push_back(span.numeral(number));
    }
    if (result.empty())
        refuse(pattern, "has empty brackets");
    return result;
}

void extend(std::vector<std::string>& names, const std::vector<std::string>& endings,
            std::string_view pattern) {
    std::vector<std::string> longer;
    longer.reserve(names.size() * endings.size());
    for (const std::string& name : names) {
        for (const std::string& ending : endings) {
            if (name.size() + ending.size() > max_name_length)
                refuse(pattern, fmt::format("is longer than {} characters", max_name_length));
            longer.push_back(name + ending);
        }
    }
    names = std::move(longer);
}

// Consecutive names that differ only in the number at their end.
struct Run {
    std::string stem;
    std::vector<Span> spans;

    void add(const std::string& numeral, uint64_t number) {
        if (!spans.empty() && spans.back().numeral(spans.back().last + 1) == numeral)
            ++spans.back().last;
        else
            spans.push_back({number, number, numeral.size()});
    }
    std::string text() const {
        std::vector<std::string> texts;
        texts.reserve(spans.size());
        for (const Span& span : spans)
            texts.push_back(span.text());
        const bool several = spans.size() > 1 || (!spans.empty() && spans[0].last > spans[0].first);
        return stem + (several ? "[" + join(texts, ",") + "]" : join(texts, ""));
    }
};

} // namespace

std::vector<std::string> split_host_list(std::string_view list) {
    std::vector<std::string> entries(1);
    bool in_brackets = false;
    for (const char letter : list) {
        in_brackets = letter == '[' || (in_brackets && letter != ']');
        if (letter == ',' && !in_brackets)
            entries.emplace_back();
        else
            entries.back() += letter;
    }
    return entries;
}

std::vector<std::string> expand_range(std::string_view pattern) {
    std::vector<std::string> names(1);
    for (std::string_view rest = pattern;;) {
        const size_t open = rest.find('[');
        const size_t close = rest.find(']');
        extend(names, {std::string(rest.substr(0, open))}, pattern);
        if (open == close)
            return names;
        if (close < open || close == std::string_view::npos)
            refuse(pattern, "has an unmatched bracket");
        const std::string_view group = rest.substr(open + 1, close - open - 1);
        extend(names, numerals(group, max_hosts / names.size(), pattern), pattern);
        rest.remove_prefix(close + 1);
    }
}

std::vector<std::string> expand_ranges(std::string_view list) {
    std::vector<std::string> names;
    for (const std::string& pattern : split_host_list(list)) {
        const auto more = expand_range(pattern);
        names.insert(names.end(), more.begin(), more.end());
        if (names.size() > max_hosts)
            refuse_size(list);
    }
    return names;
}

std::string compress_ranges(const std::vector<std::string>& names) {
    std::vector<Run> runs;
    for (const std::string& name : names) {
        const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
        const std::string numeral = name.substr(stem.size());
        const auto number = parse_unsigned(numeral);
        if (!number || numeral.size() > max_digits) {
            runs.push_back({name, {}});
            continue;
        }
        if (runs.empty() || runs.back().stem != stem || runs.back().spans.empty())
            runs.push_back({stem, {}});
        runs.back().add(numeral, *number);
    }
    std::string list;
    for (const Run& run : runs)
        list += (list.empty() ? "" : ",") + run.text();
    return list;
}

} // namespace jobshell
