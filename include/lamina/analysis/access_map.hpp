// How accesses move through memory as their indices do.
#pragma once

#include <cstdint>

#include <lamina/analysis/binding.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/ir/division.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail {

constexpr type element_of(const program& code, int access_id) {
  return code.tensors[code.accesses[access_id].tensor].element;
}

constexpr int count_axes(const access& place, subscript_kind kind) {
  int count = 0;
  for (int axis = 0; axis < place.rank; ++axis) count += place.axes[axis].kind == kind ? 1 : 0;
  return count;
}

constexpr bool is_bare(const access& place) { return count_axes(place, subscript_kind::bare) == place.rank; }
constexpr bool is_affine(const access& place) { return count_axes(place, subscript_kind::computed) == 0; }

// Whether the binding's offset and strides alone say where the access is.
constexpr bool is_plain(const access& place) {
  return is_affine(place) && (!place.padded() || place.rank == 0);
}

// The indices that move an access by the binding's strides, which is not those of computed subscripts.
constexpr index_set strided_indices(const program& code, const access& place) {
  if (code.tensors[place.tensor].use == role::temporary) return place.indices;
  index_set indices = 0;
  for (int axis = 0; axis < place.rank; ++axis) {
    const subscript& along = place.axes[axis];
    if (along.kind != subscript_kind::computed) indices |= code.nodes[along.value].indices;
  }
  return indices;
}

// How an index moves an access that takes it in blocks of a literal size, like w(k / 32) or w(k / 4, k % 4).
struct blocked_motion {
  std::int64_t size = 0;     // 0 unless each computed subscript with the index is one of these two
  int block_axis = none;     // subscripted by the block
  int position_axis = none;  // subscripted by the position within it
  bool strided = false;      // whether a bare or affine subscript has the index too

  // Whether the access stays on one element for a whole block.
  constexpr bool repeats() const { return size != 0 && position_axis == none && !strided; }
};

inline namespace LAMINA_ISA {

// Calls use it too, so each instruction set needs its own copy.
constexpr blocked_motion blocked_motion_of(const program& code, const access& place, int index) {
  blocked_motion found{.strided = has(strided_indices(code, place), index)};
  for (int axis = 0; axis < place.rank; ++axis) {
    const subscript& along = place.axes[axis];
    if (along.kind != subscript_kind::computed || !has(code.nodes[along.value].indices, index)) continue;
    const index_division part = division_of(code, along.value);
    int& taken = part.part == block_part::block ? found.block_axis : found.position_axis;
    if (part.size == 0 || part.part == block_part::start || taken != none ||
        (found.size != 0 && found.size != part.size))
      return {.strided = found.strided};
    found.size = part.size;
    taken = axis;
  }
  return found;
}

}  // namespace LAMINA_ISA

// The indices of an access's computed subscripts.
constexpr index_set computed_indices(const program& code, const access& place) {
  index_set indices = 0;
  for (int axis = 0; axis < place.rank; ++axis) {
    if (place.axes[axis].kind == subscript_kind::computed)
      indices |= code.nodes[place.axes[axis].value].indices;
  }
  return indices;
}

// The first axis whose subscript needs a load, as in w(ids(t), o, k); or none.
constexpr int loaded_axis(const program& code, const access& place) {
  for (int axis = 0; axis < place.rank; ++axis) {
    if (place.axes[axis].kind != subscript_kind::computed) continue;
    for (const int id : reachable(code, just(place.axes[axis].value))) {
      if (code.nodes[id].code == op::load) return axis;
    }
  }
  return none;
}

// Whether computed subscripts only pick a row, as in w(k / 32, o), and the last axis has an index of its own.
constexpr bool selects_rows(const program& code, const access& place) {
  if (place.padded() || is_affine(place)) return false;
  const subscript& last = place.axes[place.rank - 1];
  return last.kind == subscript_kind::bare &&
         (code.nodes[last.value].indices & computed_indices(code, place)) == 0;
}

// The leading access is the one whose memory decides the order of loops: the first of the candidates that
// brings the most data, or none. Before a call's sizes are known, that is the one with the most indices.
template <class Size>
constexpr int leading_access_by(const access_set& candidates, Size&& size_of_access) {
  int leader = none;
  std::int64_t most = -1;
  for (const int each : candidates) {
    const std::int64_t size = size_of_access(each);
    if (size <= most) continue;
    leader = each;
    most = size;
  }
  return leader;
}

constexpr int leading_access(const program& code, const access_set& candidates) {
  return leading_access_by(candidates, [&](int each) { return count_of(code.accesses[each].indices); });
}

inline namespace LAMINA_ISA {

// In a call, it is the one with the most elements. A table of scales has fewer than the values it scales.
inline int leading_access(const program& code, const access_set& candidates, const binding& sizes) {
  return leading_access_by(candidates, [&](int each) {
    const access& place = code.accesses[each];
    std::int64_t elements = sizes.points(place.indices);
    for (const int index : members{place.padded() ? 0 : computed_indices(code, place)}) {
      if (const blocked_motion motion = blocked_motion_of(code, place, index); motion.repeats())
        elements /= motion.size;
    }
    return elements;
  });
}

// How far the binding's stride moves an access with a step of an index. One that does not move it, or none,
// counts as furthest.
inline std::int64_t strided_distance(const binding& sizes, int access_id, int index) {
  const std::int64_t stride = index == none ? 0 : sizes.accesses[access_id].strides[index];
  return stride == 0 ? INT64_MAX : magnitude(stride);
}

// The same with computed subscripts, each taken to move by one element of its axis.
inline std::int64_t distance_along(const program& code, const arguments& call, const binding& sizes,
                                   int access_id, int index) {
  const access& place = code.accesses[access_id];
  if (!has(place.indices, index) || sizes.extents[index] == 1) return INT64_MAX;
  std::int64_t distance = strided_distance(sizes, access_id, index);
  for (int axis = 0; axis < place.rank; ++axis) {
    const subscript& along = place.axes[axis];
    if (along.kind != subscript_kind::computed || !has(code.nodes[along.value].indices, index)) continue;
    const std::int64_t step = call.tensors[place.tensor].strides[axis];
    if (step != 0) distance = least(distance, magnitude(step));
  }
  return distance;
}

// Whether every subscript of an access is proved to stay within its axis, so that it never yields a fill.
inline bool stays_inside(const program& code, const binding& sizes, int access_id) {
  return count_of(sizes.accesses[access_id].inside) == code.accesses[access_id].rank;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail
