// Lays a block of the right factor out as panels. Packed weights are such blocks, made in advance.
#pragma once

#include <lamina/kokkos/simd/transpose.hpp>
#include <lamina/kokkos/tiles/products/adjacent.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// The depth is summed in passes of equal length, which follows from the shape alone: the order of a sum
// must not depend on the threads, and packing has to know it.
inline int64_t pass_depth(int64_t depth, int64_t longest) {
  return depth <= longest ? depth : rounded_up(divide_up(depth, divide_up(depth, longest)), 16);
}

inline int64_t panel_pass_depth(const kernel_set& kernels, int64_t depth) {
  const int64_t longest = tuning::longest_panel_row_bytes / (kernels.has_groups() ? 2 : 1);
  return pass_depth(depth, longest / kernels.factor_bytes);
}

// What each column adds to a block. A panel of bytes has one more step, for its columns' sums. The last
// panel is only as many vectors wide as it needs.
inline int64_t panel_column_bytes(const kernel_set& kernels, int64_t depth) {
  return (steps_of(kernels, depth) + (kernels.multiplies_bytes() ? 1 : 0)) * kernels.panel_step_bytes;
}

// The scratch memory that write_panels needs.
inline int64_t panel_scratch_bytes(const kernel_set& kernels, int64_t depth) {
  return kernels.lanes * rounded_up(depth * kernels.factor_bytes, 64);
}

// Turns up to a vector of contiguous lines into columns.
[[gnu::noinline]] inline void transpose_lines(const kernel_set& kernels, const char* lines,
                                              int64_t line_bytes, int64_t count, int64_t depth_bytes,
                                              char* target, int64_t row_bytes) {
  int64_t done = 0;
  if (kernels.step_bytes == 4 && count == simd::lanes) {
    for (; done + 16 <= depth_bytes; done += 16) {
      simd::f32 steps[4];
      simd::load_columns(lines + done, line_bytes, steps);
#pragma GCC unroll 4
      for (int step = 0; step < 4; ++step, target += row_bytes) simd::write(target, steps[step]);
    }
  }
  if (constexpr int side = simd::register_bytes / 8; kernels.step_bytes == 8 && count == side) {
    for (; done + simd::register_bytes <= depth_bytes; done += simd::register_bytes) {
      simd::native<double> square[side];
#pragma GCC unroll 8
      for (int line = 0; line < side; ++line)
        square[line] = simd::read<simd::native<double>>(lines + line * line_bytes + done);
      simd::transpose(square);
#pragma GCC unroll 8
      for (int step = 0; step < side; ++step, target += row_bytes) simd::write(target, square[step]);
    }
  }
  for (const int64_t unit = kernels.step_bytes; done < depth_bytes; done += unit, target += row_bytes) {
    simd::write(target, simd::bytes{});
    const auto size = static_cast<int>(least(unit, depth_bytes - done));
    for (int64_t line = 0; line < count; ++line) {
      simd::copy_in_two_pieces<8>(target + line * unit, lines + line * line_bytes + done, size);
    }
  }
}

// Copies a whole vector of lines whose steps lie side by side, `start` bytes into the source. `steps` is the
// depth, counted in steps.
[[gnu::noinline]] inline void copy_adjacent_lines(const source& from, int64_t start, stretch steps,
                                                  char* target, int64_t row_bytes) {
  point position;
  for (run_walker walker(steps.nest, steps.range, position); walker.more(); walker.next()) {
    const int64_t step = stride_along(from.strides, walker.run()) * from.element_bytes;
    const char* first =
        from.data + (start + offset_of(steps.nest, position, from.strides) * from.element_bytes);
    for (int64_t each = 0, count = walker.run().extent; each < count; ++each, target += row_bytes) {
      simd::write(target, simd::read<simd::bytes>(first + each * step));
    }
  }
}

// Writes one vector of a panel's columns.
inline void write_panel_vector(const kernel_set& kernels, const source& from, interval lines, interval depth,
                               char* target, int64_t row_bytes, char* scratch) {
  const int64_t depth_bytes = depth.count * from.element_bytes;
  int64_t offsets[simd::lanes];
  if (from.data != nullptr) {
    from.list_lines(lines, offsets);
    const int64_t spacing = lines.count > 1 ? offsets[1] - offsets[0] : 0;
    bool evenly_spaced = true;
    for (int64_t line = 2; line < lines.count; ++line)
      evenly_spaced &= offsets[line] - offsets[line - 1] == spacing;
    if (evenly_spaced && from.has_contiguous_depth()) {
      const char* first = from.data + (offsets[0] + depth.begin * from.element_bytes);
      return transpose_lines(kernels, first, spacing, lines.count, depth_bytes, target, row_bytes);
    }
    if (evenly_spaced && lines.count == kernels.lanes && spacing == kernels.step_bytes) {
      if (!kernels.has_groups()) {
        return copy_adjacent_lines(from, offsets[0], {from.factor.depth, depth}, target, row_bytes);
      }
      const loop inner = innermost(from.factor.depth);
      const int group = kernels.step_bytes / kernels.factor_bytes;
      if (inner.extent == group && stride_along(from.strides, inner) == 1 && depth.count % group == 0) {
        loop_nest groups = from.factor.depth;
        groups.pop_back();
        return copy_adjacent_lines(from, offsets[0], {groups, {depth.begin / group, depth.count / group}},
                                   target, row_bytes);
      }
    }
  }
  const int64_t line_bytes = rounded_up(depth_bytes, 64);
  from.copy_lines(lines, depth, scratch, line_bytes, offsets);
  transpose_lines(kernels, scratch, line_bytes, lines.count, depth_bytes, target, row_bytes);
}

inline void write_panel(const kernel_set& kernels, const source& from, interval lines, interval depth,
                        char* panel, char* scratch) {
  const int64_t width = vector_columns(kernels, lines.count), row_bytes = width * kernels.step_bytes;
  if (from.data == nullptr && !kernels.has_groups() && runs_along_lines(from.factor, from.strides)) {
    if (lines.count < width) __builtin_memset(panel, 0, depth.count * row_bytes);
    return from.evaluate(lines, depth, panel, 1, width);
  }
  for (int64_t column = 0; column < lines.count; column += kernels.lanes) {
    write_panel_vector(kernels, from, {lines.begin + column, least(kernels.lanes, lines.count - column)},
                       depth, panel + column * kernels.step_bytes, row_bytes, scratch);
  }
}

// Returns whether the factor is bytes, all of them small.
[[gnu::noinline]] inline bool write_panels(const kernel_set& kernels, const source& from, interval lines,
                                           interval depth, char* target, char* scratch) {
  const int64_t column_bytes = panel_column_bytes(kernels, depth.count);
  const bool are_adjacent = has_adjacent_lines(from);
  if (are_adjacent) piece_cutter(kernels, from, lines, depth).write_panels(target, column_bytes);
  bool small_bytes = kernels.multiplies_bytes();
  for (int64_t first = 0; first < lines.count; first += kernels.panel_columns()) {
    const int64_t count = least(kernels.panel_columns(), lines.count - first);
    char* const panel = target + first * column_bytes;
    if (!are_adjacent) write_panel(kernels, from, {lines.begin + first, count}, depth, panel, scratch);
    if (!kernels.multiplies_bytes()) continue;
    small_bytes &= kernels.finish_panel(panel, vector_columns(kernels, count) * kernels.step_bytes,
                                        depth.count, byte_conversion(from.factor, true).flip);
  }
  return small_bytes;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
