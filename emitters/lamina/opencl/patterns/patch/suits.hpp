#pragma once

// Which calls run in patches.

#include <cstdint>

#include <lamina/call/forms.hpp>
#include <lamina/opencl/target/constants.hpp>
#include <lamina/opencl/target/loop_limit.hpp>
#include <lamina/opencl/tiles/sweep/layout.hpp>

namespace lamina::opencl::detail {

// The indices of the subscripts that a tensor's values decide, as in table(ids(t), f).
inline index_set gathering_indices(const program& code, const access& place) {
  index_set found = 0;
  for (int axis = 0; axis < place.rank; ++axis) {
    if (place.axes[axis].kind != subscript_kind::computed) continue;
    for (const int id : scope_of(code, just(place.axes[axis].value)))
      found |= code.nodes[id].code == op::load ? code.nodes[id].indices : 0;
  }
  return found;
}

// Whether the index is in computed subscripts of the access, but only in arithmetic on indices.
inline bool moves_within_patches(const program& code, const access& place, int index) {
  return has(computed_indices(code, place) & ~gathering_indices(code, place), index);
}

// The indices of the stage's reductions.
inline index_set taps_of(const stage_call& call) {
  index_set all = 0;
  for (const int each : call.step.accesses) all |= call.layer_plan.code.accesses[each].indices;
  return (all | call.step.value_indices) & ~call.step.outer;
}

// Whether each point can gather its reductions on its own, in one register each.
inline bool has_flat_reductions(const stage_call& call) {
  if (!call.step.row.columns.empty()) return false;
  const program& code = call.layer_plan.code;
  for (const store& each : call.step.stores) {
    if (code.accesses[each.target].indices != call.step.outer) return false;
  }
  for (const int id : reachable(code, values_of(call.step.stores))) {
    const node& each = code.nodes[id];
    if (!is_reduction(each.code)) continue;
    if (each.code == op::argmax || each.indices != call.step.outer || each.bound != taps_of(call))
      return false;
  }
  return true;
}

// Whether a map reads something other than its own vector along the output's innermost index, or has none.
inline bool changes_layout(const stage_call& call, const loop_nest& loops) {
  const program& code = call.layer_plan.code;
  const loop inner = loops[loops.size() - 1];
  if (loops.size() > 1 && inner.extent <= constants::short_side &&
      inner.extent * size_of(element_of(code, call.step.stores[0].target)) < vector_bytes)
    return true;
  for (const int each : call.step.accesses) {
    const access& place = code.accesses[each];
    if (!has(place.indices, inner.index) || has(gathering_indices(code, place), inner.index)) continue;
    if (call.bound.accesses[each].strides[inner.index] != 1 || !steps_evenly(code, place, inner.index))
      return true;
    // The neighbours in a stencil are off the vectors' grid.
    if (!is_bare(place) && call.alignment(each, only(inner.index)) <
                               call.alignment(call.step.stores[0].target, only(inner.index)))
      return true;
  }
  return false;
}

// Whether the outputs are enough that no sum needs a team, if each work-item takes `points` of them.
inline bool fills_device(const stage_call& call, int points) {
  return call.bound.points(call.step.outer) / points >=
         call.target.compute_units * constants::patches_to_fill_a_unit;
}

// Whether a reduction runs over whole rows of a table, which no other point shares.
inline bool gathers_rows(const stage_call& call, int inner) {
  const program& code = call.layer_plan.code;
  const std::int64_t rows = call.bound.points(taps_of(call));
  if (rows == 0 || rows > constants::most_gathered_rows) return false;
  for (const int each : call.step.accesses) {
    const access& place = code.accesses[each];
    if (call.bound.accesses[each].strides[inner] != 1 || !includes(place.indices, call.step.outer)) continue;
    const index_set gathering = gathering_indices(code, place);
    if ((gathering & ~call.step.outer) != 0 && !has(gathering, inner))
      return fills_device(call, vector_bytes / size_of(element_of(code, each)));
  }
  return false;
}

// Of a contraction: the outputs that share each of its larger side's values.
inline std::int64_t shorter_side(const stage_call& call) {
  return least(call.bound.points(call.step.contraction.rows),
               call.bound.points(call.step.contraction.columns));
}

// Whether one work-item reads a window well on its own. Otherwise a team should share it: where the weights
// outnumber what slides past them, where it is a long run that no neighbour shares, or where outputs are few.
inline bool suits_one_item(const stage_call& call) {
  const program& code = call.layer_plan.code;
  const index_set taps = taps_of(call);
  if (taps == 0) return true;
  if (call.bound.points(taps) > constants::most_unrolled_taps && !fills_device(call, 1)) return false;
  access_set terms{};
  for (const int each : call.step.accesses) {
    if ((code.accesses[each].indices & taps) != 0) terms.insert(each);
  }
  const int leader = leading_access(code, terms, call.bound);
  if (leader == none || sliding_indices(code, code.accesses[leader], taps) == 0) return false;
  for (const int tap : members{taps}) {
    const bool is_long_run =
        call.distance(leader, tap) == 1 && call.bound.extents[tap] > constants::longest_own_run;
    if (is_long_run && call.nearest(leader, call.step.outer) > constants::longest_own_run) return false;
  }
  return true;
}

// Whether it would be a small window, but that a subscript is computed, as at a border that repeats or
// reflects.
inline bool computes_a_window(const stage_call& call) {
  const index_set taps = taps_of(call);
  const bool suits_tiles =
      call.step.kind == pattern::contraction && shorter_side(call) > constants::lines_of_a_plain_group;
  if (suits_tiles || call.bound.points(taps) > constants::most_unrolled_taps) return false;
  // The quotients of groups that are not whole are no such border.
  if (call.layer_plan.has_canonical) return false;
  const program& code = call.layer_plan.code;
  for (const int each : call.step.accesses) {
    const access& place = code.accesses[each];
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.axes[axis].kind != subscript_kind::computed) continue;
      const index_set indices = code.nodes[place.axes[axis].value].indices & ~gathering_indices(code, place);
      if ((indices & taps) != 0 && (indices & call.step.outer) != 0) return suits_one_item(call);
    }
  }
  return false;
}

