// A few rows read an expert's plain floats where they lie, which is faster than transposing them first.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/blocks/interleave.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::blocks {

inline constexpr int lines_together = 8;

// Precondition: the depth is a whole number of vectors.
template <class Storage>
void dot_plain_lines(const address* lines, const float* left, int64_t depth, float* sums) {
  simd::f32 totals[lines_together] = {};
  for (int64_t at = 0; at < depth; at += simd::lanes) {
    const simd::f32 values = simd::load(left + at);
#pragma GCC unroll 8
    for (int line = 0; line < lines_together; ++line) {
      const simd::f32 weights = simd::load(reinterpret_cast<const Storage*>(pointer_to(lines[line])) + at);
      totals[line] = simd::multiply_add(values, weights, totals[line]);
    }
  }
  for (int line = 0; line < lines_together; ++line) {
    sums[line] = 0;
    for (int lane = 0; lane < simd::lanes; ++lane) sums[line] += totals[line][lane];
  }
}

using plain_line_kernel = decltype(&dot_plain_lines<float>);

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::blocks
