#pragma once

#include <lamina/ir/program.hpp>

namespace lamina::detail {

// A float sum is free to reorder, so strictness ends at its body.
constexpr void mark_strict(program& code) {
  node_set sinks{};
  for (const store& each : code.stores) {
    if (!is_float(code.nodes[each.value].result)) sinks.insert(each.value);
  }
  for (int id = 0; id < code.nodes.count; ++id) {
    const op what = code.nodes.items[id].code;
    if (what == op::saturate || what == op::bit_cast || gives_position(what)) sinks.insert(id);
  }
  for (const access& place : code.accesses) {
    for (int axis = 0; axis < place.rank; ++axis) sinks.insert(place.axes[axis].value);
  }
  const auto is_float_sum = [&](int id) {
    const node& each = code.nodes.items[id];
    return (each.code == op::sum || each.code == op::prod || each.code == op::cumsum) &&
           is_float(each.result);
  };
  for (const int id : reachable(code, sinks, is_float_sum))
    code.nodes[id].strict = is_float(code.nodes[id].result);
}

// The host evaluates requirements, given extents, subscripts and fills, as far as they are known before the
// call.
constexpr node_set find_host_nodes(const program& code) {
  node_set roots{};
  for (const requirement& each : code.requirements) roots.insert(each.condition);
  for (const index_symbol& index : code.indices) {
    if (index.extent != none) roots.insert(index.extent);
  }
  for (const access& place : code.accesses) {
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.axes[axis].kind != subscript_kind::bare) roots.insert(place.axes[axis].value);
    }
    if (place.padded() && code.nodes[place.fill].uniform) roots.insert(place.fill);
  }
  return reachable(code, roots, [&](int id) {
    const node& each = code.nodes.items[id];
    return !each.uniform && (each.code == op::load || is_reduction(each.code) || !is_integer(each.result));
  });
}

// Fills in the fields that depend on how nodes are used. To be called whenever the stores have changed.
constexpr void annotate(program& code) {
  mark_strict(code);
  code.host_nodes = find_host_nodes(code);
  node_set used = reachable(code, values_of(code.stores));
  for (const int id : used) {
    if (code.nodes.items[id].code == op::index) code.value_indices |= code.nodes.items[id].indices;
  }
  used.insert(code.host_nodes);
  for (const int id : used) {
    const node& each = code.nodes.items[id];
    if ((each.code == op::extent || each.code == op::axis_extent) && each.result == type::i32) {
      code.extent_values.insert(id);
    }
  }
}

constexpr void mark_reusable_inputs(program& code) {
  for (const store& each : code.stores) {
    if (follows_a_write(code, each)) return;
  }
  for (const store& each : code.stores) {
    if (is_scatter(each.mode) || is_kept(code, each.target)) continue;
    const access& target = code.accesses[each.target];
    std::uint32_t allowed = 0;
    std::uint32_t refused = 0;
    for (const access& other : code.accesses) {
      const bool safe = code.tensors[other.tensor].use == role::input && same_subscripts(other, target);
      (safe ? allowed : refused) |= std::uint32_t{1} << other.tensor;
    }
    code.tensors[target.tensor].may_reuse = allowed & ~refused;
  }
}

}  // namespace lamina::detail
