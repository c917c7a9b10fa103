// Cuts a contraction into tasks.
//
// A task is a block of rows by a block of columns, over the whole depth or a part of it. Its block of panels
// stays in the second-level cache while the rows pass by in strips, and each strip's sums go through the
// epilogue while they are still in the first. The number of workers changes the blocks, but never the order
// of a sum.
#pragma once

#include <lamina/kokkos/patterns/contraction/blocking.hpp>
#include <lamina/kokkos/patterns/contraction/form.hpp>
#include <lamina/kokkos/threads/launcher.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

class task_cuts {
 public:
  int workers;
  blocking rows;
  blocking columns;
  int64_t strip_rows;
  int64_t pitch;           // of the sums, in elements
  bool holds_whole_block;  // of sums; otherwise one strip at a time

  // Where the next block of panels is prefetched, two have to fit the cache.
  [[gnu::noinline]] task_cuts(const problem& whole, const product_form& form, bool prefetches_panels,
                              int most_workers)
      : whole_(whole), form_(form) {
    const double cycles = most_workers == 1 ? 0 : work();
    workers = launcher{most_workers}.for_cycles(cycles).workers;
    holds_whole_block = whole.product_count > 1 || form.pass_depths[0] < whole.depth_size;
    bool reuses_panels = !holds_whole_block;
    for (const loop& each : whole.fold) reuses_panels &= !has(form.right(0).slices, each.index);
    cut_columns(prefetches_panels ? tuning::panel_block_bytes / 2 : tuning::panel_block_bytes);
    const int64_t most_rows = reuses_panels ? most_rows_with_reuse() : tuning::most_block_rows;
    cut_rows(form.interleaved_per_row == 0 ? most_rows : least(most_rows, form.most_interleaved_rows()));
    if (workers > 1)
      share_out(cycles < 1e15 ? static_cast<int64_t>(cycles) : INT64_MAX, reuses_panels && !form.uses_dots);
    workers = static_cast<int>(least(workers, tasks()));
    cut_strips();
    if (reuses_panels && form.row_count() >= 2 * tuning::band_rows && takes_bands())
      band_blocks_ = divide_up(tuning::band_rows, rows.size);
  }

  // Tasks go down the rows of one block of columns after another. With bands, they do so a band at a time.
  int64_t without_bands(int64_t task) const {
    if (band_blocks_ == 0) return task;
    const int64_t within = task % (rows.count * columns.count), band_tasks = band_blocks_ * columns.count;
    const int64_t first = within / band_tasks * band_blocks_,
                  height = least(band_blocks_, rows.count - first);
    const int64_t in_band = within % band_tasks;
    return task - within + in_band / height * rows.count + first + in_band % height;
  }

  int64_t blocks() const { return whole_.batch_size * rows.count * columns.count; }
  int64_t tasks() const { return blocks() * form_.parts; }
  int64_t strips() const { return divide_up(rows.size, strip_rows); }  // of the largest block
  // The elements that hold the folded values of so many rows. A strip's terms may be transposed.
  int64_t folded_count(int64_t some_rows) const {
    const bool by_columns = whole_.folded.term != nullptr && form_.transposes();
    return (by_columns ? rounded_up(some_rows, strip_rows) : some_rows) * pitch;
  }

 private:
  static constexpr int64_t tall_tile_rows = 32;

  bool has_tall_tiles() const {
    return form_.units[0] != nullptr && form_.units[0]->tile_rows == tall_tile_rows && !whole_.spares_scratch;
  }

  // Each block of columns revisits the output's pages, and the processor remembers only a thousand or two.
  // Packed panels cost little to fetch again for each band of rows, unless a matrix unit multiplies them.
  bool takes_bands() const {
    return columns.count > 1 && form_.right(0).packed != nullptr && !form_.widens_panels(0) &&
           form_.units[0] == nullptr && !form_.transposes();
  }

  // In cycles: multiplying, reading the right factor, and the epilogue.
  double work() const {
    const kernel_set& kernels = form_.kernels(0);
    const auto m = static_cast<double>(form_.row_count());
    const auto depth_bytes = static_cast<double>(whole_.depth_size) * kernels.factor_bytes;
    const double at_once = form_.units[0] != nullptr ? divide_up(form_.units[0]->tile_steps, 4) : 1;
    const double per_column = depth_bytes * (m / at_once + 2) / (2 * simd::register_bytes) + m / 2;
    return per_column * static_cast<double>(form_.column_count()) * whole_.product_count *
           static_cast<double>(whole_.batch_size) * static_cast<double>(whole_.fold_size);
  }

