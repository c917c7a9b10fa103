// Runs a contraction stage of a plan.
#pragma once

#include <cstddef>
#include <new>

#include <lamina/kokkos/patterns/contraction/recipe.hpp>
#include <lamina/kokkos/patterns/contraction/task.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Loops of extent 1 are left out, and with a footprint, those that are contiguous in all of it are merged.
// Returns the number of points.
[[gnu::noinline]] inline int64_t list_loops(const index_order& order, const binding& sizes,
                                            const footprint* merged, loop_nest& nest) {
  int64_t points = 1;
  nest.count = 0;
  for (const int index : order) {
    loop next{index, sizes.extents[index]};
    points *= next.extent;
    if (next.extent == 1) continue;
    if (merged != nullptr && !nest.empty() && can_merge(*merged, sizes, nest[nest.size() - 1], next)) {
      next.extent *= nest.pop_back().extent;
    }
    nest.push_back(next);
  }
  return points;
}

// Returns the size of the depth. A factor that is read through a window takes the next of `windows`.
[[gnu::noinline]] inline int64_t bind_factor(const recipe& made, int product, int side, const call& context,
                                             factor_access& bound, window*& windows) {
  static constexpr int64_t no_strides[max_indices] = {};
  const factor_recipe& read = made.products[product].sides[side];
  bound.slices = read.slices;
  bound.data = nullptr;
  bound.strides = no_strides;
  bound.packed = nullptr;
  bound.is_constant = false;
  bound.padded = nullptr;
  bound.values = read.values;
  bound.is_signed = read.is_signed;
  bound.offsets = read.offsets;
  if (read.access != none) {
    const access& place = context.code.accesses[read.access];
    const bound_access& found = context.sizes.accesses[read.access];
    bound.strides = found.strides;
    if (context.code.tensors[place.tensor].use == role::input) {
      const tensor_argument& tensor = context.values.tensors[place.tensor];
      bound.packed = static_cast<const packed_panels*>(tensor.packed);
      bound.is_constant = tensor.allocation != nullptr;
    }
    if (read.method == reading::through_window && !stays_inside(context.code, context.sizes, read.access)) {
      read.describe_window(context, read.access, *windows);
      bound.padded = windows++;
    } else if (read.method != reading::evaluated) {
      // A temporary has no memory yet when the scratch is sized, but has to get the schedule that it will run
      // with.
      const address origin = context.origin_of(read.access);
      bound.data = origin != 0 ? pointer_to(origin) : "";
    }
  }
  list_loops(made.lines[side], context.sizes, &read.reads, bound.lines);
  const int64_t depth = list_loops(made.depth, context.sizes, &read.reads, bound.depth);
  if (read.method == reading::in_blocks) read.split_blocks(context, read.access, bound);
  return depth;
}

// A recipe with the sizes and memory of one call.
class bound_problem : public problem {
 public:
  // `room` is for the recipe's products, and then its windows.
  [[gnu::noinline]] bound_problem(const recipe& made, const call& context, void* room) {
    const binding& sizes = context.sizes;
    extents = sizes.extents;
    batch_size = list_loops(made.batch, sizes, nullptr, batch);
    fold_size = list_loops(made.fold, sizes, nullptr, fold);
    output = context.origin_of(made.output);
    output_strides = sizes.accesses[made.output].strides;
    output_bytes = size_of(context.code.tensors[context.code.accesses[made.output].tensor].element);
    int64_t distances[2];
    for (int side = 0; side < 2; ++side) {
      line_count[side] = list_loops(made.lines[side], sizes, &made.epilogue_reads, lines[side]);
      const int64_t stride = stride_along(output_strides, innermost(lines[side]));
      distances[side] = lines[side].empty() ? INT64_MAX : magnitude(stride);
    }
    output_side = distances[0] < distances[1] ? 0 : 1;
    product_count = made.products.size();
    products = static_cast<factor_pair*>(room);
    auto* windows = reinterpret_cast<window*>(products + product_count);
    for (int product = 0; product < product_count; ++product) {
      products[product].kernels = made.products[product].kernels;
      for (int side = 0; side < 2; ++side) {
        depth_size = bind_factor(made, product, side, context, products[product].sides[side], windows);
      }
    }
    folded = made.folded;
    epilogue = made.epilogue;
  }
};

// It is followed in memory by what its problem points to. Precondition: the stage has points.
struct scheduled_problem {
  scheduled_problem(const recipe& made, const call& context, int workers)
      : whole(made, context, this + 1), order(whole, workers) {}

  static constexpr std::size_t bytes_for(const recipe& made) {
    return sizeof(scheduled_problem) + sizeof(factor_pair) * static_cast<std::size_t>(made.products.size()) +
           sizeof(window) * static_cast<std::size_t>(made.window_count);
  }

  bound_problem whole;
  schedule order;
};

[[gnu::noinline]] inline scratch_need scratch_for(const recipe& made, const call& context, int workers) {
  std::byte* room = context.scheduled;
  if (room == nullptr) room = LAMINA_ON_STACK(std::byte, scheduled_problem::bytes_for(made));
  const schedule& order = (new (room) scheduled_problem(made, context, workers))->order;
  return {order.workers * order.scratch.bytes, order.workers * order.scratch.fold_total_bytes, order.workers};
}

[[gnu::noinline]] inline void run(const recipe& made, const call& context, launcher threads,
                                  std::byte* scratch) {
  std::byte* scheduled = context.scheduled;
  if (scheduled == nullptr) {
    scheduled = LAMINA_ON_STACK(std::byte, scheduled_problem::bytes_for(made));
    new (scheduled) scheduled_problem(made, context, threads.workers);
  }
  const scheduled_problem& job = *std::launder(reinterpret_cast<const scheduled_problem*>(scheduled));
  const sweeper_room room(context.room_bytes, made.needs, false);
  if (context.script != nullptr) context.script->abandon();
  threads.workers = job.order.workers;
  threads.share(job.order.tasks(), [&](task_queue::reader& tasks, int number) {
    worker self{sweeper(context, room, LAMINA_ON_STACK(std::byte, room.bytes())),
                reinterpret_cast<char*>(scratch) + number * job.order.scratch.bytes};
    for (int64_t next = 0; tasks.next(next);) task::run(job.whole, job.order, next, self);
  });
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
