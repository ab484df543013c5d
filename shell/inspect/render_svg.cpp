#include "shell/inspect/render.hpp"

#include "support/json.hpp"
#include "support/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jobshell::inspect {
namespace {

constexpr size_t margin = 16;
constexpr size_t row_height = 30;
constexpr size_t indent = 22;
constexpr size_t letter_width = 8; // a little over that of the 13-pixel font
constexpr size_t longest_label = 120;

// XML has no way to spell a control character or a broken UTF-8 sequence.
std::string xml_text(std::string_view text) {
    std::string xml = Json::parse(json_text(printable(text, 4000))).get<std::string>();
    for (const char* no_character : {"\xef\xbf\xbe", "\xef\xbf\xbf"})
        xml = replaced(xml, no_character, "?");
    return replaced(replaced(replaced(xml, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

// One row for each frame, under its caller. The fewer ranks pass through it, the warmer its colour.
class Drawing {
public:
    Drawing(const StackTree& tree, const JobNames& job)
        : nodes_(tree.nodes()), job_(job), callees_(nodes_.size() + 1), ranks_(nodes_.size() + 1) {
        for (size_t number = nodes_.size(); number > 0; --number) {
            const StackTree::Node& node = nodes_[number - 1];
            ranks_[number] = united(ranks_[number], node.ranks);
            ranks_.at(node.caller) = united(ranks_.at(node.caller), ranks_[number]);
            callees_[node.caller].push_back(number);
        }
        for (std::vector<size_t>& callees : callees_)
            std::sort(callees.begin(), callees.end(), [&](size_t a, size_t b) {
                return std::pair(ranks_[b].size(), a) < std::pair(ranks_[a].size(), b);
            });
        draw_row(0, "job " + job.id, "#e4e7eb", "");
        draw_callees(0, 0, 0);
    }

    void draw_row(size_t depth, const std::string& label, const char* colour,
                  const std::string& ranks) {
        const std::string shown = printable(label, longest_label);
        const size_t left = margin + depth * indent;
        const size_t width = (shown.size() + 2) * letter_width;
        const size_t top = margin + rows_++ * row_height;
        body_ += fmt::format(
            "<g><title>{}</title><rect x='{}' y='{}' width='{}' height='22' rx='4' fill='{}'/>"
            "<text x='{}' y='{}'>{}</text><text x='{}' y='{}' fill='#52606d'>{}</text></g>\n",
            xml_text(label), left, top, width, colour, left + letter_width, top + 15,
            xml_text(shown), left + width + letter_width, top + 15, xml_text(ranks));
        width_ = std::max(width_, left + width + (ranks.size() + 1) * letter_width + margin);
    }

    std::string svg() const {
        return fmt::format("<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' "
                           "viewBox='0 0 {0} {1}' font-family='monospace' font-size='13'>\n"
                           "<rect width='100%' height='100%' fill='white'/>\n{2}</svg>\n",
                           width_, 2 * margin + rows_ * row_height, body_);
    }

private:
    void draw_callees(size_t caller, size_t depth, size_t callers_row) {
        for (const size_t number : callees_[caller]) {
            const size_t row = rows_;
            body_ += fmt::format("<path d='M{} {}V{}h{}' fill='none' stroke='#9aa5b1'/>\n",
                                 margin + depth * indent + indent / 2,
                                 margin + callers_row * row_height + 22,
                                 margin + row * row_height + 11, indent / 2);
            const RankSet& ranks = ranks_[number];
            const uint64_t percent = 100ULL * ranks.size() / std::max(ranks_[0].size(), 1U);
            const bool is_news = caller == 0 || ranks != ranks_[caller] || callees_[number].empty();
            draw_row(depth + 1, frame_label(nodes_[number - 1].frame),
                     percent >= 50 ? "#cfe3f7" : (percent > 10 ? "#fde9b8" : "#f9c4b4"),
                     is_news ? ranks_label(ranks, job_) : "");
            draw_callees(number, depth + 1, row);
        }
    }

    const std::vector<StackTree::Node>& nodes_;
    const JobNames& job_;
    std::vector<std::vector<size_t>> callees_; // by Node::caller's numbers
    std::vector<RankSet> ranks_;               // the ranks whose stacks pass through each node
    std::string body_;
    size_t rows_ = 0;
    size_t width_ = 0;
};

} // namespace

std::string stacks_svg(const Findings& findings, const JobNames& job) {
    Drawing drawing(findings.stacks, job);
    for (const auto& [note, ranks] : findings.notes)
        drawing.draw_row(0, note, "#f9c4b4", ranks_label(ranks, job));
    return drawing.svg();
}

} // namespace jobshell::inspect