// Bare subscripts make no window, and only a map of several indices can change their layout.
constexpr bool may_have_patches(const program& code, const stage& step) {
  for (const int each : step.accesses) {
    if (!is_bare(code.accesses[each]) || code.accesses[each].padded()) return true;
  }
  return step.kind == pattern::map && count_of(step.outer) > 1;
}

constexpr bool may_have_patches(const plan& planned) {
  for (const stage& step : planned.stages) {
    if (may_have_patches(planned.code, step)) return true;
  }
  return (planned.has_canonical && may_have_patches(*planned.canonical)) ||
         (planned.has_chained && may_have_patches(*planned.chained));
}

// The cheap tests, which most calls fail.
inline bool may_take_patches(const stage_call& call) {
  // A CPU's compiler makes vectors of neighbouring work-items, and its caches do the rest.
  if (call.target.is_cpu || caps_loops(call.target) || call.step.outer == 0) return false;
  if (!may_have_patches(call.layer_plan.code, call.step)) return false;
  for (const int each : call.step.accesses) {
    const tensor_argument* argument = call.argument_of(each);
    if (argument != nullptr && argument->packed != nullptr) return false;
  }
  const double terms = static_cast<double>(call.bound.points(call.step.outer)) *
                       static_cast<double>(call.bound.points(taps_of(call)));
  return terms >= static_cast<double>(call.target.compute_units * constants::fewest_patch_terms);
}

inline bool runs_as_a_window(const stage_call& call) {
  if (!call.step.can_run_as(pattern::window) ||
      !suits_a_window(call.layer_plan.code, call.step, call.bound, constants::windows))
    return false;
  const bool is_plain_product =
      call.step.kind == pattern::contraction && count_of(call.step.window.taps) == 1;
  return !(is_plain_product && shorter_side(call) > constants::lines_of_a_plain_group) &&
         suits_one_item(call);
}

}  // namespace lamina::opencl::detail