  void cut_columns(int64_t block_bytes) {
    int64_t unit = most_dot_columns, column_bytes = 1;
    for (int product = 0; product < whole_.product_count; ++product) {
      const kernel_set& kernels = form_.kernels(product);
      unit = greatest(unit, form_.uses_dots ? kernels.lanes : kernels.panel_columns());
      column_bytes = greatest(column_bytes, form_.pass_depths[product] * kernels.factor_bytes);
    }
    int64_t most_columns = tuning::most_block_columns;
    if (least(form_.column_count(), most_columns) * column_bytes > block_bytes && !streams_right())
      most_columns = greatest(block_bytes / column_bytes / unit, 1) * unit;
    // A single row goes through four panels at once.
    if (!form_.uses_dots && form_.row_count() == 1) unit *= 4;
    const factor_access& right = form_.right(0);
    const box_sizes boxes = right.padded != nullptr && right.packed == nullptr
                                ? boxes_of(right, most_columns)
                                : box_sizes{form_.column_count(), 1};
    columns.cut(form_.column_count(), boxes.period, greatest(unit, boxes.unit), most_columns);
  }

  int64_t most_rows_with_reuse() const {
    if (whole_.folded.element_bytes != 0) return tuning::most_block_rows_with_fold;
    return form_.left(0).depth.size() > 1 ? tuning::most_block_rows_of_patches : tuning::most_block_rows;
  }

  // A register tile has 4, 6 or 8 rows, and a transposed strip should be whole vectors long too.
  void cut_strips() {
    pitch = rounded_up(columns.size, greatest(most_dot_columns, simd::lanes));
    const int64_t unit = has_tall_tiles() ? tall_tile_rows : form_.transposes() || form_.turns_left ? 48 : 24;
    strip_rows = unit;
    if (rows.size > unit)
      strip_rows =
          least(greatest(tuning::strip_bytes / 4 / pitch / unit, 1) * unit, rounded_up(rows.size, unit));
  }

  // Whether each right factor is read once, where it lies, so that a block of it need not fit a cache.
  bool streams_right() const {
    for (int product = 0; product < whole_.product_count; ++product) {
      const factor_access& right = form_.right(product);
      const bool sums_columns =
          form_.kernels(product).multiplies_bytes() &&
          byte_conversion(form_.left(product), form_.kernels(product).left_is_signed).has_offsets;
      if (form_.uses_dots ? !right.lies_ready_for_dots() || sums_columns
                          : right.packed == nullptr || form_.row_count() > 1)
        return false;
    }
    return true;
  }

  void cut_rows(int64_t most_rows) {
    // Blocks are whole tiles, unless they are so few that equal shares matter more.
    const kernel_set& kernels = form_.kernels(0);
    int64_t unit = form_.column_count() <= kernels.lanes ? most_tile_rows : kernels.tile_rows;
    if (whole_.batch_size * columns.count * form_.row_count() < 32 * int64_t{workers}) unit = 4;
    if (form_.transposes()) unit = form_.row_count() >= 1024 ? 48 : 16;
    if (has_tall_tiles()) unit = tall_tile_rows;
    const factor_access& left = form_.left(0);
    const box_sizes boxes =
        left.padded != nullptr ? boxes_of(left, most_rows) : box_sizes{form_.row_count(), unit};
    rows.cut(form_.row_count(), boxes.period, boxes.unit, most_rows);
  }

  struct box_sizes {
    int64_t period;
    int64_t unit;
  };

  // A block of a padded factor's lines should be a box, so that the window which it reads is small.
  static box_sizes boxes_of(const factor_access& factor, int64_t most_lines) {
    box_sizes found{1, 1};
    for (int level = factor.lines.size() - 1; level >= 0 && found.period <= most_lines; --level)
      found = {found.period * factor.lines[level].extent, found.period};
    return found;
  }

  // Workers help each other out, a task at a time. Smaller blocks of rows cost almost nothing where the
  // panels stay; anything else is cut only until each worker has a few tasks, and then until all have as
  // many.
  [[gnu::cold, gnu::noinline]] void share_out(int64_t cycles, bool reuses_panels) {
    // Each block of a convolution copies a border, and lists its steps.
    const int64_t most_for_each = form_.left(0).padded != nullptr ? tuning::most_padded_tasks_per_worker : 64;
    const int64_t plenty = greatest(workers, least(cycles / tuning::task_cycles, most_for_each * workers));
    const auto rows_are_cheap = [&] { return reuses_panels && rows.can_shrink() && rows.size >= 48; };
    const auto next_to_cut = [&]() -> blocking* {
      const bool rows_can_shrink = rows.can_shrink() && rows.size >= 16;
      // Where both factors are copied for each block, a square one copies least.
      const bool prefers_rows = rows.size >= (reuses_panels ? 48 : (form_.turns_left ? 1 : 4) * columns.size);
      if (rows_can_shrink && (prefers_rows || !columns.can_shrink())) return &rows;
      return columns.can_shrink() ? &columns : nullptr;
    };
    const int64_t for_each_worker = form_.parts > 1 ? 1 : reuses_panels || form_.turns_left ? 2 : 4;
    while (next_to_cut() != nullptr &&
           tasks() < (rows_are_cheap() ? plenty : least(plenty, for_each_worker * workers)))
      next_to_cut()->halve();
    while (next_to_cut() != nullptr && tasks() < 8 * int64_t{workers} && tasks() % workers != 0)
      next_to_cut()->add_block();
  }

  const problem& whole_;
  const product_form& form_;
  int64_t band_blocks_ = 0;  // of rows
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
