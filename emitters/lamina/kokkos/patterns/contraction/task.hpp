// Runs one task of a contraction: every fold step, product and pass for a block of the output.
// Partial sums stay in scratch memory, because the output may be an input of the epilogue.
#pragma once

#include <lamina/kokkos/patterns/contraction/pass.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

class task {
 public:
  [[gnu::noinline]] static void run(const problem& whole, const schedule& order, int64_t number,
                                    worker& self) {
    task(whole, order, number, self).run();
  }

 private:
  // Where a factor's elements are for this task: its own memory, a copy of its window, or nowhere.
  struct location {
    const char* data;
    int64_t offset;
    const int64_t* strides;
    int64_t window_strides[max_indices];
  };

  // Tasks that follow each other share their columns, and so their panels.
  task(const problem& whole, const schedule& order, int64_t number, worker& self)
      : whole_(whole),
        order_(order),
        self_(self),
        scratch_(self.scratch),
        rows_(order.rows.take(number)),
        columns_(order.columns.take(number)) {
    seek(whole.batch, number, origin_);
  }

  void run() {
    const folding& folded = whole_.folded;
    char* const block = scratch_ + order_.scratch.folded;
    char* const totals =
        order_.scratch.fold_total_bytes == 0 ? nullptr : scratch_ + order_.scratch.fold_totals;
    const int64_t count = folded.element_bytes == 0 ? 0 : order_.folded_count(rows_.count);
    if (count != 0) folded.start(block, count);
    if (totals != nullptr) folded.start(totals, count);
    for (int product = 0; product < whole_.product_count; ++product) {
      for (int side = 0; side < 2; ++side) locate(product, side);
      const source left = source_of(product, order_.left_side());
      if (left.data != nullptr) left.list_lines(rows_, row_offsets(product), most_tile_rows);
    }
    for (int64_t step = 0; step < whole_.fold_size; ++step) {
      seek(whole_.fold, step, origin_);
      for (int product = 0; product < whole_.product_count; ++product) sum(product);
      if (totals != nullptr && (step + 1) % tuning::terms_in_a_block == 0) folded.carry(totals, block, count);
    }
    if (totals != nullptr) folded.include(block, totals, count);
    for (int64_t first = 0; folded.element_bytes != 0 && first < rows_.count; first += order_.strip_rows) {
      const buffer result =
          (folded.term != nullptr ? term_buffer(folded_strip(first)) : sum_buffer(folded_strip(first)));
      evaluate_strip(whole_.epilogue, first, &result, &folded.element_bytes, 1);
    }
  }

  void locate(int product, int side) {
    const factor_access& factor = whole_.products[product].sides[side];
    location& found = locations_[product][side];
    found.data = factor.data;
    found.offset = 0;
    found.strides = factor.strides;
    const int64_t room = order_.scratch.window_sizes[product][side];
    if (room == 0) return;
    const window_region region(*factor.padded, whole_, factor, origin_,
                               side == order_.right_side ? columns_ : rows_);
    if (region.size() > room) return;
    char* copy = scratch_ + order_.scratch.windows[product][side];
    found.offset = region.copy_to(copy, whole_.products[product].kernels->factor_bytes, found.window_strides);
    found.data = copy;
    found.strides = found.window_strides;
  }

  [[gnu::noinline]] source source_of(int product, int side) const {
    const factor_pair& pair = whole_.products[product];
    const location& found = locations_[product][side];
    int64_t offset = found.offset;
    for (const int index : members{pair.sides[side].slices})
      offset += origin_.at[index] * found.strides[index];
    const int bytes = pair.kernels->factor_bytes;
    // Position 0 may lie far outside the copy of a window.
    const char* data = found.data == nullptr ? nullptr : pointer_to(address_of(found.data) + offset * bytes);
    return {self_.evaluator, pair.sides[side], origin_, bytes, data, found.strides};
  }

  int64_t* row_offsets(int product) const {
    return reinterpret_cast<int64_t*>(scratch_ + order_.scratch.row_offsets[product]);
  }

  interval strip(int64_t first) const {
    return {rows_.begin + first, least(order_.strip_rows, rows_.count - first)};
  }

  int64_t sum_row_bytes(int product) const {
    return order_.pitch * whole_.products[product].kernels->step_bytes;
  }

  char* sums_of(int product, int64_t first) const {
    return scratch_ + order_.scratch.sums[product] +
           (order_.holds_whole_block ? first * sum_row_bytes(product) : 0);
  }

