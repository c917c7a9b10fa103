#pragma once

// What a patch's source may assume about the call. Only small values become part of the variant, so that
// calls of other sizes share it.

#include <cstddef>
#include <cstdint>
#include <numeric>

#include <lamina/analysis/host_values.hpp>
#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/tiles/patch/variant.hpp>

namespace lamina::opencl::detail {

inline void record_layouts(const stage_call& call, patch_variant& variant) {
  const index_set pinned = variant.whole & ~variant.moving(variant.whole);
  std::uint32_t seen = 0;
  for (const int each : call.step.accesses) {
    const access& place = call.layer_plan.code.accesses[each];
    const tensor_argument* argument = call.argument_of(each);
    if (argument == nullptr) continue;
    tensor_layout& layout = variant.layouts[static_cast<std::size_t>(place.tensor)];
    const int bytes = size_of(element_of(call.layer_plan.code, each));
    std::int64_t alignment = greatest(std::gcd(argument->address, vector_bytes) / bytes, 1);
    if (has(seen, place.tensor)) alignment = layout.alignment;
    seen |= only(place.tensor);
    std::int64_t row = 0;
    for (int axis = 0; axis < place.rank; ++axis) {
      const std::int64_t stride = argument->extents[axis] > 1 ? argument->strides[axis] : 0;
      const bool is_short = stride > 0 && stride <= constants::largest_fixed_value;
      layout.strides.set(axis, is_short ? stride : 0);
      const bool stays_at_0 = place.axes[axis].kind == subscript_kind::bare &&
                              includes(pinned, call.layer_plan.code.nodes[place.axes[axis].value].indices);
      if (!is_short && !stays_at_0) alignment = std::gcd(alignment, stride);
      if (stride == 1) row = std::gcd(row, argument->extents[axis]);
    }
    layout.alignment = static_cast<std::uint8_t>(alignment);
    layout.row_multiple = static_cast<std::uint8_t>(std::gcd(alignment, row));
    layout.doubtful_axes |=
        static_cast<std::uint8_t>(~call.bound.accesses[each].inside & (only(place.rank) - 1));
  }
}

// A factor or divisor is fixed if it is small. Of a term, only the rest beyond whole vectors matters, and
// that only along a row or under a division.
inline void record_values(const stage_call& call, const host_values& host, patch_variant& variant) {
  const program& code = call.layer_plan.code;
  const index_set moving = variant.moving(only(code.indices.size()) - 1);
  node_set needed{};
  node_set aligning{};
  node_set scaling{};
  for (const int each : call.step.accesses) {
    const access& place = code.accesses[each];
    for (int axis = 0; axis < place.rank; ++axis) {
      if ((code.nodes[place.axes[axis].value].indices & moving) == 0) continue;
      needed.insert(place.axes[axis].value);
      if (variant.layout(place.tensor).strides[axis] == 1) aligning.insert(place.axes[axis].value);
    }
  }
  std::int64_t modulus = 4;
  for (const int index : members{call.step.outer}) {
    if (vector_bytes % variant.sizes[index] == 0) modulus = greatest(modulus, variant.sizes[index]);
  }
  std::size_t count = 0;
  for (int id = needed.last_before(max_nodes); id != none; id = needed.last_before(id)) {
    const node& each = code.nodes[id];
    if (each.result != type::i32 || each.code == op::constant || !code.host_nodes.contains(id)) continue;
    if (each.uniform) {
      if (count == variant.values.size() || !(scaling.contains(id) || aligning.contains(id))) continue;
      const std::int64_t value = host.integer(id);
      const bool is_fixed = scaling.contains(id) && magnitude(value) <= constants::largest_fixed_value;
      variant.values[count++] = {static_cast<std::int16_t>(id),
                                 static_cast<std::int8_t>(is_fixed ? value : value & (modulus - 1)),
                                 static_cast<std::int8_t>(is_fixed ? 0 : modulus)};
      continue;
    }
    if (!is_elementwise(each.code) || arity(each.code) > 2) continue;
    const bool adds = each.code == op::add || each.code == op::subtract || each.code == op::negate;
    for_each_input(code, id, [&](int input) {
      needed.insert(input);
      if (!adds) scaling.insert(input);
      if (aligning.contains(id) || !(adds || each.code == op::multiply)) aligning.insert(input);
    });
  }
}

inline bool divides_plainly(const program& code, const host_values& host) {
  for (const int id : code.host_nodes) {
    const node& each = code.nodes[id];
    const bool divides =
        each.code == op::divide || each.code == op::remainder || each.code == op::shift_right;
    if (!divides || each.uniform || each.result != type::i32) continue;
    if (includes(host.bounds(each.operands[0]), range_of(type::i32)) ||
        host.bounds(each.operands[1]).low <= 0)
      return false;
  }
  return true;
}

}  // namespace lamina::opencl::detail
