// The contraction pattern: sums of products in which a factor is reused.
#pragma once

#include <lamina/analysis/products.hpp>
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
};

// The innermost index of an output goes to the columns where it can.
constexpr product_split oriented(const program& code, product_split split, const access& target) {
  const index_set innermost =
      target.rank > 0 ? code.nodes[target.axes[target.rank - 1].value].indices : target.indices;
  const int last = 31 - __builtin_clz(innermost);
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
