#pragma once

// The numbers that the rules choose by. Changing one changes speed, never a result beyond its last bits.

#include <cstdint>

#include <lamina/call/forms.hpp>

namespace lamina::opencl::detail::constants {

// Forms.
inline constexpr lamina::detail::small_product_limits small_products{
    .row_lines = 4, .map_terms = 64, .narrow_terms = 0};
// Under a cap on loops, a longer sum stays a contraction, which can always be cut into parts.
inline constexpr std::int64_t longest_capped_small_sum = 256;

// Tuning. A difference within the noise is no reason to leave the rules.
inline constexpr double winning_ratio = 0.98;

}  // namespace lamina::opencl::detail::constants
