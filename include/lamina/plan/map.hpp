// The map pattern: each point on its own. Any stage can run this way, with its reductions as serial loops.
#pragma once

#include <lamina/analysis/access_map.hpp>
#include <lamina/plan/outline.hpp>

namespace lamina::detail {

struct map_pattern {
  // If the one store is a function of one unpadded 8-bit load and of uniform nodes, that load; or none.
  int table_input;
};

// A serial loop is worth having beside tiles only if it need not test each element.
constexpr bool reads_no_padding(const program& code, const stage_outline& step) {
  for (const int each : step.accesses) {
    if (code.accesses[each].padded()) return false;
  }
  return true;
}

// Precondition: the stage has no reductions.
constexpr map_pattern plan_map(const program& code, const stage_outline& step) {
  if (step.stores.size() != 1 || step.value_indices != 0) return {none};
  int input = none;
  for (const int id : reachable(code, values_of(step.stores))) {
    if (code.nodes.items[id].code != op::load) continue;
    const int read = code.nodes[id].symbol;
    if (input != none || code.accesses[read].padded() || size_of(element_of(code, read)) != 1) return {none};
    input = id;
  }
  return {input};
}

}  // namespace lamina::detail
