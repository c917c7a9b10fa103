// Chooses a contraction's form, cuts it into tasks, and lays out each worker's scratch memory.
//
// A task is a block of rows by a block of columns, over the whole depth. Its block of panels stays in the
// second-level cache while the rows pass by in strips, and each strip's sums go through the epilogue while
// they are still in the first. The number of workers changes the blocks, but never the order of a sum.
#pragma once

#include <lamina/kokkos/threads/launcher.hpp>
#include <lamina/kokkos/tiles/products/panels.hpp>
#include <lamina/kokkos/tiles/products/window.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Half the smallest second-level cache that is common with the instruction set.
inline constexpr int64_t panel_block_bytes = (simd::register_bytes == 64 ? 512 : 256) * 1024;
inline constexpr int64_t strip_bytes = 12 * 1024;
inline constexpr int64_t longest_dot_bytes = 16 * 1024;
inline constexpr int64_t largest_window_bytes = 4 * 1024 * 1024;
// A smaller tensor is likely to be in a second-level cache.
inline constexpr int64_t least_prefetched_bytes = 1024 * 1024;
// After this many passes the sums are moved to a second total, so that very long sums stay accurate.
inline constexpr int64_t passes_per_total = 64;

// Cuts a range into blocks that differ by at most one unit, and start afresh at each multiple of a period.
class blocking {
 public:
  int64_t size;  // of the first block, than which none is larger
  int64_t count;

  // A block may exceed `largest` by less than a unit.
  void cut(int64_t total, int64_t period, int64_t unit, int64_t largest) {
    periods_ = period == total ? 1 : total / period;
    period_ = period;
    unit_ = unit;
    per_period_ = count = 1;
    size = period;
    if (period > largest || periods_ > 1) cut_each_period_into(divide_up(period, largest));
  }

  bool can_shrink() const { return size > unit_; }
  void halve() { cut_each_period_into(2 * per_period_); }
  void add_block() { cut_each_period_into(per_period_ + 1); }

  // Takes the last digit, in base `count`, off a task's number, and returns the block that it names.
  interval take(int64_t& number) const {
    if (count == 1) return {0, size};
    const int64_t block = number % count, within = block % per_period_;
    number /= count;
    const int64_t begin = (within * units_ + least(within, longer_)) * unit_;
    return {block / per_period_ * period_ + begin,
            least((units_ + (within < longer_ ? 1 : 0)) * unit_, period_ - begin)};
  }

 private:
  [[gnu::noinline]] void cut_each_period_into(int64_t blocks) {
    const int64_t all_units = divide_up(period_, unit_);
    per_period_ = least(blocks, all_units);
    units_ = all_units / per_period_;
    longer_ = all_units % per_period_;
    size = least(divide_up(all_units, per_period_) * unit_, period_);
    count = periods_ * per_period_;
  }

  int64_t periods_, period_, unit_, per_period_;
  int64_t units_;   // in each block
  int64_t longer_;  // how many blocks have one more
};

// Offsets into a worker's scratch memory.
struct scratch_layout {
  int64_t row_offsets[max_products], copy_offsets, column_offsets, step_offsets;
  int64_t left, right, panel_scratch;
  int64_t row_terms, column_terms;  // two arrays of each, for bytes
  int64_t sums[max_products], totals, terms, folded;
  int64_t fold_totals, fold_total_bytes;  // for a float sum of more than a block of terms
  int64_t windows[max_products][2], window_sizes[max_products][2];
  int64_t bytes;
};

class schedule {
 public:
  int right_side;
  bool uses_dots;
  bool prefetches_left;
  bool prefetches_output;
  bool prefetches_panels;
  bool holds_whole_block;  // of sums; otherwise one strip at a time
  int workers;
  blocking rows;
  blocking columns;
  int64_t strip_rows;
  int64_t pitch;  // of the sums, in elements
  int64_t pass_depths[max_products];
  scratch_layout scratch;

