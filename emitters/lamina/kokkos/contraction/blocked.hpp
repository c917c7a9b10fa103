// Reads a blocked layout, such as w(o / 16, i / 4, o % 16, i % 4), in place. An index that is divided into
// blocks becomes two loops, over the blocks and within them, and each has a plain stride. The last block may
// be short, since a range along a loop nest can end anywhere.
#pragma once

#include <lamina/kokkos/contraction/problem.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

// The size of the blocks, where a subscript is an index's quotient or remainder by a constant; otherwise 0.
constexpr int64_t block_size(const program& code, const subscript& axis) {
  const node& value = code.nodes[axis.value];
  if (value.code != op::divide && value.code != op::remainder) return 0;
  const node& divisor = code.nodes[value.operands[1]];
  if (code.nodes[value.operands[0]].code != op::index || divisor.code != op::constant) return 0;
  return greatest(divisor.constant.integer, 0);
}

// Whether each computed subscript divides the only index of the lines, or of the depth, in one way.
constexpr bool is_blocked(const program& code, const stage& step, const access& place) {
  if (place.padded() || code.indices.size() + 2 > max_indices) return false;
  for (int axis = 0; axis < place.rank; ++axis) {
    if (!place.evaluates(axis)) continue;
    const index_set divided = code.nodes[place.axes[axis].value].indices;
    const int64_t size = block_size(code, place.axes[axis]);
    if (size == 0 || (divided != step.rows && divided != step.columns && divided != step.depth)) return false;
    for (int other = 0; other < axis; ++other) {
      const bool is_same_index =
          place.evaluates(other) && code.nodes[place.axes[other].value].indices == divided;
      if (is_same_index && block_size(code, place.axes[other]) != size) return false;
    }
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
    for (int axis = 0; axis < place.rank; ++axis) {
      const node& value = code.nodes[place.axes[axis].value];
      if (!place.evaluates(axis) || value.indices != only(index)) continue;
      if (nest.size() == 1) {
        const int64_t size = least(block_size(code, place.axes[axis]), nest[0].extent);
        nest[0].extent = divide_up(nest[0].extent, size);
        nest.push_back({within, size});
        strides[within] = strides[index];
        strides[index] *= size;
      }
      const tensor_argument& tensor = context.values.tensors[place.tensor];
      strides[value.code == op::divide ? index : within] +=
          tensor.extents[axis] > 1 ? tensor.strides[axis] : 0;
    }
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction
