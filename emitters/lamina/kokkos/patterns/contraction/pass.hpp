// One pass of one product over a part of the depth, for a task's block of columns.
#pragma once

#include <lamina/kokkos/patterns/contraction/schedule.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Names the panels that a worker's scratch memory holds, so that its next task need not make them again.
struct panel_cache {
  int64_t slice;
  int64_t first_column;
  int64_t first_depth;
  int product;
  bool small_bytes;
};

// What a thread keeps from one task to the next.
struct worker {
  sweeper evaluator;
  char* scratch;
  panel_cache panels{0, 0, 0, none, false};
};

template <int StepBytes>
struct contiguous_steps {
  std::int32_t offsets[longest_panel_row_bytes / StepBytes];
  constexpr contiguous_steps() {
    for (int step = 0; step < longest_panel_row_bytes / StepBytes; ++step) offsets[step] = step * StepBytes;
  }
};

template <int StepBytes>
inline constexpr contiguous_steps<StepBytes> steps_in_a_row;

inline constexpr int64_t most_scattered_steps = 256;
// The hardware finds longer rows by itself.
inline constexpr int64_t longest_prefetched_row_bytes = 2048;

inline int64_t tiles_in(const kernel_set& kernels, int64_t rows, int64_t columns) {
  return divide_up(rows, kernels.tile_rows) * divide_up(columns, kernels.panel_columns());
}

// A factor's slices are numbered with its last batch or fold index innermost.
inline int64_t slice_at(const factor_access& factor, const point& origin, const int64_t* extents) {
  int64_t slice = 0;
  for (const int index : members{factor.slices}) slice = slice * extents[index] + origin.at[index];
  return slice;
}

class depth_pass {
 public:
  [[gnu::noinline]] depth_pass(const problem& whole, const schedule& order, worker& self, int product,
                               const source& left, const source& right, interval columns, interval depth)
      : order_(order),
        scratch_(self.scratch),
        kernels_(whole.products[product].kernels),
        left_(left),
        right_(right),
        columns_(columns),
        depth_(depth),
        line_bytes_(rounded_up(depth.count * kernels_->factor_bytes, 64)),
        is_single_row_(whole.line_count[order.left_side()] == 1) {
    if (order.uses_dots) {
      find_columns();
    } else {
      find_panels(whole, product, self.panels);
      choose_steps(whole.line_count[order.left_side()]);
    }
    if (kernels_->multiplies_bytes()) find_column_terms();
  }

  // `offsets` lists the rows, unless they are evaluated.
  [[gnu::noinline]] void multiply(interval rows, const int64_t* offsets, const sum_block& sums,
                                  lookahead& ahead) const {
    const left_rows left = read_rows(rows, offsets);
    if (order_.uses_dots) {
      const dot_job job{left,
                        right_data_,
                        column_offsets(),
                        columns_.count,
                        depth_.count * kernels_->factor_bytes,
                        right_conversion().flip,
                        sums};
      (is_single_row_ ? kernels_->single_row_dots : kernels_->dots)(job);
    } else {
      if (order_.prefetches_left && left_.has_contiguous_depth() &&
          line_bytes_ <= longest_prefetched_row_bytes) {
        aim_at_next_rows(rows, offsets[0], ahead.left);
      }
      multiply_panels(left, sums, ahead);
    }
    if (!kernels_->multiplies_bytes()) return;
    if (right_conversion().has_offsets) {
      subtract_products(sums, row_sums(), rows.count, column_zero_points(), columns_.count);
    }
    if (left_conversion().has_offsets) {
      list_zero_points(left_, rows, left_conversion(), row_zero_points());
      subtract_products(sums, row_zero_points(), rows.count, column_sums(), columns_.count);
    }
  }

  // Spreads the fetching of the next pass's panels, or else the next columns', over `rows` rows of this one.
  [[gnu::noinline]] void aim_at_next_panels(const problem& whole, int product, int64_t rows,
                                            lookahead& ahead) const {
    const int64_t slice = slice_at(right_.factor, right_.origin, whole.extents),
                  next_depth = depth_.begin + depth_.count;
    ahead.panels = next_depth < whole.depth_size
                       ? packed_block(whole, product, slice, columns_.begin, next_depth)
                       : packed_block(whole, product, slice, columns_.begin + columns_.count, 0);
    const int64_t round_bytes = steps_per_round * tile_vectors * simd::register_bytes;
    ahead.panel_bytes_per_round =
        least(divide_up(round_bytes, greatest(rows / kernels_->tile_rows, 1)), prefetcher::line_bytes);
  }

