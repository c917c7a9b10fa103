// From a layer and its fixed extents to a schedule. Like the planner, it also runs at run time.
#pragma once

#include <cstdint>

#include <lamina/device/stores.hpp>

namespace lamina::detail::item {

// Whether the load never sees what the store wrote, if both are of one view. Precondition: it is written
// first.
constexpr bool reads_first(const schedule& made, const step& load, const step& store) {
  bool is_same_element = load.scope == store.scope;
  for (int axis = 0; axis < store.rank; ++axis)
    is_same_element = is_same_element && load.subscripts[axis] == store.subscripts[axis];
  for (int body = store.scope; body != 0 && !is_same_element; body = made.scopes[body].parent) {
    const int position = made.scopes[body].position;
    bool keeps_apart = !encloses(made, body, load.scope);
    for (int axis = 0; axis < store.rank; ++axis)
      keeps_apart = keeps_apart || (load.subscripts[axis] == position && store.subscripts[axis] == position);
    if (!keeps_apart) return false;
  }
  return true;
}

constexpr void find_inputs_needed_intact(const program& code, schedule& made) {
  for (const step& store : made.steps) {
    const std::uint32_t reusable = store.kind == step_kind::store ? code.tensors[store.symbol].may_reuse : 0;
    if (reusable == 0) continue;
    for (const step& load : made.steps) {
      if (load.kind == step_kind::load && has(reusable, load.symbol) &&
          (&load > &store || !reads_first(made, load, store)))
        made.needs_intact[store.symbol] |= only(load.symbol);
    }
  }
}

// Widens the table of the last costly value that was computed in several places. False if there is none.
constexpr bool share_one_more(const value_writer& values, const costs& prices, sharing& shared) {
  const program& code = values.code();
  for (int id = code.nodes.size() - 1; id >= 0; --id) {
    const int most = count_of(code.nodes[id].indices & values.out().fixed().fixed_indices());
    if (prices.is_costly(id) && values.times_computed(id) > 1 && shared.depths[id] < most)
      return ++shared.depths[id], true;
  }
  return false;
}

// Precondition: `code` is valid.
constexpr schedule make_schedule(const program& code, const fixed_shapes& shapes) {
  const fixed_extents fixed(code, shapes);
  const costs prices(code, fixed);
  sharing shared{};
  // Compilers limit the work that a constant may take.
  for (int steps_left = 2000;;) {
    schedule made{};
    loop_writer out(made, fixed);
    value_writer values(code, prices, shared, out);
    store_writer(values, prices).write_all();
    steps_left -= made.steps.size();
    if (steps_left > 0 && share_one_more(values, prices, shared)) continue;
    if (made.is_too_large) return made;
    out.finish();
    find_inputs_needed_intact(code, made);
    return made;
  }
}

}  // namespace lamina::detail::item
