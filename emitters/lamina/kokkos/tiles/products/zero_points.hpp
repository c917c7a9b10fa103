// What a product of bytes needs around its kernels. Its factors' offsets, or zero points, are taken off the
// finished sums:
//   sum (a - p)(b - q) = sum a b - q sum a - p (sum b - depth q).
// Every term wraps in 32 bits, so the result is that of the layer as written.
#pragma once

#include <cstdint>

#include <lamina/kokkos/tiles/products/interleaved.hpp>
#include <lamina/kokkos/tiles/products/left_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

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
  return kernels_of<byte_descriptor>::add_lanes(totals) - excess * static_cast<std::uint32_t>(count);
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

// The four arrays of the formula, in a worker's scratch memory.
struct zero_point_terms {
  std::uint32_t* row_sums;
  std::uint32_t* row_zero_points;
  std::uint32_t* column_sums;  // less depth q
  std::uint32_t* column_zero_points;

  explicit zero_point_terms(const worker& self)
      : row_sums(self.room<std::uint32_t>(self.offsets.row_sums)),
        row_zero_points(self.room<std::uint32_t>(self.offsets.row_zero_points)),
        column_sums(self.room<std::uint32_t>(self.offsets.column_sums)),
        column_zero_points(self.room<std::uint32_t>(self.offsets.column_zero_points)) {}
};

// A panel has its columns' sums after its last step.
inline void sum_columns(const right_tile& tile, std::uint32_t* sums) {
  const kernel_set& kernels = *tile.kernels;
  if (tile.of.uses_dots) {
    for (int64_t column = 0; column < tile.columns.count; ++column) {
      sums[column] = line_sum(tile.data + tile.column_offsets()[column], tile.depth.count,
                              tile.of.right.factor, tile.of.right_conversion());
    }
    return;
  }
  const int64_t column_bytes = panel_column_bytes(kernels, tile.depth.count);
  for (int64_t first = 0; first < tile.columns.count; first += kernels.panel_columns()) {
    const int64_t width = vector_columns(kernels, least(kernels.panel_columns(), tile.columns.count - first));
    __builtin_memcpy(sums + first, tile.data + (first + width) * column_bytes - 4 * width, 4 * width);
  }
}

inline void note_columns(const right_tile& tile) {
  const zero_point_terms terms(tile.of.self);
  const byte_conversion right = tile.of.right_conversion();
  if (right.has_offsets) list_zero_points(tile.of.right, tile.columns, right, terms.column_zero_points);
  if (!tile.of.left_conversion().has_offsets) return;
  sum_columns(tile, terms.column_sums);
  for (int64_t column = 0; right.has_offsets && column < tile.columns.count; ++column)
    terms.column_sums[column] -=
        static_cast<std::uint32_t>(tile.depth.count) * terms.column_zero_points[column];
}

// Notes the rows' sums, and returns the rows as the kernels read them.
inline left_rows convert_rows(const left_reader& reader, const left_rows& raw, bool stay_in_place) {
  const factors& of = reader.of;
  const byte_conversion conversion = of.left_conversion();
  const int64_t depth = reader.depth.count;
  std::uint32_t* const sums = zero_point_terms(of.self).row_sums;
  for (int64_t row = 0, count = of.right_conversion().has_offsets ? raw.count : 0; row < count; ++row)
    sums[row] = line_sum(raw.base + raw.offsets[row], depth, of.left.factor, conversion);
  const bool is_copy = !of.left.has_contiguous_depth();
  if (stay_in_place || (is_copy && conversion.flip == 0 && reader.kernels.planes == 1)) return raw;
  reader.kernels.pack_left(raw, is_copy ? rounded_up(depth, simd::register_bytes) : depth, conversion.flip,
                           reader.copy(), reader.copy_row_bytes(), reader.plane_bytes());
  return is_copy ? raw : reader.copied_rows(raw.count);
}

inline void take_off_zero_points(const left_tile& left, const right_tile& right, const sum_block& sums) {
  const factors& of = right.of;
  const zero_point_terms terms(of.self);
  if (of.right_conversion().has_offsets)
    subtract_products(sums, terms.row_sums, left.range.count, terms.column_zero_points, right.columns.count);
  if (!of.left_conversion().has_offsets) return;
  list_zero_points(of.left, left.range, of.left_conversion(), terms.row_zero_points);
  subtract_products(sums, terms.row_zero_points, left.range.count, terms.column_sums, right.columns.count);
}

inline constexpr byte_operations with_zero_points{&note_columns, &interleave, &convert_rows,
                                                  &take_off_zero_points};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