 private:
  template <class T = char>
  T* room(int64_t offset) const {
    return reinterpret_cast<T*>(scratch_ + offset);
  }
  int64_t* column_offsets() const { return room<int64_t>(order_.scratch.column_offsets); }
  std::uint32_t* row_sums() const { return room<std::uint32_t>(order_.scratch.row_terms); }
  std::uint32_t* row_zero_points() const { return row_sums() + order_.strip_rows; }
  std::uint32_t* column_sums() const { return room<std::uint32_t>(order_.scratch.column_terms); }
  std::uint32_t* column_zero_points() const { return column_sums() + order_.pitch; }
  byte_conversion left_conversion() const { return {left_.factor, left_is_signed}; }
  byte_conversion right_conversion() const { return {right_.factor, true}; }

  void find_columns() {
    int64_t* offsets = column_offsets();
    if (right_.data != nullptr) right_.list_lines(columns_, offsets, most_dot_columns);
    if (right_.factor.data != nullptr) {
      right_data_ = right_.data + depth_.begin * right_.element_bytes;
      return;
    }
    char* copy = room(order_.scratch.right);
    right_data_ = copy;
    // The extra cache line keeps the lines from sharing a cache set.
    right_.copy_lines(columns_, depth_, copy, line_bytes_ + 64, offsets);
    for (int64_t column = 0; column < columns_.count + most_dot_columns; ++column) {
      offsets[column] = least(column, columns_.count - 1) * (line_bytes_ + 64);
    }
  }

  address packed_block(const problem& whole, int product, int64_t slice, int64_t column,
                       int64_t depth) const {
    const int64_t full_depth = order_.pass_depths[product];
    const int64_t pass_bytes = vector_columns(*kernels_, whole.line_count[order_.right_side]) *
                               panel_column_bytes(*kernels_, full_depth);
    const packed_panels& packed = *right_.factor.packed;
    return address_of(packed.data) + slice * packed.slice_bytes +
           (depth == 0 ? 0 : depth / full_depth * pass_bytes) +
           column * panel_column_bytes(*kernels_, least(full_depth, whole.depth_size - depth));
  }

  void find_panels(const problem& whole, int product, panel_cache& held) {
    const int64_t slice = slice_at(right_.factor, right_.origin, whole.extents);
    bool small_bytes = false;
    if (const packed_panels* packed = right_.factor.packed) {
      right_data_ = pointer_to(packed_block(whole, product, slice, columns_.begin, depth_.begin));
      small_bytes = packed->small_bytes;
    } else {
      char* panels = room(order_.scratch.right);
      if (held.product != product || held.slice != slice || held.first_column != columns_.begin ||
          held.first_depth != depth_.begin) {
        held = {
            slice, columns_.begin, depth_.begin, product,
            write_panels(*kernels_, right_, columns_, depth_, panels, room(order_.scratch.panel_scratch))};
      }
      right_data_ = panels;
      small_bytes = held.small_bytes;
    }
    if (small_bytes && kernels_->for_small_bytes != nullptr) kernels_ = kernels_->for_small_bytes;
  }

  // Decides whether the kernels read the left factor where it lies, and how they step along it.
  void choose_steps(int64_t row_count) {
    step_offsets_ = kernels_->step_bytes == 4 ? steps_in_a_row<4>.offsets : steps_in_a_row<8>.offsets;
    if (left_.data == nullptr) return;
    if (kernels_->multiplies_bytes()) {
      if (!left_.has_contiguous_depth() || kernels_->planes != 1 || left_conversion().flip != 0) return;
      // A short last step also takes in the first bytes of the next row, which the panels multiply by 0.
      const int64_t depth = depth_.begin + depth_.count;
      const bool rows_adjoin = left_.factor.lines.size() == 1 && depth >= 4 &&
                               stride_along(left_.strides, innermost(left_.factor.lines)) == depth;
      rows_in_place_ = depth_.count % 4 == 0 ? row_count : rows_adjoin ? row_count - 1 : 0;
      return;
    }
    if (left_.has_contiguous_depth()) {
      rows_in_place_ = row_count;
      return;
    }
    int64_t reach = 0;
    for (const loop& each : left_.factor.depth)
      reach += magnitude(left_.strides[each.index]) * (each.extent - 1);
    const loop inner = innermost(left_.factor.depth);
    const bool shares_cache_sets =
        inner.extent > 64 && stride_along(left_.strides, inner) * left_.element_bytes % 512 == 0;
    if (reach > INT32_MAX / 8 || shares_cache_sets) return;
    auto* offsets = room<std::int32_t>(order_.scratch.step_offsets);
    list_offsets(left_.factor.depth, depth_, left_.strides, left_.element_bytes, offsets);
    step_offsets_ = offsets;
    has_contiguous_steps_ = false;
    rows_in_place_ = row_count;
  }

