#pragma once

#include <cstdint>
#include <initializer_list>

#include <lamina/analysis/access_map.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/ir/ranges.hpp>
#include <lamina/opencl/target/device.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::opencl {

struct tuning;

namespace detail {

using namespace lamina::detail;

// Whether the layer adds to what the tensor holds, and so reads it too.
constexpr bool is_added_to(const program& code, int tensor) {
  for (const store& each : code.stores) {
    if (adds(each.mode) && code.accesses[each.target].tensor == tensor) return true;
  }
  return false;
}

// All that the choice of a stage's variant may depend on.
struct stage_call {
  const plan& layer_plan;
  const stage& step;
  const binding& bound;
  const device& target;
  const tuning& tuned;
  const arguments& given;
  // Whether `layer_plan` is that of the layer's canonical form.
  bool is_canonical = false;

  // Null for a temporary.
  [[nodiscard]] const tensor_argument* argument_of(int access_id) const {
    const int tensor = layer_plan.code.accesses[access_id].tensor;
    return layer_plan.code.tensors[tensor].use == role::temporary ? nullptr : &given.tensors[tensor];
  }

  // How many elements the access moves for a step along the index, roughly; INT64_MAX if it stays.
  [[nodiscard]] std::int64_t distance(int access_id, int index) const {
    return distance_along(layer_plan.code, given, bound, access_id, index);
  }

  // The least of those distances.
  [[nodiscard]] std::int64_t nearest(int access_id, index_set indices) const {
    std::int64_t found = INT64_MAX;
    for (const int index : members{indices}) found = least(found, distance(access_id, index));
    return found;
  }

  // The greatest power of two, up to 16, that divides the access's byte address wherever the indices in
  // `fixed` are 0. Computed subscripts count as unknown positions, except on `fixed_axis`.
  [[nodiscard]] int alignment(int access_id, index_set fixed, int fixed_axis = none) const {
    const access& place = layer_plan.code.accesses[access_id];
    const bound_access& steps = bound.accesses[access_id];
    const tensor_argument* argument = argument_of(access_id);
    const auto element_bytes = static_cast<std::uint64_t>(size_of(element_of(layer_plan.code, access_id)));
    std::uint64_t moves = 0;
    for (const int index : members{place.indices & ~fixed}) {
      if (bound.extents[index] > 1) moves |= static_cast<std::uint64_t>(steps.strides[index]);
    }
    for (int axis = 0; argument != nullptr && axis < place.rank; ++axis) {
      if (place.axes[axis].kind == subscript_kind::computed && axis != fixed_axis)
        moves |= static_cast<std::uint64_t>(argument->strides[axis]);
    }
    const std::uint64_t start = static_cast<std::uint64_t>(argument != nullptr ? argument->address : 0) +
                                static_cast<std::uint64_t>(steps.offset) * element_bytes;
    return 1 << __builtin_ctzll(start | moves * element_bytes | 16U);
  }

  // Whether some position or element offset may not fit an int, with room left to run past an end.
  [[nodiscard]] bool needs_wide_addresses() const {
    constexpr double limit = 0x1p31 - 0x1p26;
    const auto magnitude = [](std::int64_t value) { return __builtin_fabs(static_cast<double>(value)); };
    for (const index_set indices :
         {step.outer, step.row.indices, step.contraction.depth, step.contraction.folded,
          step.kind == pattern::chain ? only(step.chain.key) : 0,
          step.kind == pattern::top ? (step.outer & ~only(step.ordered.rank)) | only(step.ordered.index)
                                    : 0}) {
      if (magnitude(bound.points(indices)) > limit) return true;
    }
    for (const int access_id : step.accesses) {
      const access& place = layer_plan.code.accesses[access_id];
      const tensor_argument* argument = argument_of(access_id);
      double reach = magnitude(bound.accesses[access_id].offset);
      for (const int index : members{place.indices}) {
        const double extent = magnitude(bound.extents[index]);
        if (extent > limit) return true;
        if (extent > 1) reach += magnitude(bound.accesses[access_id].strides[index]) * (extent - 1);
      }
      if (argument != nullptr) reach += magnitude(argument->offset);
      for (int axis = 0; argument != nullptr && axis < place.rank; ++axis) {
        if (place.evaluates(axis))
          reach += (magnitude(argument->strides[axis]) + 1) * magnitude(argument->extents[axis]);
      }
      if (reach > limit) return true;
    }
    return false;
  }
};

}  // namespace detail
}  // namespace lamina::opencl
