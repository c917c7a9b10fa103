#pragma once

// The shape of a patch while it is being chosen. It starts as one vector of the output, and grows along each
// index whose points read the same elements, or neighbouring ones.

#include <algorithm>
#include <cstdint>
#include <numeric>

#include <lamina/analysis/host_values.hpp>
#include <lamina/opencl/patterns/patch/suits.hpp>
#include <lamina/opencl/tiles/patch/variant.hpp>

namespace lamina::opencl::detail {

struct patch_shape {
  const stage_call& call;
  const program& code;
  const loop_nest& loops;
  host_values& host;
  patch_variant& variant;
  // The output, and the index along which it lies.
  int output;
  int inner;
  access_set inputs{};
  // The input with the most elements.
  int source = none;
  // The outer indices that have no loop.
  index_set pinned;
  // Of the loops, which may have been merged.
  std::int64_t extents[max_indices]{};

  patch_shape(const stage_call& new_call, const loop_nest& new_loops, host_values& values,
              patch_variant& chosen)
      : call(new_call),
        code(call.layer_plan.code),
        loops(new_loops),
        host(values),
        variant(chosen),
        output(call.step.stores[0].target),
        inner(loops[loops.size() - 1].index),
        pinned(call.step.outer) {
    for (const loop& each : loops) {
      extents[each.index] = each.extent;
      pinned &= ~only(each.index);
    }
    for (const int each : call.step.accesses) {
      if (code.tensors[code.accesses[each].tensor].use != role::output && each != output) inputs.insert(each);
    }
    source = inputs.empty() ? output : leading_access(code, inputs, call.bound);
    reset();
  }

  void reset() {
    variant.sizes.values.fill(1);
    variant.spreads.values.fill(1);
    variant.whole = pinned;
  }

  [[nodiscard]] int bytes_of(int access_id) const { return size_of(element_of(code, access_id)); }
  [[nodiscard]] int points() const { return variant.points(call.step.outer); }
  [[nodiscard]] int full_vector() const {
    return vector_bytes / std::max(bytes_of(output), bytes_of(source));
  }

  void resize(int index, std::int64_t size) {
    variant.sizes.set(index, size);
    if (size == extents[index]) variant.whole |= only(index);
  }

  // The widest aligned vector of at most `most` elements with which the access can follow a whole loop.
  [[nodiscard]] int vector_along(int access_id, int index, int most) const {
    // A temporary has no axes, and so no box.
    if (call.bound.accesses[access_id].strides[index] != 1 || call.argument_of(access_id) == nullptr)
      return 1;
    const int aligned = std::max(call.alignment(access_id, only(index) | pinned) / bytes_of(access_id), 1);
    return static_cast<int>(std::gcd(std::min(aligned, most), extents[index]));
  }

  // Where the output's rows are too short for a vector, as RGB pixels are, several rows make one.
  void take_a_vector(int most) {
    const std::int64_t row = extents[inner];
    resize(inner, vector_along(output, inner, most));
    if (loops.size() == 1 || row > constants::short_side || row % most == 0) return;
    const int next = loops[loops.size() - 2].index;
    const std::int64_t rows = most / std::gcd(row, most);
    const bool continues = call.bound.accesses[output].strides[next] == row && extents[next] % rows == 0;
    if (!continues || rows * row * bytes_of(output) > vector_bytes) return;
    resize(inner, row);
    resize(next, rows);
  }

  // Up to `most` along the index and `limit` points in all, as far as that leaves enough work-items to fill
  // the device. A size that divides the loop is worth being somewhat smaller.
  void grow(int index, int most, int limit) {
    if (variant.sizes[index] > 1 || index == inner) return;
    const std::int64_t items = call.target.compute_units * constants::patches_to_fill_a_unit;
    const std::int64_t room = least(limit, call.bound.points(call.step.outer) / items) / points();
    const std::int64_t largest = greatest(least(least(most, room), extents[index]), 1);
    std::int64_t size = largest;
    while (extents[index] % size != 0) --size;
    resize(index, size > 1 && 2 * size >= largest ? size : largest);
  }

  // A lone vector is too few reads in flight. The patch grows along an index that changes no computed
  // subscript, and best along one that some input lacks.
  void fill() {
    index_set free = call.step.outer & ~only(inner);
    if (variant.moving(free) != 0) return;
    index_set in_all = free;
    for (const int each : inputs) {
      free &= ~computed_indices(code, code.accesses[each]);
      in_all &= code.accesses[each].indices;
    }
    for (const index_set candidates : {free & ~in_all, free}) {
      for (int level = loops.size() - 1; level >= 0; --level) {
        const int index = loops[level].index;
        if (has(candidates, index)) return grow(index, constants::patch_rows, constants::window_patch);
      }
    }
  }
};

}  // namespace lamina::opencl::detail
