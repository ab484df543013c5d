// One panel of bars for each case. Scales are linear and start at zero, so lengths compare.
#include "bench/report/report.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace jobshell::bench {
namespace {

constexpr size_t most_columns = 3;
constexpr size_t margin = 16;
constexpr size_t header_height = 72;
constexpr size_t panel_width = 380;
constexpr size_t line_height = 17;
constexpr size_t label_width = 120;
constexpr double longest_bar = 150;

std::string escaped(const std::string& text) {
    std::string xml;
    for (const char byte : valid_utf8(printable(text))) {
        if (byte == '&' || byte == '<' || byte == '>')
            xml += fmt::format("&#{};", int{byte});
        else
            xml += byte;
    }
    return xml;
}

const char* colour_of(Side side) {
    return std::array{"#0b69c7", "#9aa3ad", "#e08a00"}.at(static_cast<size_t>(side));
}

std::string bar(const LauncherResult& entry, size_t y, double slowest) {
    const double length =
        entry.time ? std::max(1.0, longest_bar * entry.time->median / slowest) : 0;
    std::vector<std::string> label;
    std::string tip = entry.problem;
    if (entry.time) {
        label.push_back(time_text(entry.time->median));
        tip = fmt::format("p99 {} {}", time_text(entry.time->p99), tip);
    }
    if (entry.status != LauncherResult::Status::ok)
        label.emplace_back(name_of(entry.status));
    return fmt::format("<g transform='translate({} {})'><title>{}</title>"
                       "<text x='-6' text-anchor='end'>{}</text>"
                       "<rect y='-10' width='{:.1f}' height='12' fill='{}'/>"
                       "<text x='{:.1f}'>{}</text></g>\n",
                       label_width, y, escaped(tip), escaped(entry.launcher), length,
                       colour_of(entry.side), length + 5, join(label, ", "));
}

std::string panel(const Comparison& comparison, size_t x, size_t y) {
    double slowest = 0;
    for (const LauncherResult& entry : comparison.entries)
        slowest = std::max(slowest, entry.time ? entry.time->median : 0);
    std::string svg = fmt::format("<g transform='translate({} {})'>\n"
                                  "<text font-size='13' font-weight='bold'>{}</text>\n",
                                  x, y, escaped(comparison.what.title()));
    size_t line = 0;
    for (const LauncherResult& entry : comparison.entries)
        svg += bar(entry, ++line * line_height + 2, slowest);
    return svg + "</g>\n";
}

} // namespace

std::string svg_of(const Results& results) {
    std::string panels;
    size_t column = 0;
    size_t top = header_height;
    size_t bottom = top;
    const Case* previous = nullptr;
    for (const Comparison& comparison : results.comparisons) {
        if (column == most_columns || (previous && previous->work != comparison.what.work)) {
            column = 0;
            top = bottom;
        }
        panels += panel(comparison, margin + column++ * panel_width, top);
        bottom = std::max(bottom, top + (comparison.entries.size() + 2) * line_height + 6);
        previous = &comparison.what;
    }
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='sans-serif' font-size='11' fill='#1f2328'>\n"
        "<rect width='100%' height='100%' fill='white'/>\n"
        "<text x='{2}' y='24' font-size='16' font-weight='bold'>"
        "jobshell {3} beside other launchers: median time, shorter is better</text>\n"
        "<text x='{2}' y='42'>{4}</text>\n{5}</svg>\n",
        2 * margin + most_columns * panel_width, bottom, margin, escaped(results.version),
        escaped(results.machine), panels);
}

} // namespace jobshell::bench
