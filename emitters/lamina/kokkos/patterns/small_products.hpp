// A batch of small products. A task takes as many as stay in the first cache: it multiplies them all, and
// then runs the epilogue over all their sums, so that nothing is set up for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <lamina/kokkos/patterns/contraction/stacked.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Where a worker keeps what it makes of one task's matrices.
struct small_batch_room {
  static constexpr int64_t overrun = 2 * int64_t{simd::register_bytes};  // Sums move in whole vectors.

  int64_t sums[max_products];
  int64_t evaluated[2];
  int64_t turned;
  stack_layout memory;

  small_batch_room(const recipe& made, const plain_loops& shape, const call& context, int64_t count) {
    int64_t evaluated_bytes[2] = {}, turned_bytes = 0;
    for (int product = 0; product < made.products.size(); ++product) {
      const int64_t bytes = count * made.products[product].kernels->step_bytes;
      sums[product] = memory.reserve(bytes * shape.rows.extent * shape.columns.extent + overrun);
      for (int side = 0; side < 2; ++side) {
        const factor_recipe& read = made.products[product].sides[side];
        const int64_t whole = bytes * shape.lines(side).extent * shape.depth.extent;
        if (read.method != reading::in_place) evaluated_bytes[side] = greatest(evaluated_bytes[side], whole);
        if (side == shape.right_side && !follows_columns(read, shape, context))
          turned_bytes = greatest(turned_bytes, whole);
      }
    }
    for (int side = 0; side < 2; ++side) evaluated[side] = memory.reserve(evaluated_bytes[side]);
    turned = memory.reserve(turned_bytes);
  }

  // Of a right factor. One that is evaluated keeps the order of its main load.
  static bool follows_columns(const factor_recipe& read, const plain_loops& shape, const call& context) {
    return read.access == none || context.sizes.accesses[read.access].strides[shape.columns.index] == 1;
  }
};

class small_products_task {
 public:
  // `origin` is at the first of `count` matrices.
  small_products_task(const recipe& made, const plain_loops& shape, const call& context, sweeper& evaluator,
                      const sweeper_room& staging, const point& origin, int64_t count)
      : made_(made),
        shape_(shape),
        context_(context),
        evaluator_(evaluator),
        staging_(staging),
        origin_(origin),
        matrices_{innermost(shape.batch).index, count} {}

  void run(const small_batch_room& room, char* memory, bool fetches_ahead) const {
    const int64_t rows = shape_.rows.extent, columns = shape_.columns.extent, depth = shape_.depth.extent;
    dense_buffers sums{};
    for (int product = 0; product < made_.products.size(); ++product) {
      const product_recipe& pair = made_.products[product];
      const int64_t bytes = pair.kernels->step_bytes;
      pair.small({load(pair, 1 - shape_.right_side, room, memory),
                  load(pair, shape_.right_side, room, memory), matrices_.extent, rows, columns, depth,
                  memory + room.sums[product], memory + room.turned,
                  fetches_ahead ? next_of(pair) : next_matrices{}});
      sums.push_back({memory + room.sums[product], bytes, true});
    }
    sweep_dense(*made_.epilogue, made_.epilogue_reads, shape_.rows, shape_.columns, sums);
  }

 private:
  struct dense_buffer {
    const char* data;
    int64_t element_bytes;
    bool padded;
  };
  using dense_buffers = fixed_vector<dense_buffer, max_products>;

  // One that is much smaller than the largest would be fetched too far ahead, and is left out.
  next_matrices next_of(const product_recipe& pair) const {
    const int accesses[] = {pair.sides[0].access, pair.sides[1].access, made_.output};
    next_matrices next{};
    int64_t bytes[3] = {};
    int largest = 0;
    for (int each = 0; each < 3; ++each) {
      if (accesses[each] == none) continue;
      const int64_t size = size_of(element_of(context_.code, accesses[each]));
      const int64_t step = context_.sizes.accesses[accesses[each]].strides[matrices_.index];
      const int64_t dense = each == 2 ? shape_.rows.extent * shape_.columns.extent
                                      : shape_.lines(each).extent * shape_.depth.extent;
      if (step <= 0 || step > 2 * dense) continue;
      bytes[each] = matrices_.extent * step * size;
      next.starts[each] = context_.origin_of(accesses[each]) + bytes[each] +
                          context_.elements_to(accesses[each], ~index_set{0}, origin_.at) * size;
      if (bytes[each] > bytes[largest]) largest = each;
    }
    next.bytes = bytes[largest];
    for (int each = 0; each < 3; ++each) {
      if (4 * bytes[each] < next.bytes) next.starts[each] = next.starts[largest];
    }
    return next;
  }

  small_matrices load(const product_recipe& pair, int side, const small_batch_room& room,
                      char* memory) const {
    const factor_recipe& read = pair.sides[side];
    const int64_t bytes = pair.kernels->step_bytes;
    const loop lines = shape_.lines(side), depth = shape_.depth;
    const int64_t size = lines.extent * depth.extent * bytes;
    if (read.method == reading::in_place) {
      const int64_t* const strides = context_.sizes.accesses[read.access].strides;
      const int64_t offset = context_.elements_to(read.access, read.slices, origin_.at);
      const int64_t step = stride_along(strides, matrices_) * bytes;
      const address first = context_.origin_of(read.access) + offset * bytes;
      return {first, step, stride_along(strides, lines) * bytes, stride_along(strides, depth) * bytes};
    }
    const bool by_lines =
        side == shape_.right_side
            ? small_batch_room::follows_columns(read, shape_, context_)
            : read.access != none && stride_along(context_.sizes.accesses[read.access].strides, lines) == 1;
    char* const copy = memory + room.evaluated[side];
    sweep_dense(*read.values, read.reads, by_lines ? depth : lines, by_lines ? lines : depth,
                {{{copy, bytes, false}}, 1});
    return {address_of(copy), size, (by_lines ? 1 : depth.extent) * bytes,
            (by_lines ? lines.extent : 1) * bytes};
  }

