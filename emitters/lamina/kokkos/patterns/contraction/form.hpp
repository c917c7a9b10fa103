// Which kernels multiply a contraction: which factor is their right one, whether they are tiles or dots, and
// how deep a pass is. This settles the order of every sum, so it never depends on the number of threads.
#pragma once

#include <lamina/kokkos/tiles/products/panels.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

class product_form {
 public:
  int right_side;
  bool uses_dots;
  bool turns_left;  // whether it is a transposed matrix, which is copied into rows
  int64_t pass_depths[max_products];
  const matrix_unit* units[max_products];  // null where vectors multiply
  // Of the depth, which tasks sum apart. All but the last have `part_depth` terms, in whole passes.
  int64_t parts = 1;
  int64_t part_depth;
  bool copies_windows_in_stretches;  // of the depth, rather than once for each task
  int64_t interleaved_per_row = 0;   // see positions_to_interleave

  [[gnu::noinline]] explicit product_form(const problem& whole) : whole_(whole) {
    choose_side();
    turns_left = !uses_dots && !whole.spares_scratch &&
                 column_count() >= tuning::least_columns_to_turn_left && !kernels(0).has_groups() &&
                 is_transposed(left(0));
    for (int product = 0; product < whole.product_count; ++product) {
      pass_depths[product] = choose_pass_depth(kernels(product), right(product));
      units[product] = uses_dots ? nullptr : unit_for(kernels(product), row_count());
    }
    copies_windows_in_stretches =
        whole.has_windows && !whole.has_bytes && whole.product_count == 1 &&
        whole.folded.element_bytes == 0 &&
        whole.depth_size >= tuning::least_depth_for_each_line * greatest(row_count(), column_count()) &&
        whole.depth_size > pass_depths[0];
    part_depth = whole.depth_size;
    if (whole.depth_size >= tuning::fewest_parts * tuning::shortest_part) choose_parts();
    if (whole.has_bytes && !uses_dots) interleaved_per_row = positions_to_interleave(right_side);
  }

  int64_t most_interleaved_rows() const { return rows_that_fit(interleaved_per_row); }

  // Whether packed panels of 16-bit floats are widened a block at a time, rather than in registers.
  bool widens_panels(int product) const {
    return right(product).has_narrow_panels() && row_count() >= tuning::least_rows_to_widen_panels &&
           !whole_.spares_scratch;
  }

  int left_side() const { return 1 - right_side; }
  // Whether the output is closest to contiguous along the kernels' rows.
  bool transposes() const { return whole_.output_side != right_side; }
  int64_t row_count() const { return whole_.line_count[left_side()]; }
  int64_t column_count() const { return whole_.line_count[right_side]; }
  const kernel_set& kernels(int product) const { return *whole_.products[product].kernels; }
  const factor_access& left(int product) const { return factor(product, left_side()); }
  const factor_access& right(int product) const { return factor(product, right_side); }

 private:
  const factor_access& factor(int product, int side) const { return whole_.products[product].sides[side]; }

  static bool is_transposed(const factor_access& factor) {
    return factor.data != nullptr && factor.depth.size() == 1 &&
           !is_contiguous(factor.depth, factor.strides) &&
           stride_along(factor.strides, innermost(factor.lines)) == 1;
  }

  // A unit sums in an order of its own, so with packed floats the number of rows has no say.
  const matrix_unit* unit_for(const kernel_set& kernels, int64_t rows) const {
    const matrix_unit* const unit = kernels.unit;
    if (unit == nullptr || steps_of(kernels, whole_.depth_size) < unit->fewest_steps) return nullptr;
    const bool is_promised = kernels.rounds && packed_side() != none;
    const bool pays = rows >= unit->fewest_rows && !whole_.spares_scratch;
    return (is_promised || pays) && unit->is_usable() ? unit : nullptr;
  }

  // With few rows, panels would cost more to make than they save.
  bool suits_dots(int side) const {
    const bool is_deep = whole_.depth_size >= tuning::deep_dot_depth;
    const matrix_unit* const unit = unit_for(*whole_.products[0].kernels, whole_.line_count[side]);
    const bool has_rival = unit != nullptr && unit->loads_whole_tiles;
    if (whole_.line_count[1 - side] > (is_deep && !has_rival ? 3 * dot_rows : dot_rows)) return false;
    for (int product = 0; product < whole_.product_count; ++product) {
      const factor_access& right = factor(product, side);
      const bool follows_depth = right.data != nullptr ? is_contiguous(right.depth, right.strides)
                                                       : !runs_along_lines(right, right.strides);
      if (!follows_depth) return false;
    }
    return true;
  }

