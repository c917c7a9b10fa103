// A few vectors times a matrix that is contiguous along its columns. Panels would cost more to make than they
// save, so the matrix is read once, in its own order, and a block of sums stays in the first cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/patterns/contraction/blocking.hpp>
#include <lamina/kokkos/patterns/contraction/stacked.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

inline bool suits_streaming(const recipe& made, const stage& step, const call& context) {
  const binding& sizes = context.sizes;
  const int64_t depth = sizes.points(step.contraction.depth);
  if (least(sizes.points(step.contraction.rows), sizes.points(step.contraction.columns)) >
          tuning::most_streamed_rows ||
      depth == 0 || depth > tuning::longest_stacked_depth || !has_room_to_stack(context))
    return false;
  const plain_loops shape(made, step, context);
  if (!shape.found || shape.rows.extent > tuning::most_streamed_rows ||
      shape.columns.extent < tuning::fewest_streamed_columns)
    return false;
  for (const product_recipe& pair : made.products) {
    const factor_recipe& right = pair.sides[shape.right_side];
    if (right.stream == nullptr || sizes.accesses[right.access].strides[shape.columns.index] != 1)
      return false;
  }
  return true;
}

inline launcher team_for_streaming(const recipe& made, const stage& step, const call& context,
                                   const launcher& threads) {
  const double per_output = static_cast<double>(context.sizes.points(step.contraction.depth) + 8) / 8;
  return threads.for_cycles(per_output * made.products.size() *
                            static_cast<double>(context.sizes.points(step.outer)));
}

class streamed_task {
 public:
  static constexpr int64_t widest_sum = 8;
  // Of the left factor, where it has to be evaluated.
  static constexpr int64_t copied_steps = 8 * int64_t{streamed_lines};
  static constexpr int64_t copy_bytes = tuning::most_streamed_rows * copied_steps * widest_sum;

  // `origin` is at the first of the task's `columns`.
  streamed_task(const recipe& made, const plain_loops& shape, const call& context, sweeper& evaluator,
                const point& origin, int64_t columns)
      : made_(made),
        shape_(shape),
        context_(context),
        evaluator_(evaluator),
        origin_(origin),
        columns_(columns) {}

  void run(char* copy, char* sums) const {
    const int64_t pitch = whole_vectors(columns_);
    buffer results[max_products];
    for (int product = 0; product < made_.products.size(); ++product) {
      const int64_t row_bytes = pitch * made_.products[product].kernels->step_bytes;
      __builtin_memset(sums, 0, static_cast<std::size_t>(shape_.rows.extent * row_bytes));
      for (int64_t begin = 0; begin < shape_.depth.extent; begin += copied_steps) {
        add_steps(made_.products[product], {begin, least(copied_steps, shape_.depth.extent - begin)}, copy,
                  sums, row_bytes);
      }
      results[product] = {sums, 1, pitch, true};
      sums += shape_.rows.extent * row_bytes;
    }
    evaluator_.sweep(*made_.epilogue, {origin_.at, {shape_.columns.index, columns_}, shape_.rows}, results);
  }

 private:
  // The steps are in bytes.
  struct place {
    address start;
    int64_t row_step;
    int64_t depth_step;
  };

  place place_of(int access_id, const point& position) const {
    const int64_t bytes = size_of(element_of(context_.code, access_id));
    const int64_t* const strides = context_.sizes.accesses[access_id].strides;
    return {
        context_.origin_of(access_id) + context_.elements_to(access_id, ~index_set{0}, position.at) * bytes,
        stride_along(strides, shape_.rows) * bytes, stride_along(strides, shape_.depth) * bytes};
  }

  void add_steps(const product_recipe& pair, interval steps, char* copy, char* sums,
                 int64_t row_bytes) const {
    const factor_recipe &vectors = pair.sides[1 - shape_.right_side], &matrix = pair.sides[shape_.right_side];
    point position = origin_;
    if (shape_.depth.index != none) position.at[shape_.depth.index] = steps.begin;
    const int64_t bytes = pair.kernels->step_bytes;
    place left{address_of(copy), copied_steps * bytes, bytes};
    if (vectors.method == reading::in_place) {
      left = place_of(vectors.access, position);
    } else {
      const buffer values{copy, 1, copied_steps, true};
      evaluator_.sweep(*vectors.values, {position.at, {shape_.depth.index, steps.count}, shape_.rows},
                       &values);
    }
    const place right = place_of(matrix.access, position);
    for (int64_t step = 0; step < steps.count; step += streamed_lines) {
      for (int64_t row = 0; row < shape_.rows.extent; ++row) {
        matrix.stream({left.start + row * left.row_step + step * left.depth_step, left.depth_step,
                       right.start + step * right.depth_step, right.depth_step,
                       least(streamed_lines, steps.count - step), columns_, sums + row * row_bytes});
      }
    }
  }

  const recipe& made_;
  const plain_loops& shape_;
  const call& context_;
  sweeper& evaluator_;
  const point& origin_;
  int64_t columns_;
};

[[gnu::noinline]] inline void run_streamed(const recipe& made, const stage& step, const call& context,
                                           const launcher& threads) {
  if (context.script != nullptr) context.script->abandon();
  const launcher team = team_for_streaming(made, step, context, threads);
  const plain_loops shape(made, step, context);
  const int64_t batches = context.sizes.points(step.contraction.batch), all_columns = shape.columns.extent;
  int64_t column_bytes = 0;
  for (const product_recipe& pair : made.products)
    column_bytes += shape.rows.extent * pair.kernels->step_bytes;
  // The wider a block is, the longer are the runs in which memory is read.
  constexpr int64_t unit = tuning::fewest_streamed_columns;
  const int64_t share = divide_up(all_columns, divide_up(team.workers, batches));
  blocking columns;
  columns.cut(all_columns, all_columns, unit,
              greatest(least(share, tuning::strip_bytes / column_bytes & -unit), unit));
  while (columns.can_shrink() && batches * columns.count < 4 * int64_t{team.workers} &&
         batches * columns.count % team.workers != 0)
    columns.add_block();

  const int64_t own_bytes = streamed_task::copy_bytes + whole_vectors(columns.size) * column_bytes;
  const sweeper_room staging(context.room_bytes - own_bytes, made.needs, false);
  team.share(batches * columns.count, [&](task_queue::reader& tasks, int) {
    std::byte* const memory = LAMINA_ON_STACK(std::byte, staging.bytes() + own_bytes);
    char* const copy = reinterpret_cast<char*>(memory) + staging.bytes();
    sweeper evaluator(context, staging, memory);
    point origin{};
    for (int64_t number = 0; tasks.next(number);) {
      const interval block = columns.take(number);
      seek(shape.batch, number, origin);
      origin.at[shape.columns.index] = block.begin;
      streamed_task(made, shape, context, evaluator, origin, block.count)
          .run(copy, copy + streamed_task::copy_bytes);
    }
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