  // Runs a routine over the task's matrices, for buffers that are dense by matrix, `middle` and `inner`.
  void sweep_dense(const routine& work, const footprint& reads, loop middle, loop inner,
                   const dense_buffers& dense) const {
    const auto merge = [&](loop& outside) {
      if (inner.index == none) return std::swap(inner, outside);
      if (outside.index == none || !can_merge(reads, context_.sizes, outside, inner)) return;
      inner.extent *= outside.extent;
      outside = single_step;
    };
    loop matrices = matrices_;
    const int64_t size = middle.extent * inner.extent;
    merge(middle);
    if (middle.index == none) merge(matrices);
    const bool at_once = middle.index == none || (packs_runs(work) && size <= staging_.points(work.needs));
    point position = origin_;
    for (int64_t line = 0; line < (at_once ? 1 : middle.extent); ++line) {
      if (!at_once) position.at[middle.index] = line;
      buffer buffers[max_products];
      for (int each = 0; each < dense.size(); ++each)
        buffers[each] = {dense[each].data + line * inner.extent * dense[each].element_bytes, 1, size,
                         dense[each].padded};
      evaluator_.sweep(work, {position.at, inner, matrices, at_once ? middle : single_step}, buffers);
    }
  }

  const recipe& made_;
  const plain_loops& shape_;
  const call& context_;
  sweeper& evaluator_;
  const sweeper_room& staging_;
  const point& origin_;
  loop matrices_;
};

inline bool is_batch_of_small_products(const stage& step, const binding& sizes) {
  const contraction_pattern& product = step.contraction;
  if (sizes.points(product.batch) < tuning::fewest_small_products) return false;
  const int64_t depth = sizes.points(product.depth);
  const int64_t more = greatest(sizes.points(product.rows), sizes.points(product.columns));
  return depth > 0 && more >= 2 && greatest(more, depth) <= tuning::most_small_lines;
}

inline bool suits_small_products(const recipe& made, const stage& step, const call& context) {
  if (!is_batch_of_small_products(step, context.sizes) || interleaves_small_products(step, context.sizes) ||
      !has_room_to_stack(context))
    return false;
  const plain_loops shape(made, step, context);
  return shape.found &&
         small_batch_room(made, shape, context, 1).memory.bytes <= tuning::most_small_product_bytes;
}

inline launcher team_for_small_products(const recipe& made, const stage& step, const call& context,
                                        const launcher& threads) {
  const double per_output = static_cast<double>(context.sizes.points(step.contraction.depth) + 8) / 16;
  return threads.for_cycles(per_output * made.products.size() *
                            static_cast<double>(context.sizes.points(step.outer)));
}

[[gnu::noinline]] inline void run_small_products(const recipe& made, const stage& step, const call& context,
                                                 const launcher& threads) {
  if (context.script != nullptr) context.script->abandon();
  const launcher team = team_for_small_products(made, step, context, threads);
  const plain_loops shape(made, step, context);
  loop_nest outer = shape.batch;
  const loop matrices = outer.pop_back();
  // So many matrices fill whole vectors, and make the rounding of each buffer count for little.
  constexpr int64_t many = simd::lanes;
  const int64_t bytes = small_batch_room(made, shape, context, many).memory.bytes;
  const int64_t factor_bytes =
      (shape.rows.extent + shape.columns.extent) * shape.depth.extent * made.products[0].kernels->step_bytes;
  int64_t count = greatest(
      least(many * tuning::small_block_buffer_bytes / bytes, tuning::small_block_factor_bytes / factor_bytes),
      1);
  count = least(count > many ? count & -many : count, matrices.extent);
  const small_batch_room room(made, shape, context, count);
  const sweeper_room staging(context.room_bytes - room.memory.bytes, made.needs, false);

  const int64_t blocks = divide_up(matrices.extent, count);
  const int64_t all_blocks = context.sizes.points(step.contraction.batch) / matrices.extent * blocks;
  const int64_t per_task = greatest(all_blocks / (tuning::map_tiles_per_worker * team.workers), 1);
  // Not where each worker's share may stay in its second-level cache.
  const bool fetches_ahead =
      all_blocks / team.workers * count * factor_bytes > 2 * tuning::least_prefetched_bytes;
  team.share(divide_up(all_blocks, per_task), [&](task_queue::reader& tasks, int) {
    std::byte* const memory = LAMINA_ON_STACK(std::byte, staging.bytes() + room.memory.bytes);
    sweeper evaluator(context, staging, memory);
    point origin{};
    for (int64_t task = 0; tasks.next(task);) {
      for (int64_t block = task * per_task; block < least((task + 1) * per_task, all_blocks); ++block) {
        seek(outer, block / blocks, origin);
        const int64_t first = origin.at[matrices.index] = block % blocks * count;
        small_products_task(made, shape, context, evaluator, staging, origin,
                            least(count, matrices.extent - first))
            .run(room, reinterpret_cast<char*>(memory) + staging.bytes(), fetches_ahead);
      }
    }
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
