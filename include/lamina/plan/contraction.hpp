// The contraction pattern: sums of products in which a factor is reused.
#pragma once

#include <lamina/analysis/pairs.hpp>
#include <lamina/plan/outline.hpp>

namespace lamina::detail {

inline constexpr int max_products = 3;

// `columns` and `depth` are never empty. The stores' values are the epilogue, in which the only reductions
// are the products' sums, or else `fold` alone. That is a sum, maximum or minimum over further indices, in
// whose body the only reductions are the products' sums. Factors hold no reduction.
struct contraction_pattern {
  index_set batch;
  index_set rows;
  index_set columns;
  index_set depth;
  index_set folded;  // the indices of `fold`
  fixed_vector<product, max_products> products;
  int fold;  // or none

  constexpr index_set lines(int side) const { return side == 0 ? rows : columns; }
  // Whether it is a further form of a row, whose reductions are over pairs. It then has rows, and no fold.
  constexpr bool is_pairwise() const { return !products.empty() && products[0].is_pairwise; }
};

// Whether the access reads an input along the depth.
[[gnu::always_inline]] constexpr bool reads_a_factor(const program& code, const contraction_pattern& product,
                                                     int access_id) {
  const access& place = code.accesses[access_id];
  return code.tensors[place.tensor].use == role::input && (place.indices & product.depth) != 0;
}

// The last index of an output's innermost axis.
constexpr int innermost_index(const program& code, const access& target) {
  return 31 - __builtin_clz(target.rank > 0 ? code.nodes[target.axes[target.rank - 1].value].indices
                                            : target.indices);
}

// The innermost index of an output goes to the columns where it can.
constexpr product_split oriented(const program& code, product_split split, const access& target) {
  const int last = innermost_index(code, target);
  if (includes(split.left, split.right) || (split.reuses_both() && has(split.left & ~split.right, last)))
    split.swap_sides();
  return split;
}

// It may add nodes, where it regroups a product.
constexpr contraction_pattern plan_contraction(program& code, const stage_outline& step, int fold) {
  contraction_pattern found{};
  found.fold = fold;
  found.folded = fold == none ? 0 : code.nodes[fold].bound;
  for (const int id : scope_of(code, fold == none ? values_of(step.stores) : body_of(code, fold))) {
    if (code.nodes[id].code != op::sum) continue;
    const product_split split =
        oriented(code, split_product(code, id, found.folded), code.accesses[step.stores[0].target]);
    found.batch = split.left & split.right;
    found.rows = split.left & ~split.right;
    found.columns = split.right & ~split.left;
    found.depth = code.nodes[id].bound;
    found.products.push_back(make_product(code, id, split));
  }
  return found;
}

// The tiles of a row stage. There are no products unless each of its reductions is over the same pairs.
constexpr contraction_pattern plan_pairs(const program& code, const stage_outline& step) {
  contraction_pattern found{};
  found.fold = none;
  const contraction_pattern nothing = found;
  if (count_of(step.outer) < 2) return nothing;
  for (const store& each : step.stores) {
    if (code.accesses[each.target].indices != step.outer) return nothing;
  }
  const int last = innermost_index(code, code.accesses[step.stores[0].target]);
  const node_set outermost = scope_of(code, values_of(step.stores));
  for (const int id : outermost) {
    const node& each = code.nodes[id];
    if (!is_reduction(each.code)) continue;
    for (const int inner : scope_of(code, body_of(code, id))) {
      if (is_reduction(code.nodes[inner].code)) return nothing;
    }
    pair_split split = split_pair(code, id);
    if (!split.found() || each.indices != step.outer || found.products.full()) return nothing;
    const auto free_in = [&](int value) { return code.nodes[value].indices & step.outer; };
    const bool is_first = found.products.empty();
    if (is_first ? !has(free_in(split.right), last) : (free_in(split.right) & found.rows) != 0)
      split = {split.right, split.left};
    const index_set left = free_in(split.left), right = free_in(split.right);
    if (is_first) found = {left & right, left & ~right, right & ~left, each.bound, 0, {}, none};
    if (left != (found.batch | found.rows) || right != (found.batch | found.columns) ||
        each.bound != found.depth || (!is_first && each.result != code.nodes[found.products[0].sum].result))
      return nothing;
    found.products.push_back(make_pair_product(code, id, split));
  }
  return found;
}

// Whether a call can make it many small products, each of which would pay to set up its tiles. A window's
// extent is given, and is small.
constexpr bool may_be_many_products(const program& code, const contraction_pattern& product) {
  for (const int index : members{product.folded}) {
    if (code.indices[index].extent == none) return true;
  }
  return product.batch != 0;
}

// Whether one side may well be a few lines, as in a depthwise or a grouped convolution, or a single filter.
constexpr bool may_reuse_little(const contraction_pattern& product) {
  return product.batch != 0 || product.rows == 0 || product.columns == 0;
}

}  // namespace lamina::detail