  void sum(int product) {
    const bool is_last_product = product + 1 == whole_.product_count;
    const int64_t row_bytes = sum_row_bytes(product);
    if (whole_.depth_size == 0) {
      for (int64_t first = 0; first < rows_.count; first += order_.strip_rows) {
        __builtin_memset(sums_of(product, first), 0, strip(first).count * row_bytes);
        if (is_last_product) finish_strip(first);
      }
      return;
    }
    const source left = source_of(product, order_.left_side()), right = source_of(product, order_.right_side);
    const auto add = whole_.products[product].kernels->add;
    interval depth{0, 0};
    for (int64_t number = 0; depth.begin < whole_.depth_size; ++number, depth.begin += depth.count) {
      depth.count = least(order_.pass_depths[product], whole_.depth_size - depth.begin);
      const bool is_last_pass = depth.begin + depth.count == whole_.depth_size;
      const depth_pass pass(whole_, order_, self_, product, left, right, columns_, depth);
      lookahead ahead;
      const bool leaves_panels =
          order_.holds_whole_block || rows_.begin + rows_.count == whole_.line_count[order_.left_side()];
      if (order_.prefetches_panels && leaves_panels && right.factor.packed != nullptr) {
        pass.aim_at_next_panels(whole_, product, rows_.count, ahead);
      }
      for (int64_t first = 0; first < rows_.count; first += order_.strip_rows) {
        char* sums = sums_of(product, first);
        if (order_.prefetches_output && is_last_pass && is_last_product) {
          aim_at_output(strip(first), *whole_.products[product].kernels, ahead.output);
        }
        pass.multiply(strip(first), row_offsets(product) + first,
                      {sums, row_bytes, number % passes_per_total != 0}, ahead);
        const bool has_totals = number >= passes_per_total;
        const bool keeps_totals = !is_last_pass && (number + 1) % passes_per_total == 0;
        if (keeps_totals || (is_last_pass && has_totals)) {
          char* totals = scratch_ + order_.scratch.totals + first * row_bytes;
          if (has_totals) add(sums, totals, strip(first).count * row_bytes);
          __builtin_memcpy(totals, sums, strip(first).count * row_bytes);
        }
        if (is_last_pass && is_last_product) finish_strip(first);
      }
    }
  }

  [[gnu::noinline]] void aim_at_output(interval rows, const kernel_set& kernels, prefetcher& ahead) const {
    const int64_t* strides = whole_.output_strides;
    const int along = whole_.output_side;
    if (stride_along(strides, innermost(whole_.lines[along])) != 1) return;
    point position;
    int64_t offset = offset_of(whole_.batch, origin_, strides);
    for (int side = 0; side < 2; ++side) {
      seek(whole_.lines[side], (side == order_.right_side ? columns_ : rows).begin, position);
      offset += offset_of(whole_.lines[side], position, strides);
    }
    const int64_t spacing = stride_along(strides, innermost(whole_.lines[1 - along]));
    const int64_t length = order_.transposes() ? rows.count : columns_.count;
    const int64_t runs = order_.transposes() ? columns_.count : rows.count;
    ahead.aim(whole_.output + offset * whole_.output_bytes, length * whole_.output_bytes,
              spacing * whole_.output_bytes, runs, tiles_in(kernels, rows.count, columns_.count));
  }

  char* folded_strip(int64_t first) const {
    return scratch_ + order_.scratch.folded + first * order_.pitch * whole_.folded.element_bytes;
  }

  buffer sum_buffer(char* data) const {
    return order_.transposes() ? buffer{data, order_.pitch, 1, false} : buffer{data, 1, order_.pitch, true};
  }

  // Terms are contiguous in the direction of the output.
  buffer term_buffer(char* data) const {
    return {data, 1, order_.transposes() ? order_.strip_rows : order_.pitch, true};
  }

  [[gnu::noinline]] void finish_strip(int64_t first) const {
    const folding& folded = whole_.folded;
    if (folded.element_bytes != 0 && folded.term == nullptr) {
      return folded.include(folded_strip(first), sums_of(0, first), strip(first).count * order_.pitch);
    }
    buffer buffers[max_products + 1];
    int bytes[max_products + 1];
    int count = 0;
    for (; count < whole_.product_count; ++count) {
      buffers[count] = sum_buffer(sums_of(count, first));
      bytes[count] = whole_.products[count].kernels->step_bytes;
    }
    if (folded.term == nullptr) return evaluate_strip(whole_.epilogue, first, buffers, bytes, count);
    char* terms = scratch_ + order_.scratch.terms;
    buffers[count] = term_buffer(terms);
    bytes[count] = folded.element_bytes;
    evaluate_strip(folded.term, first, buffers, bytes, count + 1);
    const int64_t lines = order_.transposes() ? columns_.count : strip(first).count;
    folded.include(folded_strip(first), terms, lines * buffers[count].depth_stride);
  }

  void evaluate_strip(const routine* work, int64_t first, const buffer* buffers, const int* bytes,
                      int count) const {
    const stretch rows{whole_.lines[order_.left_side()], strip(first)};
    const stretch columns{whole_.lines[order_.right_side], columns_};
    evaluate_block(self_.evaluator, *work, origin_, order_.transposes() ? rows : columns,
                   order_.transposes() ? columns : rows, buffers, bytes, count);
  }

  const problem& whole_;
  const schedule& order_;
  worker& self_;
  char* scratch_;
  interval rows_;
  interval columns_;
  point origin_{};
  location locations_[max_products][2];
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
