#pragma once

#include "bench/results.hpp"

namespace jobshell::bench {

std::string table_of(const Results& results);
std::string json_of(const Results& results);
std::string svg_of(const Results& results);

// Three significant digits: "0.110 µs", "86.0 µs", "4.20 ms".
std::string time_text(double seconds);

// With U+FFFD for each byte that is no part of a character.
std::string valid_utf8(const std::string& text);

} // namespace jobshell::bench
