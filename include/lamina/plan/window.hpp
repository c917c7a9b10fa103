// The window pattern: each point reads its neighbours, as in pooling, a depthwise convolution or a stencil.
#pragma once

#include <lamina/analysis/access_map.hpp>
#include <lamina/plan/outline.hpp>

namespace lamina::detail {

// Each output is over all of the stage's outer indices. So is each reduction, which runs over `taps` and
// holds no other reduction. Padded accesses are affine, and their fills are
// uniform.
struct window_pattern {
  index_set taps;     // none in a stencil, which names each neighbour by an access of its own
  index_set sliding;  // the outer indices that move a window
  access_set slides;  // the accesses that those move
  // Whether a subscript under the taps is a function of an affine one. The stage then does not list the form,
  // since each emitter has its own way with those.
  bool computes_border;

  constexpr bool found() const { return sliding != 0; }
};

// The outer indices that share a subscript with a tap or, in a stencil, that a padded subscript has.
constexpr index_set sliding_indices(const program& code, const access& place, index_set taps) {
  index_set sliding = 0;
  for (int axis = 0; axis < place.rank; ++axis) {
    const index_set indices = code.nodes[place.axes[axis].value].indices;
    if (taps == 0 ? place.padded() : (indices & taps) != 0) sliding |= indices & ~taps;
  }
  return sliding;
}

constexpr bool is_linear_step(const program& code, const node& each) {
  if (each.code == op::multiply)
    return code.nodes[each.operands[0]].uniform || code.nodes[each.operands[1]].uniform;
  return each.code == op::add || each.code == op::subtract || each.code == op::negate;
}

// The affine node of which a subscript is a function, as i + k is for a border that repeats, reflects or
// wraps; or none.
constexpr int affine_core(const program& code, int subscript) {
  node_set affine{};
  for (const int id : reachable(code, just(subscript))) {
    const node& each = code.nodes[id];
    bool is_affine = each.uniform || each.code == op::index || is_linear_step(code, each);
    for_each_input(code, id,
                   [&](int input) { is_affine = is_affine && (each.uniform || affine.contains(input)); });
    if (!is_affine) continue;
    affine.insert(id);
    bool is_core = each.indices == code.nodes[subscript].indices;
    for (const int other :
         is_core ? reachable(code, just(subscript), [&](int at) { return at == id; }) : node_set{})
      is_core = is_core &&
                (other == id || (code.nodes[other].code != op::index && code.nodes[other].code != op::load));
    if (is_core) return id;
  }
  return none;
}

// Notes in `window` whether a border is computed. False if the body does not suit a window at all.
constexpr bool take_window_body(const program& code, int reduction, window_pattern& window) {
  for (const int id : scope_of(code, body_of(code, reduction))) {
    const node& each = code.nodes[id];
    if (is_reduction(each.code)) return false;
    if (each.code != op::load || is_affine(code.accesses[each.symbol])) continue;
    const access& place = code.accesses[each.symbol];
    if (sliding_indices(code, place, window.taps) == 0) return false;
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.evaluates(axis) && affine_core(code, place.axes[axis].value) == none) return false;
    }
    window.computes_border = true;
  }
  return true;
}

// The group of a grouped convolution shares a subscript with its channels, as a window does with its taps.
// But the weights follow it too, so neighbours along it have nothing in common.
constexpr index_set without_groups(const program& code, const stage_outline& step,
                                   const window_pattern& window) {
  index_set sliding = window.sliding;
  for (const int each : step.accesses) {
    const index_set indices = code.accesses[each].indices;
    if (!window.slides.contains(each) && (indices & window.taps) != 0) sliding &= ~indices;
  }
  for (const int each : window.slides) {
    if ((sliding_indices(code, code.accesses[each], window.taps) & sliding) == 0) return window.sliding;
  }
  return sliding;
}

// The result is not found() if the stage is no window.
constexpr window_pattern plan_window(const program& code, const stage_outline& step) {
  bool has_neighbours = false;
  for (const int each : step.accesses) {
    const access& place = code.accesses[each];
    if (place.padded() && !(is_affine(place) && code.nodes[place.fill].uniform)) return {};
    has_neighbours = has_neighbours || place.padded() || !is_bare(place);
  }
  if (!has_neighbours) return {};
  for (const store& each : step.stores) {
    if (code.accesses[each.target].indices != step.outer) return {};
  }
  window_pattern window{};
  for (const int id : scope_of(code, values_of(step.stores))) {
    const node& each = code.nodes[id];
    if (!is_reduction(each.code)) continue;
    const bool is_alike = each.indices == step.outer && (window.taps == 0 || window.taps == each.bound);
    window.taps = each.bound;
    if (!is_alike || !take_window_body(code, id, window)) return {};
  }
  for (const int each : step.accesses) {
    const index_set sliding = sliding_indices(code, code.accesses[each], window.taps);
    window.sliding |= sliding;
    if (sliding != 0) window.slides.insert(each);
  }
  window.sliding = without_groups(code, step, window);
  return window;
}

}  // namespace lamina::detail
