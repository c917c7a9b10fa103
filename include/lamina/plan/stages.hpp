#pragma once

#include <lamina/analysis/products.hpp>
#include <lamina/plan/plan.hpp>

namespace lamina::detail {

// Works out the details of a stage whose pattern is decided. The program has its temporaries by then.

constexpr void list_accesses(const program& code, stage& step) {
  for (const store& each : step.stores) step.accesses.insert(each.target);
  for (const int id : reachable(code, values_of(step.stores))) {
    const node& each = code.nodes.items[id];
    if (each.code == op::load) step.accesses.insert(each.symbol);
    if (each.code == op::index) step.value_indices |= each.indices;
  }
}

constexpr void find_table_input(const program& code, stage& step) {
  if (step.stores.size() != 1 || step.value_indices != 0) return;
  int input = none;
  for (const int id : reachable(code, values_of(step.stores))) {
    if (code.nodes.items[id].code != op::load) continue;
    const access& place = code.accesses[code.nodes[id].symbol];
    if (input != none || place.padded() || size_of(code.tensors[place.tensor].element) != 1) return;
    input = id;
  }
  step.table_input = input;
}

constexpr bool is_costly(const program& code, int id, index_set row) {
  const auto varies = [&](int each) { return (code.nodes.items[each].indices & row) != 0; };
  for (const int each : reachable(code, just(id), [&](int input) { return !varies(input); })) {
    const op what = code.nodes.items[each].code;
    if (varies(each) && (is_transcendental(what) || is_reduction(what))) return true;
  }
  return false;
}

// Keeps the costly values at which a pass would start to repeat an earlier one.
constexpr void find_kept_values(const program& code, stage& step) {
  node_set computed{};
  node_set kept{};
  int first_pass[max_nodes] = {};
  for (int pass = 0; pass <= step.passes; ++pass) {
    node_set roots = pass == step.passes ? values_of(step.stores) : node_set{};
    for (const pass_node& each : step.reductions) {
      if (each.pass == pass) roots.insert(body_of(code, each.id));
    }
    const auto is_leaf = [&](int id) {
      return computed.contains(id) || is_reduction(code.nodes.items[id].code);
    };
    for (const int id : reachable(code, roots, is_leaf)) {
      if (!computed.contains(id)) {
        computed.insert(id);
        first_pass[id] = pass;
      } else if (!kept.contains(id) && !step.kept.full() && is_costly(code, id, step.row)) {
        kept.insert(id);
        step.kept.push_back({id, first_pass[id]});
      }
    }
  }
}

constexpr void schedule_passes(const program& code, stage& step) {
  int ready_after[max_nodes] = {};
  for (const int id : reachable(code, values_of(step.stores))) {
    const node& each = code.nodes.items[id];
    int& passes = ready_after[id];
    for_each_input(code, id,
                   [&](int input) { passes = passes < ready_after[input] ? ready_after[input] : passes; });
    if (!is_reduction(each.code)) continue;
    if (each.indices != step.outer) {
      step.nested = true;
      continue;
    }
    step.reductions.push_back({id, passes++});
    step.passes = step.passes < passes ? passes : step.passes;
  }
  find_kept_values(code, step);
}

// The innermost index of an output goes to the columns where it can.
constexpr product_split oriented(const program& code, product_split split, const access& target) {
  const int last = target.rank > 0 ? code.nodes[target.axes[target.rank - 1].value].symbol
                                   : 31 - __builtin_clz(target.indices);
  if (includes(split.left, split.right) || (split.reuses_both() && has(split.left & ~split.right, last)))
    split.swap_sides();
  return split;
}

constexpr void list_products(program& code, stage& step) {
  const index_set folded = step.fold == none ? 0 : code.nodes[step.fold].bound;
  for (const int id : scope_of(code, step.fold == none ? values_of(step.stores) : body_of(code, step.fold))) {
    if (code.nodes[id].code != op::sum) continue;
    const product_split split =
        oriented(code, split_product(code, id, folded), code.accesses[step.stores[0].target]);
    step.batch = split.left & split.right;
    step.rows = split.left & ~split.right;
    step.columns = split.right & ~split.left;
    step.depth = code.nodes[id].bound;
    step.products.push_back(make_product(code, id, split));
  }
}

constexpr void complete(program& code, stage& step) {
  list_accesses(code, step);
  if (step.kind == pattern::map) find_table_input(code, step);
  if (step.kind == pattern::row) schedule_passes(code, step);
  if (step.kind == pattern::contraction) list_products(code, step);
}

}  // namespace lamina::detail