  // Precondition: the output is not empty.
  [[gnu::noinline]] schedule(const problem& whole, int most_workers) : whole_(whole) {
    choose_form();
    const double cycles = most_workers == 1 ? 0 : work();
    const int64_t all_rows = uses_dots || row_count() <= most_tile_rows ? 0 : whole.batch_size * row_count();
    prefetches_left =
        all_rows * whole.depth_size > least_prefetched_bytes / whole.products[0].kernels->factor_bytes;
    // A transposed strip is many short runs, which only a deep product has the time to fetch.
    prefetches_output = (!transposes() || whole.depth_size >= 256) && whole.folded.element_bytes == 0 &&
                        all_rows * column_count() > least_prefetched_bytes / 4;
    // With many rows, the wait for a block of panels hardly counts.
    prefetches_panels =
        all_rows > 0 && row_count() <= 256 && factor(0, right_side).packed != nullptr &&
        column_count() * whole.depth_size > least_prefetched_bytes / whole.products[0].kernels->factor_bytes;
    workers = launcher{most_workers}.for_cycles(cycles).workers;
    cut_into_tasks(cycles < 1e15 ? static_cast<int64_t>(cycles) : INT64_MAX);
    lay_out_scratch();
  }

  int64_t tasks() const { return whole_.batch_size * rows.count * columns.count; }
  int left_side() const { return 1 - right_side; }
  bool transposes() const { return whole_.output_side != right_side; }
  // The elements that hold the folded values of so many rows. A strip's terms may be transposed.
  int64_t folded_count(int64_t some_rows) const {
    const bool by_columns = whole_.folded.term != nullptr && transposes();
    return (by_columns ? rounded_up(some_rows, strip_rows) : some_rows) * pitch;
  }

 private:
  int64_t row_count() const { return whole_.line_count[left_side()]; }
  int64_t column_count() const { return whole_.line_count[right_side]; }
  const factor_access& factor(int product, int side) const { return whole_.products[product].sides[side]; }

