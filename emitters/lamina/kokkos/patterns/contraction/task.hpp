// One block of a contraction's output: where its factors, sums and folded values are.
// Partial sums stay in scratch memory, because the output may be an input of the epilogue.
#pragma once

#include <lamina/kokkos/patterns/contraction/schedule.hpp>
#include <lamina/kokkos/tiles/products/value_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// One of the passes in which a product's depth is summed.
struct depth_pass {
  int64_t number;
  interval depth;
  int64_t end;  // of all the passes

  static depth_pass starting_at(const factors& pair, int64_t begin, interval all) {
    return at(pair, begin == all.begin ? 0 : (begin - all.begin) / pair.pass_depth, begin,
              all.begin + all.count);
  }
  depth_pass next_of(const factors& pair) const {
    return at(pair, number + 1, depth.begin + depth.count, end);
  }
  bool is_last() const { return depth.begin + depth.count == end; }
  // Whether it adds to the sums, rather than start them.
  bool accumulates() const { return number % tuning::passes_per_total != 0; }

 private:
  static depth_pass at(const factors& pair, int64_t number, int64_t begin, int64_t end) {
    return {number, {begin, least(pair.pass_depth, end - begin)}, end};
  }
};

class task {
 public:
  const schedule& order;
  const problem& whole;
  interval rows;
  interval columns;
  int64_t slice;  // counts through the batch, and then the parts
  interval depth;

  // Tasks that follow each other share their columns, and so their panels.
  task(const schedule& made, int64_t number, worker& self)
      : order(made),
        whole(made.whole),
        rows(made.cuts.rows.take(number)),
        columns(made.cuts.columns.take(number)),
        slice(number),
        depth{0, whole.depth_size},
        self_(self) {
    if (const product_form& form = order.form; form.parts > 1) {
      depth.begin = slice / whole.batch_size * form.part_depth;
      depth.count = least(form.part_depth, whole.depth_size - depth.begin);
      number %= whole.batch_size;
    }
    seek(whole.batch, number, origin_);
    if (!order.form.copies_windows_in_stretches) find_factors(depth);
  }

  // Returns where the depth ends that `factors_of` can then read, from `first` on.
  int64_t reach(int64_t first) {
    const int64_t end = depth.begin + depth.count;
    if (!order.form.copies_windows_in_stretches) return end;
    const int64_t count = least(order.scratch.window_depth, end - first);
    find_factors({first, count});
    return first + count;
  }

  const point& origin() const { return origin_; }
  void go_to_fold_step(int64_t step) { seek(whole.fold, step, origin_); }

  // `for (interval strip = first_strip(); strip.count > 0; strip = strip_after(strip))`
  interval first_strip() const { return strip_after({rows.begin, 0}); }
  interval strip_after(interval strip) const {
    const int64_t begin = strip.begin + strip.count;
    return {begin, least(order.cuts.strip_rows, rows.begin + rows.count - begin)};
  }

  // At the current fold step.
  factors factors_of(int product) const {
    const product_form& form = order.form;
    return {.self = self_,
            .left = source_of(product, form.left_side()),
            .right = source_of(product, form.right_side),
            .kernels = form.kernels(product),
            .bytes = whole.products[product].bytes,
            .unit = form.units[product],
            .uses_dots = form.uses_dots,
            .turns_left = form.turns_left,
            .widens_panels = form.widens_panels(product),
            .row_count = form.row_count(),
            .column_count = form.column_count(),
            .depth_size = whole.depth_size,
            .pass_depth = form.pass_depths[product],
            .right_slice = slice_at(form.right(product), origin_, whole.extents)};
  }

  int64_t* row_offsets(int product, interval strip) const {
    return self_.room<int64_t>(order.scratch.row_offsets[product]) + (strip.begin - rows.begin);
  }

  // Where the left factor's next strip starts, if its rows are adjacent. The last is followed by the next
  // pass's first.
  address next_turned_strip(int product, const factors& pair, const depth_pass& pass, interval strip) const {
    const source& left = pair.left;
    const bool starts_over = !pass.is_last() && strip_after(strip).count == 0;
    const int64_t row = starts_over ? *row_offsets(product, rows)
                                    : row_offsets(product, strip)[strip.count - 1] + left.element_bytes;
    const int64_t step = (starts_over ? pass.next_of(pair) : pass).depth.begin;
    return address_of(left.data) + row +
           step * stride_along(left.strides, innermost(left.factor.depth)) * left.element_bytes;
  }