  bool reads_in_place(interval rows) const { return rows.begin + rows.count <= rows_in_place_; }

  void find_column_terms() {
    const bool right_has_offsets = right_conversion().has_offsets;
    if (right_has_offsets) list_zero_points(right_, columns_, right_conversion(), column_zero_points());
    if (!left_conversion().has_offsets) return;
    std::uint32_t* sums = column_sums();
    if (order_.uses_dots) {
      for (int64_t column = 0; column < columns_.count; ++column) {
        sums[column] =
            line_sum(right_data_ + column_offsets()[column], depth_.count, right_.factor, right_conversion());
      }
    } else {
      const int64_t column_bytes = panel_column_bytes(*kernels_, depth_.count);
      for (int64_t first = 0; first < columns_.count; first += kernels_->panel_columns()) {
        const int64_t width =
            vector_columns(*kernels_, least(kernels_->panel_columns(), columns_.count - first));
        __builtin_memcpy(sums + first, right_data_ + (first + width) * column_bytes - 4 * width, 4 * width);
      }
    }
    for (int64_t column = 0; right_has_offsets && column < columns_.count; ++column) {
      sums[column] -= static_cast<std::uint32_t>(depth_.count) * column_zero_points()[column];
    }
  }

  // What the rows' offsets count from. A table of steps has the pass's start in it already.
  const char* left_start() const {
    return left_.data + (left_.has_contiguous_depth() ? depth_.begin * left_.element_bytes : 0);
  }

  left_rows read_rows(interval rows, const int64_t* offsets) const {
    const bool is_bytes = kernels_->multiplies_bytes();
    left_rows found{left_.data, offsets, rows.count, 0};
    if (reads_in_place(rows) || (is_bytes && left_.has_contiguous_depth())) {
      found.base = left_start();
    } else {
      found = copied_rows(rows.count);
      // The filling comes first, because reading back what was just written in small pieces would stall.
      const simd::u32 filling = simd::splat(is_bytes ? left_conversion().flip : 0);
      char* copy = room(order_.scratch.left);
      const int64_t last = (depth_.count * left_.element_bytes - 1) & -simd::register_bytes;
      for (int64_t row = 0; row < rows.count; ++row)
        simd::write(copy + row * copy_row_bytes() + last, filling);
      left_.copy_lines(rows, depth_, copy, copy_row_bytes(), offsets);
    }
    return is_bytes ? convert_rows(found, reads_in_place(rows)) : found;
  }

  // The extra cache line keeps the rows from sharing a cache set.
  int64_t copy_row_bytes() const {
    return kernels_->planes * line_bytes_ + (line_bytes_ % 256 == 0 ? 64 : 0);
  }

  left_rows copied_rows(int64_t count) const {
    auto* offsets = room<int64_t>(order_.scratch.copy_offsets);
    for (int64_t row = 0; row < count + most_tile_rows; ++row)
      offsets[row] = least(row, count - 1) * copy_row_bytes();
    return {room(order_.scratch.left), offsets, count, line_bytes_};
  }

  left_rows convert_rows(const left_rows& rows, bool stay_in_place) const {
    const byte_conversion conversion = left_conversion();
    for (int64_t row = 0, count = right_conversion().has_offsets ? rows.count : 0; row < count; ++row) {
      row_sums()[row] = line_sum(rows.base + rows.offsets[row], depth_.count, left_.factor, conversion);
    }
    const bool is_copy = !left_.has_contiguous_depth();
    if (stay_in_place || (is_copy && conversion.flip == 0 && kernels_->planes == 1)) return rows;
    convert_left_rows(rows, is_copy ? rounded_up(depth_.count, simd::register_bytes) : depth_.count,
                      conversion.flip, room(order_.scratch.left), copy_row_bytes(),
                      kernels_->planes == 1 ? 0 : line_bytes_);
    return is_copy ? rows : copied_rows(rows.count);
  }