  // With few rows, panels would cost more to make than they save.
  bool suits_dots(int side) const {
    if (whole_.line_count[1 - side] > (whole_.depth_size >= 256 ? 3 * dot_rows : dot_rows)) return false;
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
    const bool right_is_dense =
        is_contiguous(right.depth, right.strides) ||
        (stride_along(right.strides, line) * kernels.factor_bytes == kernels.step_bytes &&
         (line.extent % kernels.lanes == 0 || line.extent >= 4 * kernels.lanes));
    const bool left_is_in_place = (left.data != nullptr || left.padded != nullptr) &&
                                  (!kernels.multiplies_bytes() || is_contiguous(left.depth, left.strides));
    return m * steps * (vectors == 1 ? 0.7 : 0.5 * vectors) + n * (right_is_dense ? 0.4 * steps : 1.5 * k) +
           (left_is_in_place ? 0 : 0.5 * m * k * (1 + n / 128)) +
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

  void choose_form() {
    uses_dots = false;
    right_side = packed_side();
    if (right_side != none) return;
    right_side = whole_.line_count[0] > whole_.line_count[1] ? 0 : 1;
    uses_dots = suits_dots(right_side);
    if (!uses_dots) right_side = panel_cost(0) < panel_cost(1) ? 0 : 1;
  }

  // In cycles: multiplying, reading the right factor, and the epilogue.
  double work() const {
    const kernel_set& kernels = *whole_.products[0].kernels;
    const auto m = static_cast<double>(row_count());
    const auto depth_bytes = static_cast<double>(whole_.depth_size) * kernels.factor_bytes;
    const double per_column = depth_bytes * (m + 2) / (2 * simd::register_bytes) + m / 2;
    return per_column * static_cast<double>(column_count()) * whole_.product_count *
           static_cast<double>(whole_.batch_size) * static_cast<double>(whole_.fold_size);
  }

  int64_t choose_pass_depth(const kernel_set& kernels, const factor_access& right) const {
    if (uses_dots) return pass_depth(whole_.depth_size, longest_dot_bytes / kernels.factor_bytes);
    // With few rows, reading the right factor is most of the work. Where it is contiguous along the columns,
    // shallow blocks are wide, and so are read in long runs.
    const bool is_read_across = packed_side() == none && row_count() <= 64 && column_count() >= 256 &&
                                runs_along_lines(right, right.strides);
    return is_read_across ? pass_depth(whole_.depth_size, 48) : panel_pass_depth(kernels, whole_.depth_size);
  }

  void cut_into_tasks(int64_t cycles) {
    int64_t unit = most_dot_columns, column_bytes = 1;
    bool reuses_panels = true;
    holds_whole_block = whole_.product_count > 1;
    for (int product = 0; product < whole_.product_count; ++product) {
      const kernel_set& kernels = *whole_.products[product].kernels;
      const int64_t depth = choose_pass_depth(kernels, factor(product, right_side));
      pass_depths[product] = depth;
      holds_whole_block |= depth < whole_.depth_size;
      unit = greatest(unit, uses_dots ? kernels.lanes : kernels.panel_columns());
      column_bytes = greatest(column_bytes, depth * kernels.factor_bytes);
      const factor_access& right = factor(product, right_side);
      for (const loop& each : whole_.fold) reuses_panels &= !has(right.slices, each.index);
    }
    reuses_panels &= !holds_whole_block;

    // The more rows a task has, the less it matters that it first has to make or fetch its panels.
    // A convolution's task also lists its steps, and copies a border that its neighbours copy too.
    const bool reads_patches = factor(0, left_side()).depth.size() > 1;
    const int64_t most_rows = !reuses_panels                     ? 480
                              : whole_.folded.element_bytes != 0 ? 240
                              : reads_patches                    ? 960
                                                                 : 480;
    int64_t most_columns = 512;
    const int64_t block_bytes = prefetches_panels ? panel_block_bytes / 2 : panel_block_bytes;
    if (least(column_count(), most_columns) * column_bytes > block_bytes && !streams_right()) {
      most_columns = greatest(block_bytes / column_bytes / unit, 1) * unit;
    }
    if (!uses_dots && row_count() == 1) unit *= 4;
    columns.cut(column_count(), column_count(), unit, most_columns);
    cut_rows(most_rows);
    if (workers > 1) share_out(cycles, reuses_panels && !uses_dots);
    workers = static_cast<int>(least(workers, tasks()));

    // A tile has 4, 6 or 8 rows, and a transposed strip should be whole vectors long too.
    pitch = rounded_up(columns.size, greatest(most_dot_columns, simd::lanes));
    const int64_t strip_unit = transposes() ? 48 : 24;
    strip_rows = strip_unit;
    if (rows.size > strip_unit) {
      strip_rows = least(greatest(strip_bytes / 4 / pitch / strip_unit, 1) * strip_unit,
                         rounded_up(rows.size, strip_unit));
    }
  }

  // Whether each right factor is read once, where it lies, so that a block of it need not fit a cache.
  bool streams_right() const {
    for (int product = 0; product < whole_.product_count; ++product) {
      const factor_access& right = factor(product, right_side);
      const bool sums_columns = whole_.products[product].kernels->multiplies_bytes() &&
                                byte_conversion(factor(product, left_side()), left_is_signed).has_offsets;
      if (uses_dots ? right.data == nullptr || sums_columns : right.packed == nullptr || row_count() > 1)
        return false;
    }
    return true;
  }

  void cut_rows(int64_t most_rows) {
    // Blocks are whole tiles, unless they are so few that equal shares matter more.
    const kernel_set& kernels = *whole_.products[0].kernels;
    int64_t period = row_count(), unit = column_count() <= kernels.lanes ? most_tile_rows : kernels.tile_rows;
    if (whole_.batch_size * columns.count * period < 32 * int64_t{workers}) unit = 4;
    if (transposes()) unit = period >= 1024 ? 48 : 16;
    // A block of a padded factor's lines should be a box, so that the window which it reads is small.
    if (const factor_access& left = factor(0, left_side()); left.padded != nullptr) {
      period = 1;
      for (int level = left.lines.size() - 1; level >= 0 && period <= most_rows; --level) {
        unit = period;
        period *= left.lines[level].extent;
      }
    }
    rows.cut(row_count(), period, unit, most_rows);
  }

  // Workers help each other out, a task at a time. Smaller blocks of rows cost almost nothing where the
  // panels stay; anything else is cut only until each worker has a few tasks, and then until all have as
  // many.
  [[gnu::noinline]] void share_out(int64_t cycles, bool reuses_panels) {
    const int64_t plenty = greatest(workers, least(cycles / tuning::task_cycles, 64 * int64_t{workers}));
    const auto rows_are_cheap = [&] { return reuses_panels && rows.can_shrink() && rows.size >= 48; };
    const auto next_to_cut = [&]() -> blocking* {
      const bool rows_can_shrink = rows.can_shrink() && rows.size >= 16;
      const bool prefers_rows = rows.size >= (reuses_panels ? 48 : 4 * columns.size);
      if (rows_can_shrink && (prefers_rows || !columns.can_shrink())) return &rows;
      return columns.can_shrink() ? &columns : nullptr;
    };
    while (next_to_cut() != nullptr &&
           tasks() <
               (rows_are_cheap() ? plenty : least(plenty, (reuses_panels ? 2 : 4) * int64_t{workers}))) {
      next_to_cut()->halve();
    }
    while (next_to_cut() != nullptr && tasks() < 8 * int64_t{workers} && tasks() % workers != 0)
      next_to_cut()->add_block();
  }

  int64_t reserve(int64_t bytes) {
    const int64_t offset = scratch.bytes;
    scratch.bytes += (bytes + 63) & -64;
    return offset;
  }

  // A task whose window is larger than the first task's evaluates the factor instead.
  [[gnu::noinline]] int64_t window_size(int product, int side) const {
    const factor_access& padded = factor(product, side);
    if (whole_.depth_size == 0 || whole_.fold_size == 0) return 0;
    const interval lines{0, (side == right_side ? columns : rows).size};
    const int64_t size = window_region(*padded.padded, whole_, padded, point{}, lines).size();
    // Blocks of columns are not boxes, and most touch one more row of the tensor than the first.
    const int64_t room = side == right_side && columns.count > 1 ? 2 * size : size;
    return room * whole_.products[product].kernels->factor_bytes <= largest_window_bytes ? room : 0;
  }

  void lay_out_scratch() {
    int64_t left = 0, right = 0, panel_scratch = 0, steps = 0, terms = 0;
    const int64_t left_rows = least(strip_rows, rows.size);
    const int64_t sum_rows = (holds_whole_block ? rows.size : left_rows) + most_tile_rows - 1;
    bool is_very_long = false;
    scratch.bytes = 0;
    for (int product = 0; product < whole_.product_count; ++product) {
      const kernel_set& kernels = *whole_.products[product].kernels;
      const int64_t depth = pass_depths[product], line_bytes = rounded_up(depth * kernels.factor_bytes, 64);
      left = greatest(left, left_rows * (kernels.planes * line_bytes + 64));
      if (!is_contiguous(factor(product, left_side()).depth, factor(product, left_side()).strides) ||
          factor(product, left_side()).padded != nullptr) {
        steps = greatest(steps, depth);
      }
      is_very_long |= whole_.depth_size > passes_per_total * depth;
      if (kernels.multiplies_bytes()) terms = 2 * sizeof(std::uint32_t);
      if (const factor_access& columns_of = factor(product, right_side); uses_dots) {
        if (columns_of.data == nullptr) right = greatest(right, columns.size * (line_bytes + 64));
      } else if (columns_of.packed == nullptr) {
        right = greatest(right, vector_columns(kernels, columns.size) * panel_column_bytes(kernels, depth));
        panel_scratch = greatest(panel_scratch, panel_scratch_bytes(kernels, depth));
      }
      scratch.row_offsets[product] = reserve((rows.size + most_tile_rows) * 8);
      scratch.sums[product] = reserve(sum_rows * pitch * kernels.step_bytes);
      for (int side = 0; side < 2; ++side) {
        scratch.window_sizes[product][side] =
            factor(product, side).padded == nullptr ? 0 : window_size(product, side);
        scratch.windows[product][side] = reserve(scratch.window_sizes[product][side] * kernels.factor_bytes);
      }
    }
    scratch.copy_offsets = reserve((left_rows + most_tile_rows) * 8);
    scratch.column_offsets = reserve(uses_dots ? (pitch + most_dot_columns) * 8 : 0);
    scratch.step_offsets = reserve(steps * 4);
    scratch.left = reserve(left);
    scratch.right = reserve(right);
    scratch.panel_scratch = reserve(panel_scratch);  // It also covers panel_overread_bytes.
    scratch.row_terms = reserve(terms * strip_rows);
    scratch.column_terms = reserve(terms * pitch);
    scratch.totals = reserve(is_very_long ? sum_rows * pitch * 8 : 0);
    const int64_t fold_bytes = whole_.folded.element_bytes;
    scratch.terms = reserve(whole_.folded.term != nullptr ? strip_rows * pitch * fold_bytes : 0);
    scratch.folded = reserve(fold_bytes == 0 ? 0 : rounded_up(rows.size, strip_rows) * pitch * fold_bytes);
    scratch.fold_totals = scratch.bytes;
    if (whole_.folded.carry != nullptr && whole_.fold_size > tuning::terms_in_a_block)
      reserve(folded_count(rows.size) * fold_bytes);
    scratch.fold_total_bytes = scratch.bytes - scratch.fold_totals;
  }

  const problem& whole_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