  // A rough count of cycles for one slice of the first product, with `side` in panels.
  double panel_cost(int side) const {
    const kernel_set& kernels = *whole_.products[0].kernels;
    const factor_access &left = factor(0, 1 - side), &right = factor(0, side);
    const auto real = [](int64_t count) { return static_cast<double>(count); };
    const double m = real(whole_.line_count[1 - side]), n = real(whole_.line_count[side]);
    const double k = real(whole_.depth_size), steps = real(steps_of(kernels, whole_.depth_size));
    const double vectors = real(vector_columns(kernels, whole_.line_count[side])) / kernels.lanes;
    const loop line = innermost(right.lines);
    const int64_t spacing = stride_along(right.strides, line);
    const bool fills_vectors = line.extent % kernels.lanes == 0 || line.extent >= 4 * kernels.lanes;
    const bool is_interleaved =
        kernels.has_groups() && spacing == 1 && line.extent >= kernels.lanes && !whole_.spares_scratch;
    const bool right_is_dense = is_contiguous(right.depth, right.strides) || is_interleaved ||
                                (spacing * kernels.factor_bytes == kernels.step_bytes && fills_vectors);
    const bool left_is_in_place = (left.data != nullptr || left.padded != nullptr) &&
                                  (!kernels.has_groups() || is_contiguous(left.depth, left.strides));
    const matrix_unit* const unit = unit_for(kernels, whole_.line_count[1 - side]);
    const double step_cycles = unit != nullptr ? (vectors + 2) / unit->tile_steps
                               : vectors == 1  ? 0.7
                                               : 0.5 * vectors;
    const bool interleaves = whole_.has_bytes && positions_to_interleave(side) != 0;
    const double left_cycles = interleaves ? 0.05 : left_is_in_place ? 0 : 0.5 * (1 + n / 128);
    return m * steps * step_cycles + n * (right_is_dense ? 0.4 * steps : 1.5 * k) + m * k * left_cycles +
           (whole_.output_side == side ? 0 : 0.5 * m * n);
  }

  // The side whose packing settles the form, so that the other side's size cannot change the order of a
  // float sum; or none.
  int packed_side() const {
    int side_of_copy = none;
    for (int side = 0; side < 2; ++side) {
      for (int product = 0; product < whole_.product_count; ++product) {
        if (factor(product, side).packed != nullptr) return side;
        if (factor(product, side).is_constant && whole_.products[product].kernels->rounds)
          side_of_copy = side;
      }
    }
    return side_of_copy;
  }

  void choose_side() {
    uses_dots = false;
    right_side = packed_side();
    if (right_side != none) return;
    right_side = whole_.line_count[0] > whole_.line_count[1] ? 0 : 1;
    uses_dots = suits_dots(right_side);
    if (!uses_dots) right_side = panel_cost(0) < panel_cost(1) ? 0 : 1;
  }

  // Packed weights promise a row the same bits at any batch size.
  [[gnu::cold]] void choose_parts() {
    const bool has_few_lines = greatest(row_count(), column_count()) <= tuning::most_lines_of_parts;
    if (uses_dots || whole_.product_count > 1 || whole_.folded.element_bytes != 0 ||
        !(whole_.has_windows ? copies_windows_in_stretches : has_few_lines) || whole_.spares_scratch ||
        packed_side() != none ||
        row_count() * column_count() * whole_.depth_size <
            tuning::fewest_outputs_of_parts * tuning::fewest_parts * tuning::shortest_part)
      return;
    const int64_t with_room = tuning::most_partial_sums / (row_count() * column_count()) / whole_.batch_size;
    const int64_t wanted =
        least(least(whole_.depth_size / tuning::shortest_part, tuning::most_parts), with_room);
    if (wanted < tuning::fewest_parts) return;
    part_depth = rounded_up(divide_up(whole_.depth_size, wanted), pass_depths[0]);
    parts = divide_up(whole_.depth_size, part_depth);
  }

  // With `side` in panels: the most positions that a row of patches is expected to add to their interleaved
  // copy, or 0 if they are gathered. Only those have the sums that a zero point of the other factor needs.
  [[gnu::cold]] int64_t positions_to_interleave(int side) const {
    const kernel_set& bytes = kernels(0);
    const factor_access& patches = factor(0, 1 - side);
    const int64_t rows = whole_.line_count[1 - side], depth = whole_.depth_size;
    const bool is_windowed = patches.padded != nullptr;
    const bool is_scattered =
        is_windowed || (patches.data != nullptr && !is_contiguous(patches.depth, patches.strides));
    if (!is_scattered || whole_.product_count > 1 || whole_.spares_scratch ||
        unit_for(bytes, rows) != nullptr || depth == 0 || depth > panel_pass_depth(bytes, depth) ||
        whole_.line_count[side] > tuning::most_columns_to_interleave ||
        byte_conversion(factor(0, side), true).has_offsets ||
        whole_.fold_size > tuning::furthest_interleaved_gap)
      return 0;
    const loop line = innermost(patches.lines);
    const int64_t spacing =
        is_windowed ? patches.padded->innermost_step(line) : stride_along(patches.strides, line);
    if (spacing < 1 || spacing > tuning::widest_interleaved_spacing) return 0;
    const int64_t positions = 2 * greatest(spacing, whole_.fold_size);
    return least(rows_that_fit(positions), rows) >= tuning::fewest_interleaved_rows ? positions : 0;
  }

  int64_t rows_that_fit(int64_t positions_each) const {
    const int64_t position_bytes = steps_of(kernels(0), whole_.depth_size) * kernels(0).planes * 4;
    return tuning::interleaved_bytes / position_bytes / positions_each;
  }

  int64_t choose_pass_depth(const kernel_set& kernels, const factor_access& right) const {
    if (uses_dots) return pass_depth(whole_.depth_size, tuning::longest_dot_bytes / kernels.factor_bytes);
    const bool is_read_across = row_count() <= tuning::most_rows_for_shallow_passes &&
                                column_count() >= tuning::least_columns_for_shallow_passes &&
                                packed_side() == none && !kernels.has_groups() &&
                                runs_along_lines(right, right.strides);
    if (is_read_across) return pass_depth(whole_.depth_size, tuning::shallow_pass_depth);
    // Shallower blocks are wider, so that the left factor is turned fewer times.
    if (turns_left && packed_side() == none) return pass_depth(whole_.depth_size, tuning::turned_pass_depth);
    return panel_pass_depth(kernels, whole_.depth_size);
  }

  const problem& whole_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
