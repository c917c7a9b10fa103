// A layer's plans, made once at compile time.
#pragma once

#include <lamina/expr/layer.hpp>
#include <lamina/plan/planner.hpp>

namespace lamina::detail {

// It has no stages if the layer is canonical as it was written.
template <const auto& Layer>
inline constexpr plan canonical_plan_of = make_canonical_plan(Layer.code);

template <const auto& Layer>
constexpr bool has_canonical_plan() {
  if constexpr (may_have_canonical_form(Layer.code) || groups_outputs_warily(Layer.code))
    return !canonical_plan_of<Layer>.stages.empty();
  return false;
}

// It has no stages if the layer has no chain.
template <const auto& Layer>
inline constexpr plan chained_plan_of = make_chained_plan(Layer.code);

template <const auto& Layer>
constexpr bool has_chained_plan() {
  if constexpr (may_have_chains(Layer.code)) return !chained_plan_of<Layer>.stages.empty();
  return false;
}

template <const auto& Layer>
inline constexpr plan plan_of = [] {
  static_cast<void>(is_valid<Layer>);
  if constexpr (has_canonical_plan<Layer>() || has_chained_plan<Layer>()) {
    plan written = make_plan(Layer.code);
    if constexpr (has_canonical_plan<Layer>()) written.link_to(canonical_plan_of<Layer>);
    if constexpr (has_chained_plan<Layer>()) written.link_to_chained(chained_plan_of<Layer>);
    return written;
  } else {
    return make_plan(Layer.code);
  }
}();

}  // namespace lamina::detail
