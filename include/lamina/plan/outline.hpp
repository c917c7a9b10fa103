// What every stage has, whatever its pattern.
#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

// A stage is never `general`; a plan is, when it has several stages or a nested reduction.
// `window` is only ever a further form of a stage, which a call picks by its sizes.
enum class pattern : std::uint8_t { map, row, contraction, general, window, chain, scan, top, scatter };

// The accesses that some nodes read, and the indices that they use as values or in computed or padded
// subscripts. The loops of those indices cannot merge.
struct footprint {
  access_set accesses;
  index_set value_indices;
};

// A node for which `is_leaf(id)` holds is not looked into.
template <class IsLeaf>
constexpr footprint footprint_of(const program& code, const node_set& roots, IsLeaf&& is_leaf) {
  footprint found{};
  for (const int id : reachable(code, roots, is_leaf)) {
    const node& each = code.nodes.items[id];
    if (each.code == op::load) found.accesses.insert(each.symbol);
    if (each.code == op::index) found.value_indices |= each.indices;
  }
  return found;
}

// One kernel, whose footprint includes what it writes. An output may be the same memory as an input, so an
// emitter finishes every load at a point before any store to that point; in a row, a per-row store waits for
// all of that row's loads.
struct stage_outline : footprint {
  pattern kind;
  store_list stores;  // at most max_outputs
  index_set outer;    // the parallel indices; in a contraction, batch | rows | columns
};

// `roots` are what the stage computes besides its stores.
constexpr void list_accesses(const program& code, stage_outline& step, node_set roots = {}) {
  roots.insert(values_of(step.stores));
  static_cast<footprint&>(step) = footprint_of(code, roots, [](int) { return false; });
  for (const store& each : step.stores) step.accesses.insert(each.target);
}

}  // namespace lamina::detail
