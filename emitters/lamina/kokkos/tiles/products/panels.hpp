// Lays a block of the right factor out as panels. Packed weights are such blocks, made in advance.
#pragma once

#include <lamina/kokkos/simd/transpose.hpp>
#include <lamina/kokkos/tiles/products/bytes.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// The depth is summed in passes of equal length, which follows from the shape alone: the order of a sum
// must not depend on the threads, and packing has to know it.
inline int64_t pass_depth(int64_t depth, int64_t longest) {
  return depth <= longest ? depth : rounded_up(divide_up(depth, divide_up(depth, longest)), 16);
}

inline constexpr int64_t longest_panel_row_bytes = 4096;

inline int64_t panel_pass_depth(const kernel_set& kernels, int64_t depth) {
  return pass_depth(depth, kernels.multiplies_bytes() ? longest_panel_row_bytes / 2
                                                      : longest_panel_row_bytes / kernels.factor_bytes);
}

inline int64_t steps_of(const kernel_set& kernels, int64_t depth) {
  return kernels.multiplies_bytes() ? divide_up(depth, 4) : depth;
}

// What each column adds to a block. A panel of bytes has one more step, for its columns' sums. The last
// panel is only as many vectors wide as it needs.
inline int64_t panel_column_bytes(const kernel_set& kernels, int64_t depth) {
  return (steps_of(kernels, depth) + (kernels.multiplies_bytes() ? 1 : 0)) * kernels.step_bytes;
}

inline int64_t vector_columns(const kernel_set& kernels, int64_t columns) {
  return (columns + kernels.lanes - 1) & -int64_t{kernels.lanes};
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
      if (!kernels.multiplies_bytes()) {
        return copy_adjacent_lines(from, offsets[0], {from.factor.depth, depth}, target, row_bytes);
      }
      const loop inner = innermost(from.factor.depth);
      if (inner.extent == 4 && stride_along(from.strides, inner) == 1 && depth.count % 4 == 0) {
        loop_nest groups = from.factor.depth;
        groups.pop_back();
        return copy_adjacent_lines(from, offsets[0], {groups, {depth.begin / 4, depth.count / 4}}, target,
                                   row_bytes);
      }
    }
  }
  const int64_t line_bytes = rounded_up(depth_bytes, 64);
  from.copy_lines(lines, depth, scratch, line_bytes, offsets);
  transpose_lines(kernels, scratch, line_bytes, lines.count, depth_bytes, target, row_bytes);
}

// Copies whole panels of contiguous lines, a step of all of them at a time, as they lie in memory.
[[gnu::noinline]] inline void copy_across_panels(const source& from, int64_t first_line, int64_t panels,
                                                 interval depth, char* target) {
  constexpr int64_t row_bytes = int64_t{tile_vectors} * simd::register_bytes, steps_ahead = 8;
  const int64_t step_bytes = stride_along(from.strides, innermost(from.factor.depth)) * from.element_bytes;
  for (int64_t step = 0; step < depth.count; ++step) {
    const char* row = from.data + (first_line * from.element_bytes + (depth.begin + step) * step_bytes);
    for (int64_t panel = 0; panel < panels; ++panel, row += row_bytes) {
      __builtin_prefetch(pointer_to(address_of(row) + steps_ahead * step_bytes));
      char* to = target + (panel * depth.count + step) * row_bytes;
#pragma GCC unroll 4
      for (int64_t at = 0; at < row_bytes; at += simd::register_bytes)
        simd::write(to + at, simd::read<simd::bytes>(row + at));
    }
  }
}

// Returns whether the factor is bytes, all of them small.
[[gnu::noinline]] inline bool write_panels(const kernel_set& kernels, const source& from, interval lines,
                                           interval depth, char* target, char* scratch) {
  const bool evaluates_in_place =
      from.data == nullptr && !kernels.multiplies_bytes() && runs_along_lines(from.factor, from.strides);
  bool small_bytes = kernels.multiplies_bytes();
  int64_t first = 0;
  if (from.data != nullptr && !kernels.multiplies_bytes() && from.factor.depth.size() <= 1 &&
      is_contiguous(from.factor.lines, from.strides)) {
    const int64_t panels = lines.count / kernels.panel_columns();
    copy_across_panels(from, lines.begin, panels, depth, target);
    first = panels * kernels.panel_columns();
  }
  for (; first < lines.count; first += kernels.panel_columns()) {
    const int64_t count = least(kernels.panel_columns(), lines.count - first);
    const int64_t width = vector_columns(kernels, count), row_bytes = width * kernels.step_bytes;
    char* panel = target + first * panel_column_bytes(kernels, depth.count);
    if (evaluates_in_place) {
      if (count < width) __builtin_memset(panel, 0, depth.count * row_bytes);
      from.evaluate({lines.begin + first, count}, depth, panel, 1, width);
      continue;
    }
    for (int64_t column = 0; column < count; column += kernels.lanes) {
      write_panel_vector(kernels, from, {lines.begin + first + column, least(kernels.lanes, count - column)},
                         depth, panel + column * kernels.step_bytes, row_bytes, scratch);
    }
    if (kernels.multiplies_bytes()) {
      small_bytes &=
          finish_byte_panel(panel, row_bytes, depth.count, byte_conversion(from.factor, true).flip);
    }
  }
  return small_bytes;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
