// Reductions over pairs that are no sums of products, in the register tiles of a product.
//
// The right values are laid out in narrow panels, one pass of the depth at a time, and a strip of rows goes
// through each. All of that stays in the first cache, and on the stack.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/patterns/contraction/blocking.hpp>
#include <lamina/kokkos/patterns/contraction/stacked.hpp>
#include <lamina/kokkos/tiles/products/panels.hpp>
#include <lamina/kokkos/tiles/products/value_tile.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

inline bool suits_pair_tiles(const recipe& made, const stage& step, const call& context) {
  const binding& sizes = context.sizes;
  const int64_t depth = sizes.points(step.contraction.depth);
  return has_room_to_stack(context) && sizes.points(step.contraction.rows) >= tuning::fewest_rows_of_pairs &&
         sizes.points(step.contraction.columns) >= least(made.products[0].kernels->lanes, depth) &&
         depth > 0 && depth <= tuning::longest_stacked_depth;
}

inline launcher team_for_pairs(const recipe& made, const stage& step, const call& context,
                               const launcher& threads) {
  const double per_output = static_cast<double>(context.sizes.points(step.contraction.depth) + 2) *
                            made.products.size() / made.products[0].kernels->lanes;
  return threads.for_cycles(per_output * static_cast<double>(context.sizes.points(step.outer)));
}

// The tasks, and each worker's memory. Only `pass_depth` takes part in the order of a sum.
struct pair_cuts {
  sweeper_room room;
  int64_t pass_depth;
  bool keeps_panels;  // from one strip to the next, since they have the whole depth
  int64_t strip_rows;
  int64_t row_bytes;  // of the sums
  blocking rows;
  blocking columns;
  int64_t panels, copies, offsets, sums, sum_bytes;
  stack_layout memory;

  pair_cuts(const recipe& made, const problem& whole, int64_t room_bytes, int workers)
      : room(tuning::pair_sweeper_bytes, made.needs, false) {
    const kernel_set& kernels = *whole.products[0].kernels;
    const int64_t longest = tuning::pair_pass_bytes / kernels.step_bytes;
    pass_depth = least(whole.depth_size, longest);
    keeps_panels = whole.product_count == 1 && pass_depth == whole.depth_size;
    const int64_t most_panels = keeps_panels ? least(longest / pass_depth, tuning::most_pair_panels) : 1;
    columns.cut(whole.line_count[1], whole.line_count[1], kernels.panel_columns(),
                most_panels * kernels.panel_columns());
    row_bytes = rounded_up(columns.size, kernels.panel_columns()) * kernels.step_bytes;

    memory.reserve(room.bytes());
    panels = memory.reserve(row_bytes * pass_depth + simd::register_bytes);
    copies = memory.reserve(copied_rows * tuning::pair_pass_bytes);
    const int64_t each_row = row_bytes * whole.product_count + int64_t{sizeof(int64_t)};
    strip_rows = least(room_bytes - memory.bytes, tuning::strip_bytes) / each_row & -most_tile_rows;
    strip_rows = greatest(strip_rows, most_tile_rows);
    offsets = memory.reserve((strip_rows + most_tile_rows) * int64_t{sizeof(int64_t)});
    sum_bytes = strip_rows * row_bytes;
    sums = memory.reserve(sum_bytes * whole.product_count);

    rows.cut(whole.line_count[0], whole.line_count[0], most_tile_rows,
             keeps_panels ? tuning::most_block_rows : strip_rows);
    while (workers > 1 && rows.can_shrink() && tasks(whole) < 4 * int64_t{workers}) rows.halve();
  }

  int64_t tasks(const problem& whole) const { return whole.batch_size * rows.count * columns.count; }

  // Of the left side at once, where it has to be copied. Making a panel takes no more memory than they do.
  static constexpr int64_t copied_rows = simd::lanes < most_tile_rows ? most_tile_rows : simd::lanes;
};

class pair_task {
 public:
  pair_task(const problem& whole, const pair_cuts& cuts, const call& context, sweeper& evaluator,
            std::byte* memory, int64_t number)
      : whole_(whole),
        cuts_(cuts),
        context_(context),
        evaluator_(evaluator),
        memory_(reinterpret_cast<char*>(memory)),
        columns_(cuts.columns.take(number)),
        rows_(cuts.rows.take(number)) {
    seek(whole.batch, number, origin_);
  }

  void run() const {
    for (int64_t done = 0; done < rows_.count; done += cuts_.strip_rows) {
      const interval strip{rows_.begin + done, least(cuts_.strip_rows, rows_.count - done)};
      for (int product = 0; product < whole_.product_count; ++product) {
        for (int64_t begin = 0; begin < whole_.depth_size; begin += cuts_.pass_depth) {
          const interval depth{begin, least(cuts_.pass_depth, whole_.depth_size - begin)};
          if (done == 0 || !cuts_.keeps_panels) load_panels(product, depth);
          reduce(product, strip, depth);
        }
      }
      store(results_at(strip), *whole_.epilogue);
    }
  }

