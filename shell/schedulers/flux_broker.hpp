#pragma once

// Asks this node's Flux broker directly. Flux's commands for the same questions are written in
// Python, and each takes longer than all the rest of a start.

#include "support/environment.hpp"

#include <cstdint>

namespace jobshell {

enum class FluxRank : uint32_t { first = 0, nearest = UINT32_MAX };

// The reply's JSON text. Nothing if FLUX_URI names no socket here, or the request fails.
std::optional<std::string> ask_flux_broker(const Environment& environment, FluxRank rank,
                                           const std::string& topic, const std::string& json);

} // namespace jobshell