  // Rows that are read in place are fetched a tile ahead, and those that are copied a strip ahead.
  void aim_at_next_rows(interval rows, int64_t offset, prefetcher& ahead) const {
    const int64_t spacing = stride_along(left_.strides, innermost(left_.factor.lines)) * left_.element_bytes;
    const int64_t distance = reads_in_place(rows) ? kernels_->tile_rows : rows.count;
    ahead.aim(address_of(left_start()) + offset + distance * spacing, depth_.count * left_.element_bytes,
              spacing, rows.count, tiles_in(*kernels_, rows.count, columns_.count));
  }

  void multiply_panels(const left_rows& left, sum_block sums, lookahead& ahead) const {
    // Scattered steps take a cache line each, so fewer at a time stay in the first level from panel to panel.
    // Where the rows were copied they are cut the same, as the order of the sum must not depend on that.
    const int64_t steps = steps_of(*kernels_, depth_.count);
    const bool is_scattered = !kernels_->multiplies_bytes() && left_.factor.depth.size() > 1;
    const int64_t most_steps = is_scattered ? pass_depth(steps, most_scattered_steps) : steps;
    for (int64_t first = 0; first < steps; first += most_steps, sums.accumulate = true) {
      multiply_steps(left, {first, least(most_steps, steps - first)}, sums, ahead);
    }
  }

  void multiply_steps(left_rows left, interval steps, const sum_block& sums, lookahead& ahead) const {
    const kernel_set& kernels = *kernels_;
    const int64_t width = kernels.panel_columns(), filled = vector_columns(kernels, columns_.count);
    const int64_t rest = filled & (width - 1), whole_columns = filled - rest;
    const int64_t column_bytes = panel_column_bytes(kernels, depth_.count);
    const int64_t skipped_bytes = steps.begin * kernels.step_bytes;
    if (has_contiguous_steps_) left.base += skipped_bytes;
    tile_job job{left,
                 step_offsets_ + (has_contiguous_steps_ ? 0 : steps.begin),
                 steps.count,
                 right_data_ + skipped_bytes * width,
                 whole_columns >> __builtin_ctzll(width),
                 width * column_bytes,
                 sums,
                 &ahead,
                 right_data_ + whole_columns * column_bytes + skipped_bytes * rest,
                 rest >> __builtin_ctz(kernels.lanes)};
    if (is_single_row_) return kernels.single_row(job);
    if (job.panel_count > 0) {
      const int64_t short_rows = has_contiguous_steps_ ? rows_for_short_tiles(left.count) : 0;
      job.left.count -= short_rows;
      (has_contiguous_steps_ ? kernels.contiguous_tiles : kernels.tiles[tile_vectors - 1])(job);
      if (short_rows > 0) {
        job.left.offsets += job.left.count;
        job.sums.base += job.left.count * sums.row_bytes;
        job.left.count = short_rows;
        kernels.short_tiles(job);
      }
    }
    if (rest == 0) return;
    job.left = left;
    job.panels = job.narrow_panel;
    job.panel_count = 1;
    job.sums.base = sums.base + whole_columns * kernels.step_bytes;
    kernels.tiles[job.narrow_vectors - 1](job);
  }

  // How many of the last rows waste less in short tiles: 8 rows are 4 + 4 rather than 6 + 6.
  int64_t rows_for_short_tiles(int64_t rows) const {
    const int64_t full = kernels_->tile_rows, rest = rows % full;
    if (rest == 0 || rest == full - 1) return 0;
    return rest + full <= 2 * (full - 2) && rows > full ? rest + full : rest;
  }

  const schedule& order_;
  char* scratch_;
  const kernel_set* kernels_;
  const source& left_;
  const source& right_;
  interval columns_;
  interval depth_;
  int64_t line_bytes_;
  bool is_single_row_;
  int64_t rows_in_place_ = 0;  // the kernels may read so many of the first where they lie
  bool has_contiguous_steps_ = true;
  const char* right_data_ = nullptr;
  const std::int32_t* step_offsets_ = nullptr;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
