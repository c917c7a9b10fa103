// What a product of bytes needs around its kernels.
//
// The kernels take one signedness on each side. A factor of the other has its top bit inverted, which moves
// it by 128, and its offset moves with it. Offsets are then taken off the finished sums:
//   sum (a - p)(b - q) = sum a b - q sum a - p (sum b - depth q).
// Every term wraps in 32 bits, so the result is that of the layer as written.
#pragma once

#include <lamina/kokkos/tiles/products/source.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

inline constexpr std::uint32_t top_bits = 0x80808080U;

// How a factor's bytes become those that the kernels take.
struct byte_conversion {
  std::uint32_t flip;
  std::uint32_t shift;  // what the flip adds to each
  bool has_offsets;

  byte_conversion(const factor_access& factor, bool to_signed)
      : flip(factor.is_signed == to_signed ? 0 : top_bits),
        shift(flip == 0 ? 0 : (to_signed ? -128U : 128U)),
        has_offsets(flip != 0 || factor.offsets != nullptr) {}
};

// Each lane's four bytes, as unsigned numbers, added up.
LAMINA_INLINE simd::u32 add_bytes(simd::u32 groups) {
  const simd::u32 pairs = (groups & 0x00FF00FFU) + ((groups >> 8) & 0x00FF00FFU);
  return (pairs & 0xFFFFU) + (pairs >> 16);
}

// Reads less than a vector of bytes, and leaves the rest 0.
[[gnu::noinline]] inline simd::u32 read_flipped(const char* line, int64_t count, std::uint32_t flip) {
  const simd::u32 flips = simd::splat(flip);
  const int size = static_cast<int>(count);
  return simd::reinterpret<simd::u32>(simd::load_first_bytes(line, size) ^
                                      simd::load_first_bytes(&flips, size));
}

// The sum of a line's bytes after `conversion`.
[[gnu::noinline]] inline std::uint32_t line_sum(const char* line, int64_t count, const factor_access& factor,
                                                const byte_conversion& conversion) {
  const std::uint32_t to_unsigned = factor.is_signed ? top_bits : 0;
  simd::u32 totals{};
  int64_t at = 0;
  for (; at + simd::register_bytes <= count; at += simd::register_bytes) {
    totals += add_bytes(simd::read<simd::u32>(line + at) ^ to_unsigned);
  }
  if (at < count) totals += add_bytes(read_flipped(line + at, count - at, to_unsigned));
  const std::uint32_t excess = (factor.is_signed ? 128 : 0) - conversion.shift;
  return kernels_of<byte_arithmetic>::add_lanes(totals) - excess * static_cast<std::uint32_t>(count);
}

// Writes left rows as the kernels read them, filled up with zeros to a whole vector. With a second plane,
// `plane_bytes` on, the even and the odd bytes are widened to 16 bits. The rows may be the target's own.
inline void convert_left_rows(left_rows rows, int64_t count, std::uint32_t flip, char* target,
                              int64_t row_bytes, int64_t plane_bytes) {
  for (int64_t row = 0; row < rows.count; ++row, target += row_bytes) {
    const char* line = rows.base + rows.offsets[row];
    for (int64_t at = 0; at < count; at += simd::register_bytes) {
      const simd::u32 groups = count - at >= simd::register_bytes ? simd::read<simd::u32>(line + at) ^ flip
                                                                  : read_flipped(line + at, count - at, flip);
      if (plane_bytes == 0) {
        simd::write(target + at, groups);
      } else {
        simd::write(target + at, groups & 0x00FF00FFU);
        simd::write(target + plane_bytes + at, (groups >> 8) & 0x00FF00FFU);
      }
    }
  }
}

// Makes a panel's bytes signed, and writes its columns' sums after its last step. Returns whether all its
// bytes are small. Precondition: the bytes past `depth` are 0.
inline bool finish_byte_panel(char* panel, int64_t row_bytes, int64_t depth, std::uint32_t flip) {
  const int64_t steps = divide_up(depth, 4);
  const std::uint32_t last_flip = flip >> (8 * (4 * steps - depth));
  simd::bytes highest{};
  for (char* column = panel; column < panel + row_bytes; column += simd::register_bytes) {
    simd::u32 totals{};
    for (int64_t step = 0; step < steps; ++step) {
      const simd::u32 groups =
          simd::read<simd::u32>(column + step * row_bytes) ^ (step + 1 < steps ? flip : last_flip);
      simd::write(column + step * row_bytes, groups);
      totals += add_bytes(groups ^ top_bits) - 4 * 128;
      const simd::bytes raised = simd::reinterpret<simd::bytes>(groups) + largest_small_byte;
      highest = raised > highest ? raised : highest;
    }
    simd::write(column + steps * row_bytes, totals);
  }
  return !simd::any(simd::reinterpret<simd::mask>(highest > 2 * largest_small_byte) != 0);
}

// Writes each line's offset, as it is after `conversion`.
[[gnu::noinline]] inline void list_zero_points(const source& from, interval lines,
                                               const byte_conversion& conversion, std::uint32_t* offsets) {
  if (from.factor.offsets == nullptr) {
    for (int64_t line = 0; line < lines.count; ++line) offsets[line] = conversion.shift;
    return;
  }
  const buffer values{offsets, 1, 0, false};
  const int element_bytes = sizeof *offsets;
  loop_nest no_loops;
  no_loops.count = 0;
  evaluate_block(from.evaluator, *from.factor.offsets, from.origin, {from.factor.lines, lines},
                 {no_loops, {0, 1}}, &values, &element_bytes, 1);
  for (int64_t line = 0; line < lines.count; ++line) offsets[line] += conversion.shift;
}

// Takes row_terms[row] * column_terms[column] off each sum.
[[gnu::noinline]] inline void subtract_products(const sum_block& sums, const std::uint32_t* row_terms,
                                                int64_t rows, const std::uint32_t* column_terms,
                                                int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    char* target = sums.base + row * sums.row_bytes;
    const std::uint32_t row_term = row_terms[row];
    for (int64_t column = 0; column < columns; column += simd::lanes, target += simd::register_bytes) {
      simd::write(target,
                  simd::read<simd::u32>(target) - simd::read<simd::u32>(column_terms + column) * row_term);
    }
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
