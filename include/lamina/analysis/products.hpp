#pragma once

#include <lamina/analysis/factors.hpp>
#include <lamina/ir/builder.hpp>

namespace lamina::detail {

inline constexpr int max_terms = 5;

// A sum of products, with its terms dealt to two sides.
struct product_split {
  fixed_vector<int, max_terms> terms;
  unsigned left_terms;  // bit k: term k is on the left; 0 if the node is no contraction
  index_set left;       // the free indices of each side
  index_set right;

  constexpr bool found() const { return left_terms != 0; }
  // Both sides are reused, as in a matrix product, rather than one, as in a matrix-vector product.
  constexpr bool reuses_both() const { return (left & ~right) != 0 && (right & ~left) != 0; }
  constexpr void swap_sides() {
    const index_set old_left = left;
    left = right;
    right = old_left;
    left_terms ^= (1U << terms.size()) - 1;
  }
};

constexpr fixed_vector<int, max_terms> terms_of(const program& code, int product) {
  fixed_vector<int, max_terms> terms{};
  terms.push_back(product);
  for (int position = 0; position < terms.size() && !terms.full();) {
    const node& term = code.nodes[terms[position]];
    if (term.code == op::multiply) {
      terms[position] = term.operands[0];
      terms.push_back(term.operands[1]);
    } else {
      ++position;
    }
  }
  return terms;
}

// The best way to read node `id` as a contraction once the indices in `ignored` are fixed. The product as
// written is kept unless regrouping its terms gives more reuse.
constexpr product_split split_product(const program& code, int id, index_set ignored = 0) {
  product_split best{};
  const node& sum = code.nodes[id];
  if (sum.code != op::sum || code.nodes[sum.operands[0]].code != op::multiply) return best;
  const node& body = code.nodes[sum.operands[0]];
  int best_score = 0;
  const auto try_all = [&](const fixed_vector<int, max_terms>& terms) {
    for (unsigned left_terms = 1; left_terms < 1U << (terms.size() - 1); ++left_terms) {
      index_set sides[2] = {};
      for (int k = 0; k < terms.size(); ++k) sides[(left_terms >> k) & 1U] |= code.nodes[terms[k]].indices;
      if ((sides[0] & sum.bound) == 0 || (sides[1] & sum.bound) == 0) continue;
      const index_set free = sum.indices & ~ignored;
      const product_split split{terms, left_terms, sides[1] & free, sides[0] & free};
      const int score = count_of(split.left ^ split.right) + (split.reuses_both() ? max_indices : 0);
      if (score <= best_score) continue;
      best_score = score;
      best = split;
    }
  };
  try_all({{body.operands[0], body.operands[1]}, 2});
  try_all(terms_of(code, sum.operands[0]));
  return best;
}

// Adds the nodes that multiply each side's terms, where a side has several.
constexpr product make_product(program& code, int sum, const product_split& split) {
  int sides[2] = {none, none};
  for (int k = 0; k < split.terms.size(); ++k) {
    int& side = sides[(split.left_terms >> k) & 1U];
    const int term = split.terms[k];
    if (side == none) {
      side = term;
      continue;
    }
    node joined = program_builder::blank(op::multiply, code.nodes[sum].result, side, term);
    const node& a = code.nodes[side];
    const node& b = code.nodes[term];
    joined.indices = a.indices | b.indices;
    joined.uniform = a.uniform && b.uniform;
    joined.values = is_float(a.result)
                        ? a.values
                        : range_after(joined, [&](int at) { return at == 0 ? a.values : b.values; });
    side = code.nodes.push_back(joined);
  }
  const index_set depth = code.nodes[sum].bound;
  return {sum, describe_factor(code, sides[1], depth), describe_factor(code, sides[0], depth)};
}

}  // namespace lamina::detail
