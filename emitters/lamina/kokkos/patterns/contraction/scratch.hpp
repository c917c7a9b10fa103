// Lays out each worker's scratch memory.
#pragma once

#include <cstdint>

#include <lamina/kokkos/patterns/contraction/cuts.hpp>
#include <lamina/kokkos/tiles/products/interleaved.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Offsets, in bytes.
class scratch_layout {
 public:
  factor_offsets factors;
  int64_t row_offsets[max_products], sums[max_products];
  int64_t windows[max_products][2], window_sizes[max_products][2];  // the sizes count elements
  int64_t window_depth = 0;                                         // that one copy covers, in whole passes
  bool has_totals = false;                                          // for a sum of more than passes_per_total
  int64_t totals;
  int64_t terms, folded;                      // for a fold
  int64_t fold_totals, fold_total_bytes = 0;  // for a float fold of more than a block of terms
  int64_t bytes = 0;
  // The sums of the parts, if there are several, which all workers share: by part, batch and row.
  int64_t partial_row_bytes = 0;
  int64_t partial_sum_bytes = 0;

  [[gnu::noinline]] scratch_layout(const problem& whole, const product_form& form, const task_cuts& cuts) {
    lay_out_sums(whole, form, cuts);
    if (whole.has_windows) lay_out_windows(whole, form, cuts);
    lay_out_left(whole, form, cuts);
    lay_out_right(whole, form, cuts);
    if (whole.has_bytes) lay_out_zero_points(cuts);
    if (form.interleaved_per_row != 0) lay_out_interleaved(whole, form, cuts);
    if (whole.folded.element_bytes != 0) lay_out_fold(whole, cuts);
    if (form.parts == 1) return;
    partial_row_bytes = rounded_up(form.column_count() * form.kernels(0).step_bytes, cache_line_bytes);
    partial_sum_bytes = form.parts * whole.batch_size * form.row_count() * partial_row_bytes;
  }

 private:
  int64_t reserve(int64_t size) {
    const int64_t offset = bytes;
    bytes += (size + cache_line_bytes - 1) & -cache_line_bytes;
    return offset;
  }

  // The kernels write whole register tiles.
  void lay_out_sums(const problem& whole, const product_form& form, const task_cuts& cuts) {
    const int64_t rows = cuts.holds_whole_block ? cuts.rows.size : least(cuts.strip_rows, cuts.rows.size);
    const int64_t count = (rows + most_tile_rows - 1) * cuts.pitch;
    for (int product = 0; product < whole.product_count; ++product) {
      row_offsets[product] = reserve((cuts.rows.size + most_tile_rows) * 8);
      sums[product] = reserve(count * form.kernels(product).step_bytes);
      has_totals |= whole.depth_size > tuning::passes_per_total * form.pass_depths[product];
    }
    totals = reserve(has_totals ? count * 8 : 0);
  }

  // Of one position of the outermost loop.
  static int64_t image_depth(const problem& whole, const factor_access& factor) {
    return factor.depth.empty() ? 1 : whole.depth_size / factor.depth[0].extent;
  }

  static int64_t window_size(const problem& whole, const product_form& form, const task_cuts& cuts,
                             const factor_access& factor, interval depth) {
    bool is_right = false;
    for (int product = 0; product < whole.product_count; ++product)
      is_right = is_right || &factor == &form.right(product);
    const int64_t size = factor.padded->size_of(
        {whole, factor, point{}, {0, (is_right ? cuts.columns : cuts.rows).size}, depth});
    // Blocks of columns are not boxes, and most touch one more row of the tensor than the first.
    return is_right && cuts.columns.count > 1 ? 2 * size : size;
  }

  // A stretch that ends within an image copies all of that, so it is shorter than a few only where it must
  // be.
  [[gnu::cold]] static int64_t stretch_of_windows(const problem& whole, const product_form& form,
                                                  const task_cuts& cuts) {
    constexpr int64_t few_images = 4;
    const int64_t pass = form.pass_depths[0];
    int64_t depth = form.part_depth;
    for (const factor_access& factor : whole.products[0].sides) {
      while (factor.padded != nullptr && depth > pass) {
        const int64_t bytes =
            window_size(whole, form, cuts, factor, {0, depth}) * form.kernels(0).factor_bytes;
        const bool has_many = depth >= 2 * few_images * image_depth(whole, factor);
        if (bytes <= (has_many ? tuning::panel_block_bytes : tuning::largest_window_bytes / 2)) break;
        depth = rounded_up(depth / 2, pass);
      }
    }
    return depth;
  }

