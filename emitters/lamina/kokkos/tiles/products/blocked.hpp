// Reads a blocked layout, such as w(o / 16, i / 4, o % 16, i % 4), in place. An index that is divided into
// blocks becomes two loops, over the blocks and within them, and each has a plain stride. The last block may
// be short, since a range along a loop nest can end anywhere.
#pragma once

#include <lamina/kokkos/tiles/products/problem.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// Whether each computed subscript divides the only index of the lines, or of the depth, in one way.
constexpr bool is_blocked(const program& code, const stage& step, const access& place) {
  if (place.padded() || code.indices.size() + 2 > max_indices) return false;
  const contraction_pattern& product = step.contraction;
  for (int axis = 0; axis < place.rank; ++axis) {
    if (place.evaluates(axis) && !division_of(code, place.axes[axis].value).found()) return false;
  }
  for (const int index : members{computed_indices(code, place)}) {
    const bool is_alone =
        only(index) == product.rows || only(index) == product.columns || only(index) == product.depth;
    if (!is_alone || blocked_motion_of(code, place, index).size == 0) return false;
  }
  return true;
}

// The loops within blocks take indices that the program does not use. Binding has checked the subscripts.
inline void split_blocks(const call& context, int access_id, factor_access& factor) {
  const program& code = context.code;
  const access& place = code.accesses[access_id];
  int64_t* strides = factor.block_strides;
  for (int index = 0; index < max_indices; ++index) strides[index] = factor.strides[index];
  factor.strides = strides;
  for (int which = 0; which < 2; ++which) {
    loop_nest& nest = which == 0 ? factor.lines : factor.depth;
    if (nest.size() != 1 || nest[0].extent == 0) continue;
    const int index = nest[0].index, within = code.indices.size() + which;
    const blocked_motion motion = blocked_motion_of(code, place, index);
    if (motion.size == 0) continue;
    const tensor_argument& tensor = context.values.tensors[place.tensor];
    const auto stride_of = [&](int axis) {
      return axis != none && tensor.extents[axis] > 1 ? tensor.strides[axis] : 0;
    };
    const int64_t size = least(motion.size, nest[0].extent);
    nest[0].extent = divide_up(nest[0].extent, size);
    nest.push_back({within, size});
    strides[within] = strides[index] + stride_of(motion.position_axis);
    strides[index] = strides[index] * size + stride_of(motion.block_axis);
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
