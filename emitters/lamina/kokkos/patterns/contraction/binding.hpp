// Gives a contraction's recipe the sizes and memory of one call.
#pragma once

#include <cstddef>

#include <lamina/kokkos/patterns/contraction/recipe.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Returns the size of the depth. A factor that is read through a window takes the next of `windows`.
[[gnu::noinline]] inline int64_t bind_factor(const recipe& made, int product, int side, const call& context,
                                             factor_access& bound, window*& windows) {
  static constexpr int64_t no_strides[max_indices] = {};
  const factor_recipe& read = made.products[product].sides[side];
  bound.slices = read.slices;
  bound.data = nullptr;
  bound.strides = no_strides;
  bound.tensor = none;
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
      bound.tensor = place.tensor;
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
  bound.widening = read.widening;
  bound.has_narrow_lines = read.widening != nullptr && is_contiguous(bound.depth, bound.strides);
  bound.narrow_data = bound.has_narrow_lines ? context.origin_of(read.access) : 0;
  return depth;
}

class bound_problem : public problem {
 public:
  // For the recipe's products, and then its windows.
  static constexpr std::size_t room_bytes(const recipe& made) {
    return sizeof(factor_pair) * static_cast<std::size_t>(made.products.size()) +
           sizeof(window) * static_cast<std::size_t>(made.window_count);
  }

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
    auto* const first_window = reinterpret_cast<window*>(products + product_count);
    window* windows = first_window;
    has_bytes = false;
    for (int product = 0; product < product_count; ++product) {
      products[product].kernels = made.products[product].kernels;
      products[product].bytes = made.products[product].bytes;
      has_bytes |= products[product].bytes != nullptr;
      for (int side = 0; side < 2; ++side) {
        depth_size = bind_factor(made, product, side, context, products[product].sides[side], windows);
      }
    }
    has_windows = windows != first_window;
    spares_scratch = context.spares_scratch;
    folded = made.folded;
    epilogue = made.epilogue;
  }
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
