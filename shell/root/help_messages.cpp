#include "shell/root/help_messages.hpp"

#include "shell/hosts/host_list.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <utility>

namespace jobshell {

std::string HelpMessages::without_repeats(std::string_view text) {
    static const std::string rule = std::string(74, '-') + "\n"; // above and below each
    std::string kept;
    for (size_t start = 0; (start = text.find(rule)) != std::string_view::npos;) {
        const size_t body = start + rule.size();
        const size_t end = text.find("\n" + rule, body);
        if (end == std::string_view::npos)
            break;
        const bool is_left_out =
            (start == 0 || text[start - 1] == '\n') && is_repeat(text.substr(body, end - body));
        kept += text.substr(0, is_left_out ? start : end + 1 + rule.size());
        text.remove_prefix(end + 1 + rule.size());
    }
    return kept.append(text);
}

bool HelpMessages::is_repeat(std::string_view body) {
    constexpr size_t most_messages = 100;
    std::vector<std::string> lines = split(body, '\n');
    std::erase_if(lines, [](const std::string& line) {
        const std::string label =
            join(split_words(lower_case(line.substr(0, line.find(':')))), " ");
        return label == "local host" || label == "host" || label == "local pid" || label == "pid";
    });
    const std::string text = join(lines, "\n");
    if (const auto known = repeats_.find(text); known != repeats_.end()) {
        ++known->second;
        return true;
    }
    if (repeats_.size() < most_messages)
        repeats_[text] = 0;
    return false;
}

std::vector<std::string> HelpMessages::take_counts() {
    std::vector<std::string> lines;
    for (auto& [text, count] : repeats_)
        if (count > 0)
            lines.push_back(fmt::format("{} more of the message '{}'; --mca "
                                        "orte_base_help_aggregate 0 shows all",
                                        std::exchange(count, 0),
                                        printable(text.substr(0, text.find('\n')), 80)));
    return lines;
}

} // namespace jobshell