  sum_block sums_of(int product, interval strip, bool accumulate = false) const {
    const int64_t row_bytes = order.cuts.pitch * order.form.kernels(product).step_bytes;
    const int64_t skipped_rows = order.cuts.holds_whole_block ? strip.begin - rows.begin : 0;
    return {self_.room(order.scratch.sums[product] + skipped_rows * row_bytes), row_bytes, accumulate};
  }

  // A very long sum starts afresh every so many passes. This moves it to a total before that, and after the
  // last pass adds that total back.
  void carry_long_sums(const factors& pair, const depth_pass& pass, interval strip,
                       const sum_block& sums) const {
    const bool has_totals = pass.number >= tuning::passes_per_total;
    if (pass.is_last() ? !has_totals : (pass.number + 1) % tuning::passes_per_total != 0) return;
    char* const totals = self_.room(order.scratch.totals + (strip.begin - rows.begin) * sums.row_bytes);
    if (has_totals) pair.kernels.add(sums.base, totals, strip.count * sums.row_bytes);
    __builtin_memcpy(totals, sums.base, strip.count * sums.row_bytes);
  }

  // Whether nothing after this task will use its block of panels.
  bool leaves_panels() const {
    return order.cuts.holds_whole_block || rows.begin + rows.count == order.form.row_count();
  }

  // With no values yet.
  value_tile tile_at(interval strip) const {
    const int along = whole.output_side;
    value_tile tile(self_.evaluator, origin_, {whole.lines[along], columns},
                    {whole.lines[1 - along], columns});
    (order.form.transposes() ? tile.lanes : tile.lines).range = strip;
    return tile;
  }

  // For values that lie as the kernels write sums.
  buffer as_sums(const char* data) const {
    const int64_t pitch = order.cuts.pitch;
    return order.form.transposes() ? buffer{data, pitch, 1, false} : buffer{data, 1, pitch, true};
  }

  // With the sum of every product.
  value_tile sums_at(interval strip) const {
    value_tile sums = tile_at(strip);
    for (int product = 0; product < whole.product_count; ++product)
      sums.add(as_sums(sums_of(product, strip).base), order.form.kernels(product).step_bytes);
    return sums;
  }

  char* room(int64_t offset) const { return self_.room(offset); }
  // The scratch memory that follows every worker's own.
  char* shared_room() const { return self_.shared; }

 private:
  void find_factors(interval some_depth) {
    for (int product = 0; product < whole.product_count; ++product) {
      for (int side = 0; side < 2; ++side) locate(product, side, some_depth);
      const source left = source_of(product, order.form.left_side());
      if (left.data != nullptr) left.list_lines(rows, row_offsets(product, rows), most_tile_rows);
      if (order.form.interleaved_per_row != 0)
        self_.patches = {&whole.fold, rows, left.data, row_offsets(product, rows)};
    }
  }

  void locate(int product, int side, interval some_depth) {
    const factor_access& factor = whole.products[product].sides[side];
    location& found = locations_[product][side];
    found.data = factor.data;
    found.offset = 0;
    found.strides = factor.strides;
    if (factor.padded == nullptr) return;
    const int64_t size = order.scratch.window_sizes[product][side];
    if (size == 0) return;
    factor.padded->copy({whole, factor, origin_, side == order.form.right_side ? columns : rows, some_depth},
                        order.form.kernels(product).factor_bytes, room(order.scratch.windows[product][side]),
                        size, found);
  }

  [[gnu::noinline]] source source_of(int product, int side) const {
    const factor_pair& pair = whole.products[product];
    const location& found = locations_[product][side];
    int64_t offset = found.offset;
    for (const int index : members{pair.sides[side].slices})
      offset += origin_.at[index] * found.strides[index];
    const int bytes = pair.kernels->factor_bytes;
    // Position 0 may lie far outside the copy of a window.
    const char* data = found.data == nullptr ? nullptr : pointer_to(address_of(found.data) + offset * bytes);
    return {self_.evaluator, pair.sides[side], origin_, bytes, data, found.strides};
  }

  worker& self_;
  point origin_{};
  location locations_[max_products][2];
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
