// Compiles the one function that <fmt/core.h> needs. The shared {fmt} would bring in the shared C++
// runtime, and loading that takes a sixth of a small job's time.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

[[gnu::used]] std::string (*const instantiated)(fmt::string_view, fmt::format_args) = fmt::vformat;

} // namespace