  // A task whose window is larger than the first task's evaluates the factor instead.
  [[gnu::cold]] void lay_out_windows(const problem& whole, const product_form& form, const task_cuts& cuts) {
    window_depth =
        form.copies_windows_in_stretches ? stretch_of_windows(whole, form, cuts) : whole.depth_size;
    for (int product = 0; product < whole.product_count; ++product) {
      for (int side = 0; side < 2; ++side) {
        const factor_access& factor = whole.products[product].sides[side];
        window_sizes[product][side] = 0;
        if (factor.padded == nullptr || whole.depth_size == 0 || whole.fold_size == 0) continue;
        const int64_t most = tuning::largest_window_bytes / form.kernels(product).factor_bytes;
        int64_t size = window_size(whole, form, cuts, factor, {0, window_depth});
        if (size > most) continue;
        // A stretch that starts at the end of an image reaches furthest.
        const int64_t latest = least(image_depth(whole, factor) - 1, whole.depth_size - window_depth);
        size = greatest(size, least(window_size(whole, form, cuts, factor, {latest, window_depth}), most));
        window_sizes[product][side] = size;
        windows[product][side] = reserve(size * form.kernels(product).factor_bytes);
      }
    }
  }

  void lay_out_left(const problem& whole, const product_form& form, const task_cuts& cuts) {
    const int64_t rows = least(cuts.strip_rows, cuts.rows.size);
    int64_t row_bytes = 0, steps = 0;
    for (int product = 0; product < whole.product_count; ++product) {
      const kernel_set& kernels = form.kernels(product);
      const factor_access& left = form.left(product);
      const int64_t depth = form.pass_depths[product];
      row_bytes = greatest(row_bytes, kernels.planes * line_bytes_of(kernels, depth) + cache_line_bytes);
      if (!is_contiguous(left.depth, left.strides) || left.padded != nullptr) steps = greatest(steps, depth);
    }
    factors.copy_offsets = reserve((rows + most_tile_rows) * 8);
    factors.step_offsets = reserve(steps * 4);
    factors.left = reserve(rows * row_bytes);
  }

  void lay_out_right(const problem& whole, const product_form& form, const task_cuts& cuts) {
    int64_t right = 0, panel_scratch = 0;
    for (int product = 0; product < whole.product_count; ++product) {
      const kernel_set& kernels = form.kernels(product);
      const int64_t depth = form.pass_depths[product], columns = cuts.columns.size;
      if (form.uses_dots && !form.right(product).lies_ready_for_dots()) {
        right = greatest(right, columns * (line_bytes_of(kernels, depth) + cache_line_bytes));
      } else if (!form.uses_dots && (form.right(product).packed == nullptr || form.widens_panels(product))) {
        right = greatest(right, vector_columns(kernels, columns) * panel_column_bytes(kernels, depth));
        panel_scratch = greatest(panel_scratch, panel_scratch_bytes(kernels, depth));
      }
    }
    factors.column_offsets = reserve(form.uses_dots ? (cuts.pitch + most_dot_columns) * 8 : 0);
    factors.right = reserve(right);
    factors.panel_scratch = reserve(panel_scratch);  // It also covers panel_overread_bytes.
  }

  void lay_out_zero_points(const task_cuts& cuts) {
    constexpr int64_t term_bytes = sizeof(std::uint32_t);
    factors.row_sums = reserve(2 * term_bytes * cuts.strip_rows);
    factors.row_zero_points = factors.row_sums + term_bytes * cuts.strip_rows;
    factors.column_sums = reserve(2 * term_bytes * cuts.pitch);
    factors.column_zero_points = factors.column_sums + term_bytes * cuts.pitch;
  }

  [[gnu::cold]] void lay_out_interleaved(const problem& whole, const product_form& form,
                                         const task_cuts& cuts) {
    const int64_t steps = steps_of(form.kernels(0), whole.depth_size);
    const int64_t words = steps * form.kernels(0).planes;
    factors.depth_offsets = reserve(4 * steps * 8);
    factors.strands = reserve(words * int64_t{sizeof(strand)});
    factors.word_offsets = reserve(words * 4);
    factors.word_strands = reserve(words * 4);
    factors.interleaved_rows = reserve((cuts.rows.size + most_tile_rows) * 8);
    factors.interleaved_bytes = words * strand_bytes(cuts.rows.size * form.interleaved_per_row);
    factors.interleaved = reserve(factors.interleaved_bytes);
  }

  [[gnu::cold]] void lay_out_fold(const problem& whole, const task_cuts& cuts) {
    const folding& fold = whole.folded;
    const int64_t row_bytes = cuts.pitch * fold.element_bytes;
    terms = reserve(fold.term != nullptr ? cuts.strip_rows * row_bytes : 0);
    folded = reserve(rounded_up(cuts.rows.size, cuts.strip_rows) * row_bytes);
    const bool carries = fold.carry != nullptr && whole.fold_size > tuning::terms_in_a_block;
    fold_totals = reserve(carries ? cuts.folded_count(cuts.rows.size) * fold.element_bytes : 0);
    fold_total_bytes = bytes - fold_totals;
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
