#pragma once

#include <cstdint>

#include <lamina/opencl/patterns/patch/assumptions.hpp>
#include <lamina/opencl/patterns/patch/layouts.hpp>
#include <lamina/opencl/patterns/patch/windows.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::opencl::detail {

inline void choose_sizes(patch_shape& shape) {
  const window_geometry window(shape);
  shape.take_a_vector(window_lanes(shape, window));
  if (window.taps() != 0) {
    share_whole_windows(shape);
    unroll_taps(shape, window);
    share_overlaps(shape, window);
    // A loop over gathered rows has reads enough in flight.
    if (shape.variant.moving(window.taps()) != 0 || window.slides(shape.inner)) shape.fill();
  } else if (!turn_in_local_memory(shape)) {
    for (const int each : shape.call.step.accesses) turn_in_registers(shape, each);
    cover_periods(shape);
    share_overlaps(shape, window);
    shape.fill();
  }
}

// A box finds its place from its subscripts, so only the loops of bare ones may merge.
inline loop_nest patch_loops(const stage_call& call) {
  const program& code = call.layer_plan.code;
  footprint uses = call.step;
  for (const int each : call.step.accesses) {
    const access& place = code.accesses[each];
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.axes[axis].kind != subscript_kind::bare)
        uses.value_indices |= code.nodes[place.axes[axis].value].indices;
    }
  }
  return order_loops(uses, call.bound, call.step.outer, call.step.stores[0].target);
}

[[gnu::noinline]] inline void shape_patches(const stage_call& call, const loop_nest& loops,
                                            stage_launch& launch) {
  const program& code = call.layer_plan.code;
  host_values host(code, call.given, call.bound, LAMINA_ON_STACK(host_values::entry, code.nodes.size()));
  host.evaluate_uniform_nodes();
  host.bound_nodes();
  patch_variant variant;
  variant.nest = shape_of(call, loops, launch);
  variant.wide = call.needs_wide_addresses();
  variant.group_size = group_size_for(call.target, constants::patch_group);
  patch_shape shape(call, loops, host, variant);
  choose_sizes(shape);
  for (const loop& each : loops) {
    if (each.extent % variant.sizes[each.index] != 0) variant.ragged |= only(each.index);
  }
  record_layouts(call, variant);
  record_values(call, host, variant);
  variant.plain_divisions = divides_plainly(code, host);

  std::int64_t items = 1;
  for (const loop& each : loops)
    items *= rounded_up(divide_up(each.extent, variant.sizes[each.index]), variant.spreads[each.index]);
  launch.groups[0] = {variant.turned.empty() ? divide_up(items, variant.group_size) : items, 1, 1};
  launch.variant.store(variant);
}

// Returns whether the call runs in patches, and then gives its `form`: a window or a map.
inline bool choose_patches(const stage_call& call, stage_launch& launch, pattern& form) {
  if (!may_take_patches(call)) return false;
  const loop_nest loops = patch_loops(call);
  if (loops.empty()) return false;
  const bool is_window = runs_as_a_window(call);
  const bool suits =
      is_window || (call.step.kind == pattern::map
                        ? changes_layout(call, loops)
                        : gathers_rows(call, loops[loops.size() - 1].index) || computes_a_window(call));
  if (!suits || !has_flat_reductions(call)) return false;
  shape_patches(call, loops, launch);
  form = is_window ? pattern::window : pattern::map;
  return true;
}

}  // namespace lamina::opencl::detail