 private:
  const kernel_set& kernels(int product) const { return *whole_.products[product].kernels; }
  char* sums(int product) const { return memory_ + cuts_.sums + product * cuts_.sum_bytes; }

  source source_of(int product, int side) const {
    const factor_access& factor = whole_.products[product].sides[side];
    int64_t offset = 0;
    for (const int index : members{factor.slices}) offset += origin_.at[index] * factor.strides[index];
    const int bytes = kernels(product).factor_bytes;
    const char* const data = factor.data == nullptr ? nullptr : factor.data + offset * bytes;
    return {evaluator_, factor, origin_, bytes, data, factor.strides};
  }

  void load_panels(int product, interval depth) const {
    write_panels(kernels(product), source_of(product, 1), columns_, depth, memory_ + cuts_.panels,
                 memory_ + cuts_.copies);
  }

  // Reads the rows where they lie if their depth is one loop, and otherwise copies a few at a time.
  void reduce(int product, interval strip, interval depth) const {
    const source left = source_of(product, 0);
    auto* const offsets = reinterpret_cast<int64_t*>(memory_ + cuts_.offsets);
    if (left.data != nullptr && left.factor.depth.size() <= 1) {
      const int64_t step = stride_along(left.strides, innermost(left.factor.depth)) * left.element_bytes;
      left.list_lines(strip, offsets, most_tile_rows);
      return reduce_rows(product, {left.data + depth.begin * step, offsets, strip.count, 0}, step, depth, 0);
    }
    for (int64_t done = 0; done < strip.count; done += pair_cuts::copied_rows) {
      const interval part{strip.begin + done, least(pair_cuts::copied_rows, strip.count - done)};
      char* const copy = memory_ + cuts_.copies;
      if (left.data != nullptr) left.list_lines(part, offsets);
      left.copy_lines(part, depth, copy, tuning::pair_pass_bytes, offsets);
      for (int64_t row = 0; row < part.count + most_tile_rows; ++row)
        offsets[row] = least(row, part.count - 1) * tuning::pair_pass_bytes;
      reduce_rows(product, {copy, offsets, part.count, 0}, left.element_bytes, depth, done);
    }
  }

  void reduce_rows(int product, const left_rows& left, int64_t step, interval depth,
                   int64_t first_row) const {
    const kernel_set& set = kernels(product);
    for (int64_t first = 0; first < columns_.count; first += set.panel_columns()) {
      const int64_t width = vector_columns(set, least(set.panel_columns(), columns_.count - first));
      char* const target = sums(product) + first_row * cuts_.row_bytes + first * set.step_bytes;
      set.pairs({.context = &context_,
                 .left = left,
                 .left_step = step,
                 .steps = depth.count,
                 .panel = memory_ + cuts_.panels + first * panel_column_bytes(set, depth.count),
                 .panel_row_bytes = width * set.step_bytes,
                 .sums = {target, cuts_.row_bytes, depth.begin != 0}});
    }
  }

  value_tile results_at(interval strip) const {
    const bool transposes = whole_.output_side == 0;
    const stretch down{whole_.lines[0], strip}, across{whole_.lines[1], columns_};
    value_tile tile(evaluator_, origin_, transposes ? down : across, transposes ? across : down);
    const int bytes = kernels(0).step_bytes;
    const int64_t pitch = cuts_.row_bytes / bytes;
    for (int product = 0; product < whole_.product_count; ++product)
      tile.add(transposes ? buffer{sums(product), pitch, 1, false} : buffer{sums(product), 1, pitch, true},
               bytes);
    return tile;
  }

  const problem& whole_;
  const pair_cuts& cuts_;
  const call& context_;
  sweeper& evaluator_;
  char* memory_;
  interval columns_;
  interval rows_;
  point origin_{};
};

[[gnu::noinline]] inline void run_pairs(const recipe& made, const stage& step, const call& context,
                                        const launcher& threads) {
  if (context.script != nullptr) context.script->abandon();
  const launcher team = team_for_pairs(made, step, context, threads);
  const bound_problem whole(made, context, LAMINA_ON_STACK(std::byte, bound_problem::room_bytes(made)));
  const pair_cuts cuts(made, whole, context.room_bytes, team.workers);
  team.share(cuts.tasks(whole), [&](task_queue::reader& tasks, int) {
    std::byte* const memory = LAMINA_ON_STACK(std::byte, cuts.memory.bytes);
    sweeper evaluator(context, cuts.room, memory);
    for (int64_t next = 0; tasks.next(next);) pair_task(whole, cuts, context, evaluator, memory, next).run();
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
