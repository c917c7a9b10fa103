// Has stores take some of their values from other nodes, where the planner has moved those.
#pragma once

#include <lamina/analysis/access_map.hpp>

namespace lamina::detail {

// Whether `after_moving` can take the stores, and leave room for `spare` more nodes.
constexpr bool can_follow_moves(const program& code, const store_list& stores, int spare) {
  const node_set scope = scope_of(code, values_of(stores));
  for (const int id : scope) {
    if (code.nodes[id].code == op::load && !is_plain(code.accesses[code.nodes[id].symbol])) return false;
  }
  return code.nodes.size() + scope.size() + spare <= max_typed_nodes;
}

// `moved` has the new node for each that has one, and otherwise 0. Their users are copied, and noted there
// too.
constexpr store_list after_moving(program& code, store_list stores, int* moved) {
  for (const int id : scope_of(code, values_of(stores))) {
    node copy = code.nodes[id];
    bool changes = false;
    for (int position = 0; position < arity(copy.code) && !is_reduction(copy.code); ++position) {
      int& operand = copy.operands[position];
      changes = changes || moved[operand] != 0;
      if (moved[operand] != 0) operand = moved[operand];
    }
    if (changes) moved[id] = code.nodes.push_back(copy);
  }
  for (store& each : stores) each.value = moved[each.value] != 0 ? moved[each.value] : each.value;
  return stores;
}

}  // namespace lamina::detail
